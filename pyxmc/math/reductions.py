"""Sums, products, extremes and moments over axes, and their running forms."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from pyxmc import graph
from pyxmc.errors import ModelError
from pyxmc.graph import Node, ops
from pyxmc.graph.structure import with_length
from pyxmc.math.axes import Axes, axis_or_flat, one_axis, positions, several_axes
from pyxmc.math.tensor import Tensor, Value, apply, with_one_dtype

type Reduction = Callable[[Node, Sequence[int]], Node]


def reduce(reduction: Reduction, a: Value, axis: Axes, keepdims: bool) -> Value:
    """Apply a reduction of nodes with NumPy's `axis` and `keepdims`."""

    def reduced(x: Node) -> Node:
        axes = several_axes(axis, x.ndim)
        result = reduction(x, axes)
        kept = tuple(1 if k in axes else length for k, length in enumerate(x.shape))
        return graph.reshape(result, kept) if keepdims else result

    return apply(reduced, a)


def _count(x: Node, axes: Sequence[int]) -> int:
    return math.prod(x.shape[axis] for axis in axes)


def _merged_in_front(x: Node, axes: Sequence[int]) -> Node:
    others = [axis for axis in range(x.ndim) if axis not in axes]
    shape = (_count(x, axes), *(x.shape[axis] for axis in others))
    return graph.reshape(graph.transpose(graph.cast(x, graph.FLOAT), [*axes, *others]), shape)


def _mean(x: Node, axes: Sequence[int]) -> Node:
    return graph.reduce_sum(x, axes) / _count(x, axes)


def _prod(x: Node, axes: Sequence[int]) -> Node:
    # Multiplying halves needs no division in the gradient, so zeros are no special case.
    x = _merged_in_front(x, axes)
    left_over = graph.full(x.shape[1:], 1.0)
    while length := x.shape[0]:
        if length % 2:
            left_over = left_over * graph.index_axis(x, 0, length - 1)
        x = graph.slice_axis(x, 0, 0, length // 2) * graph.slice_axis(x, 0, length // 2, length // 2)
    return left_over


def _min(x: Node, axes: Sequence[int]) -> Node:
    return -graph.reduce_max(-x, axes)


def _argmax(x: Node, axes: Sequence[int]) -> Node:
    x = ops.stop_gradient(_merged_in_front(x, axes))
    largest = ops.equal(x, graph.reduce_max(x, [0])) | ops.is_nan(x)
    return _min(graph.where(largest, positions(x, 0), math.inf), [0])


def _as_integers(value: Value) -> Value:
    return value if isinstance(value, Tensor) else value.astype(np.intp)


def sum(a: Value, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """The sum over some axes, or over all."""
    return reduce(graph.reduce_sum, a, axis, keepdims)


def mean(a: Value, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """The mean over some axes, or over all."""
    return reduce(_mean, a, axis, keepdims)


def prod(a: Value, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """The product over some axes, or over all."""
    return reduce(_prod, a, axis, keepdims)


def max(a: Value, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """The largest element over some axes, or over all. Tied elements share the gradient."""
    return reduce(graph.reduce_max, a, axis, keepdims)


def min(a: Value, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """The smallest element over some axes, or over all. Tied elements share the gradient."""
    return reduce(_min, a, axis, keepdims)


def argmax(a: Value, axis: int | None = None, *, keepdims: bool = False) -> Value:
    """The position of the first largest element along an axis, or in the flattened array."""
    return _as_integers(reduce(_argmax, a, axis, keepdims))


def argmin(a: Value, axis: int | None = None, *, keepdims: bool = False) -> Value:
    """The position of the first smallest element along an axis, or in the flattened array."""
    return _as_integers(reduce(lambda x, axes: _argmax(-x, axes), a, axis, keepdims))


def any(a: Value, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """Whether some element is true."""
    return reduce(lambda x, axes: graph.reduce_sum(graph.cast(x, graph.BOOL), axes) > 0, a, axis, keepdims)


def all(a: Value, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """Whether every element is true."""
    return reduce(lambda x, axes: graph.reduce_sum(~x, axes) <= 0, a, axis, keepdims)


def var(a: Value, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Value:
    """The sum of squared deviations from the mean, divided by their number less `ddof`."""

    def variance(x: Node, axes: Sequence[int]) -> Node:
        deviations = x - graph.keep_axes(_mean(x, axes), x.shape, axes)
        freedom = _count(x, axes) - ddof
        return graph.reduce_sum(ops.square(deviations), axes) / (freedom if freedom > 0 else 0)

    return reduce(variance, a, axis, keepdims)


def std(a: Value, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Value:
    """The square root of `var`."""
    return apply(ops.sqrt, var(a, axis, ddof=ddof, keepdims=keepdims))


def cumsum(a: Value, axis: int | None = None) -> Value:
    """The running sum along an axis, or of the flattened array."""
    return apply(lambda x: graph.cumulative_sum(*axis_or_flat(x, axis)), a)


def cumprod(a: Value, axis: int | None = None) -> Value:
    """The running product along an axis, or of the flattened array."""

    def running(x: Node) -> Node:
        x, along = axis_or_flat(graph.cast(x, graph.FLOAT), axis)
        if x.constant:
            return graph.data(np.cumprod(graph.evaluate([x])[0], along))
        rows = graph.move_axis(x, along, 0)
        start = graph.full(rows.shape[1:], 1.0)
        _, (products,) = graph.scan(lambda p, row: ([p[0] * row[0]],) * 2, [start], [rows], rows.shape[0])
        return graph.move_axis(products, 0, along)

    return apply(running, a)


def diff(a: Value, n: int = 1, axis: int = -1, prepend: Value = None, append: Value = None) -> Value:
    """The differences between neighbours along an axis, taken `n` times, after joining values to its ends."""
    if n < 0:
        raise ModelError(f"diff needs an order of 0 or more, not {n}.")

    def differences(*parts: Node) -> Node:
        x = parts[prepend is not None]
        along = one_axis(axis, x.ndim)
        if n and len(parts) > 1:
            edge = with_length(x.shape, along, 1)
            wide = [part if part.ndim else graph.broadcast(part, edge) for part in with_one_dtype(parts)]
            x = graph.concatenate(*wide, axis=along)
        for _ in range(n):
            length = x.shape[along] - 1 if x.shape[along] else 0
            x = graph.slice_axis(x, along, 1, length) - graph.slice_axis(x, along, 0, length)
        return x

    return apply(differences, *(part for part in (prepend, a, append) if part is not None))
