"""Ops that move elements without computing: broadcast, reshape, transpose, slice, concatenate."""

from __future__ import annotations

import bisect
import itertools
import math
import weakref
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from pyxmc.errors import ModelError
from pyxmc.graph.leaves import LITERAL, literal
from pyxmc.graph.node import BOOL, DType, Node, Op, Shape, make

_LARGEST_FILLED = 4096  # elements, up to which a copy is quicker than NumPy's view

# Where each part of a concatenation starts. Without it, taking n parts out again would cost n squared.
_part_starts: weakref.WeakKeyDictionary[Node, list[int]] = weakref.WeakKeyDictionary()


@lru_cache(maxsize=1024)
def broadcast_shapes(*shapes: Shape) -> Shape:
    """NumPy's broadcasting rule."""
    distinct = {shape for shape in shapes if shape}
    if len(distinct) <= 1:
        return distinct.pop() if distinct else ()
    try:
        return np.broadcast_shapes(*distinct)
    except ValueError:
        raise ModelError(f"The shapes {' and '.join(map(str, shapes))} do not broadcast together.") from None


def full(shape: Shape, value: float | bool) -> Node:
    return broadcast(literal(value), shape)


def zeros(shape: Shape, dtype: DType) -> Node:
    return full(shape, False if dtype is BOOL else 0.0)


def zeros_like(x: Node) -> Node:
    return zeros(x.shape, x.dtype)


def unbroadcast(x: Node) -> Node:
    """What `x` is a broadcast of, else `x`."""
    return x.args[0] if x.op is BROADCAST else x


def viewed(x: Node) -> Node:
    """The node whose elements `x` shows, through any number of views."""
    while x.op in VIEWS:
        x = x.args[0]
    return x


def broadcast(x: Node, shape: Shape) -> Node:
    shape = tuple(shape)
    if x.shape == shape:
        return x
    if broadcast_shapes(x.shape, shape) != shape:
        raise ModelError(f"A value of shape {x.shape} cannot be broadcast to {shape}.")
    x = unbroadcast(x)
    if 0 in shape:
        x = zeros((), x.dtype)
    elif x.size == 1:
        x = reshape(x, ())
    elif x.size == math.prod(shape):
        return reshape(x, shape)
    return make(BROADCAST, (x,), shape, x.dtype, shape=shape)


def reshape(x: Node, shape: Shape) -> Node:
    shape = tuple(shape)
    if x.shape == shape:
        return x
    if math.prod(shape) != x.size:
        raise ModelError(f"A value of shape {x.shape} cannot be reshaped to {shape}.")
    if x.op is RESHAPE:
        return reshape(x.args[0], shape)
    if x.size == 0:
        return zeros(shape, x.dtype)
    if (source := unbroadcast(x)).op is LITERAL or (source is not x and source.size == 1):
        return broadcast(source, shape)
    return make(RESHAPE, (x,), shape, x.dtype, shape=shape)


def with_rank(x: Node, ndim: int) -> Node:
    """`x` with leading axes of length 1 added."""
    return reshape(x, (1,) * (ndim - x.ndim) + x.shape)


def transpose(x: Node, axes: Sequence[int]) -> Node:
    axes = tuple(axes)
    if sorted(axes) != list(range(x.ndim)):
        raise ModelError(f"{axes} is not an order of the axes of shape {x.shape}.")
    shape = tuple(x.shape[axis] for axis in axes)
    moved = [axis for axis in axes if x.shape[axis] != 1]
    if moved == sorted(moved):
        return reshape(x, shape)
    if x.op is TRANSPOSE:
        return transpose(x.args[0], [x.attrs["axes"][axis] for axis in axes])
    if x.op is BROADCAST:
        return broadcast(transpose(with_rank(x.args[0], x.ndim), axes), shape)
    return make(TRANSPOSE, (x,), shape, x.dtype, axes=axes)


def move_axis(x: Node, source: int, destination: int) -> Node:
    axes = [axis for axis in range(x.ndim) if axis != source % x.ndim]
    axes.insert(destination % x.ndim, source % x.ndim)
    return transpose(x, axes)


def swap_last_axes(x: Node) -> Node:
    return move_axis(x, -1, -2)


def with_length(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


def slice_axis(x: Node, axis: int, start: int, length: int, step: int = 1) -> Node:
    """The elements `start + step * i` for `i < length` along one axis. `step` may be negative."""
    shape = with_length(x.shape, axis, length)
    if 0 in shape:
        return zeros(shape, x.dtype)
    step = step if length > 1 else 1
    last = start + step * (length - 1)
    if not (0 <= start < x.shape[axis] and 0 <= last < x.shape[axis]):
        raise ModelError(f"Elements {start} to {last} are outside axis {axis} of shape {x.shape}.")
    if length == x.shape[axis] and step == 1:
        return x
    if x.op is SLICE and x.attrs["axis"] == axis:
        outer = x.attrs["step"]
        return slice_axis(x.args[0], axis, x.attrs["start"] + outer * start, length, outer * step)
    if x.op is BROADCAST:
        source = with_rank(x.args[0], x.ndim)
        if source.shape[axis] != 1:
            source = slice_axis(source, axis, start, length, step)
        return broadcast(source, shape)
    if x.op is CONCATENATE and x.attrs["axis"] == axis:
        if (starts := _part_starts.get(x)) is None:
            starts = _part_starts[x] = [0, *itertools.accumulate(part.shape[axis] for part in x.args)]
        number = bisect.bisect_right(starts, start) - 1
        if starts[number] <= last < starts[number + 1]:
            return slice_axis(x.args[number], axis, start - starts[number], length, step)
    return make(SLICE, (x,), shape, x.dtype, axis=axis, start=start, length=length, step=step)


def index_axis(x: Node, axis: int, position: int) -> Node:
    """One position along an axis, without that axis."""
    return reshape(slice_axis(x, axis, position, 1), x.shape[:axis] + x.shape[axis + 1 :])


def flip(x: Node, axis: int) -> Node:
    return slice_axis(x, axis, x.shape[axis] - 1, x.shape[axis], -1)


def concatenate(*parts: Node, axis: int) -> Node:
    """Parts of one dtype, joined along an axis."""
    first = parts[0]
    for part in parts:
        if part.ndim <= axis or with_length(part.shape, axis, 0) != with_length(first.shape, axis, 0):
            raise ModelError(f"The shapes {first.shape} and {part.shape} cannot be joined along axis {axis}.")
        if part.dtype is not first.dtype:
            raise ModelError("Booleans and numbers cannot be joined; cast the booleans first.")
    shape = with_length(first.shape, axis, sum(part.shape[axis] for part in parts))
    parts = tuple(part for part in parts if part.size)
    if not parts:
        return reshape(first, shape)
    if len(parts) == 1:
        return parts[0]
    return make(CONCATENATE, parts, shape, first.dtype, axis=axis)


def stack(parts: Sequence[Node], axis: int = 0) -> Node:
    return concatenate(*(reshape(p, (*p.shape[:axis], 1, *p.shape[axis:])) for p in parts), axis=axis)


def _slice(x: np.ndarray, axis: int, start: int, length: int, step: int) -> np.ndarray:
    stop = start + step * length
    return x[(slice(None),) * axis + (slice(start, stop if stop >= 0 else None, step),)]


def _broadcast(x: np.ndarray, shape: Shape) -> np.ndarray:
    if not 0 < math.prod(shape) <= _LARGEST_FILLED:
        return np.broadcast_to(x, shape)
    filled = np.empty(shape, np.asarray(x).dtype)
    filled[...] = x
    return filled


BROADCAST = Op("broadcast", _broadcast, broadcast)
RESHAPE = Op("reshape", lambda x, shape: x.reshape(shape), reshape)
TRANSPOSE = Op("transpose", lambda x, axes: x.transpose(axes), transpose)
SLICE = Op("slice", _slice, slice_axis)
CONCATENATE = Op("concatenate", lambda *parts, axis: np.concatenate(parts, axis), concatenate)
VIEWS = (BROADCAST, RESHAPE, TRANSPOSE, SLICE)
