"""Sums and maxima over axes, and cumulative sums."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pyxmc.errors import ModelError
from pyxmc.graph.elementwise import cast
from pyxmc.graph.factors import factored
from pyxmc.graph.node import FLOAT, Node, Op, Shape, make
from pyxmc.graph.structure import BROADCAST, broadcast, full, reshape, with_rank


def _without(shape: Shape, axes: Sequence[int]) -> Shape:
    return tuple(length for axis, length in enumerate(shape) if axis not in axes)


def _reduce(op: Op, x: Node, axes: Sequence[int]) -> Node:
    shape = _without(x.shape, axes)
    axes = tuple(sorted(axis for axis in axes if x.shape[axis] != 1))
    if not axes:
        return reshape(x, shape)
    return reshape(make(op, (x,), _without(x.shape, axes), FLOAT, axes=axes), shape)


def reduce_sum(x: Node, axes: Sequence[int] | None = None) -> Node:
    """The sum over the given non-negative axes, or over all."""
    x = cast(x, FLOAT)
    axes = range(x.ndim) if axes is None else axes
    if x.size == 0:
        return full(_without(x.shape, axes), 0.0)
    if x.op is BROADCAST and x.size > 1:
        source = with_rank(x.args[0], x.ndim)
        repeats = math.prod(x.shape[axis] for axis in axes if source.shape[axis] == 1)
        return broadcast(reduce_sum(source, axes) * repeats, _without(x.shape, axes))
    if all(x.shape[axis] == 1 for axis in axes):
        return reshape(x, _without(x.shape, axes))
    return factored(lambda rest: _reduce(SUM, rest, axes), x)


def reduce_max(x: Node, axes: Sequence[int] | None = None) -> Node:
    """The maximum over the given non-negative axes, or over all. NaN wins."""
    x = cast(x, FLOAT)
    axes = range(x.ndim) if axes is None else axes
    if any(x.shape[axis] == 0 for axis in axes):
        raise ModelError(f"There is no maximum or minimum over an empty axis of shape {x.shape}.")
    if x.size == 0:
        return full(_without(x.shape, axes), 0.0)
    if x.op is BROADCAST and x.size > 1:
        return broadcast(reduce_max(with_rank(x.args[0], x.ndim), axes), _without(x.shape, axes))
    return _reduce(MAX, x, axes)


def log_product(x: Node, axes: Sequence[int] = (0,)) -> Node:
    """log Π (1 + x) over a vector of numbers from 0 to 1. Only a compiled backend's preparation makes it."""
    return make(LOG_PRODUCT, (x,), (), FLOAT, axes=tuple(axes))


def keep_axes(reduced: Node, shape: Shape, axes: Sequence[int]) -> Node:
    """A reduction of `shape` over `axes`, with those axes put back at length 1."""
    if reduced.shape == ():
        return reduced
    return reshape(reduced, tuple(1 if axis in axes else length for axis, length in enumerate(shape)))


def sum_to_shape(x: Node, shape: Shape) -> Node:
    """The transpose of broadcasting from `shape`."""
    if x.shape == shape:
        return x
    padded = (1,) * (x.ndim - len(shape)) + shape
    return reshape(reduce_sum(x, [axis for axis in range(x.ndim) if padded[axis] != x.shape[axis]]), shape)


def cumulative_sum(x: Node, axis: int) -> Node:
    x = cast(x, FLOAT)
    if x.size == 0 or x.shape[axis] == 1:
        return x
    return make(CUMSUM, (x,), x.shape, FLOAT, axis=axis)


SUM = Op("sum", lambda x, axes: np.add.reduce(x, axes), reduce_sum)
MAX = Op("max", lambda x, axes: np.maximum.reduce(x, axes), reduce_max)
LOG_PRODUCT = Op("log_product", lambda x, axes: np.log1p(x).sum(), log_product)
CUMSUM = Op("cumsum", lambda x, axis: np.cumsum(x, axis), cumulative_sum)
