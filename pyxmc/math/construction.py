"""Making arrays, and the diagonals and triangles of matrices."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pyxmc import graph
from pyxmc.errors import ModelError
from pyxmc.graph import Node
from pyxmc.math import reductions, shapes
from pyxmc.math.axes import nonnegative_integers, positions
from pyxmc.math.tensor import Value, apply, as_tensor, is_symbolic, rearrange, watched


def asarray(a: Value) -> Value:
    """Nested lists as one array: a Tensor if any element is symbolic."""
    return as_tensor(a) if is_symbolic(a) else graph.as_array(watched(a))


def full(shape: int | Sequence[int], fill_value: Value) -> Value:
    """An array filled with a value, which may be symbolic."""
    return apply(lambda fill: graph.broadcast(fill, nonnegative_integers(shape, "A shape")), fill_value)


def zeros(shape: int | Sequence[int]) -> np.ndarray:
    """A plain array of zeros."""
    return np.zeros(nonnegative_integers(shape, "A shape"))


def ones(shape: int | Sequence[int]) -> np.ndarray:
    """A plain array of ones."""
    return np.ones(nonnegative_integers(shape, "A shape"))


def full_like(a: Value, fill_value: Value) -> Value:
    """An array of the shape of `a`, filled with a value."""
    return apply(lambda x, fill: graph.broadcast(graph.cast(fill, graph.FLOAT), x.shape), a, fill_value)


def zeros_like(a: Value) -> Value:
    """Zeros in the shape of `a`."""
    return full_like(a, 0.0)


def ones_like(a: Value) -> Value:
    """Ones in the shape of `a`."""
    return full_like(a, 1.0)


def eye(N: int, M: int | None = None, k: int = 0) -> np.ndarray:
    """A plain matrix with ones on diagonal `k`."""
    return np.eye(N, M, k)


def arange(*bounds: float) -> np.ndarray:
    """`np.arange([start,] stop[, step])`. The bounds fix a shape, so they cannot be symbolic."""
    if is_symbolic(bounds):
        raise ModelError("arange needs plain bounds. For a symbolic start, use `start + np.arange(length)`.")
    return np.arange(*bounds)


def _offsets(x: Node) -> Node:
    """For each element of a matrix, the diagonal that it lies on."""
    if x.ndim < 2:
        raise ModelError(f"A matrix is needed, not an array of shape {x.shape}.")
    return positions(x, x.ndim - 1) - positions(x, x.ndim - 2)


def tril(m: Value, k: int = 0) -> Value:
    """The matrices in the last two axes, with zeros above diagonal `k`."""
    return rearrange(lambda x: graph.where(_offsets(x) <= k, x, graph.zeros_like(x)), m)


def triu(m: Value, k: int = 0) -> Value:
    """The matrices in the last two axes, with zeros below diagonal `k`."""
    return rearrange(lambda x: graph.where(_offsets(x) >= k, x, graph.zeros_like(x)), m)


def diagonal_of(x: Node, offset: int = 0) -> Node:
    """A diagonal of the last two axes of a node."""
    rows, columns = x.shape[-2:]
    row, column = max(-offset, 0), max(offset, 0)
    length = max(min(rows - row, columns - column), 0)
    flat = graph.reshape(x, (*x.shape[:-2], rows * columns))
    return graph.slice_axis(flat, x.ndim - 2, row * columns + column, length, columns + 1)


def diagonal(a: Value, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    """A diagonal of two axes, as the last axis. For a batch of matrices, pass `axis1=-2, axis2=-1`."""
    return rearrange(lambda x: diagonal_of(x, offset), shapes.moveaxis(a, (axis1, axis2), (-2, -1)))


def trace(a: Value, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    """The sum of `diagonal`."""
    return reductions.sum(diagonal(a, offset, axis1, axis2), -1)


def diag(v: Value, k: int = 0) -> Value:
    """The matrix with a vector on diagonal `k`, or that diagonal of a matrix."""
    if shapes.ndim(v) == 2:
        return diagonal(v, k)
    if shapes.ndim(v) != 1:
        raise ModelError(f"diag takes a vector or a matrix, not an array of shape {shapes.shape(v)}.")

    def matrix(row: Node) -> Node:
        square = graph.broadcast(row, (row.size, row.size))
        return graph.where(graph.ops.equal(_offsets(square), k), square, graph.zeros_like(square))

    return rearrange(matrix, shapes.pad(v, (max(k, 0), max(-k, 0))))
