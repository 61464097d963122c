"""Functions that rearrange, join and repeat arrays."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.errors import DataError, ModelError
from pyxmc.graph import Node, Shape
from pyxmc.graph.leaves import masked_cells
from pyxmc.graph.structure import with_length, with_rank
from pyxmc.math.axes import (
    Axes,
    axis_or_flat,
    checked_by_numpy,
    nonnegative_integers,
    one_axis,
    positions,
    several_axes,
    whole_numbers,
)
from pyxmc.math.indexing import index
from pyxmc.math.tensor import Value, is_symbolic, rearrange, to_node, watched, with_one_dtype

_LONGEST_SYMBOLIC_SORT = 1024  # the work is the square of the length


def shape(a: Value) -> Shape:
    """The lengths of the axes."""
    return to_node(a).shape if is_symbolic(a) else np.shape(a)


def ndim(a: Value) -> int:
    """The number of axes."""
    return len(shape(a))


def size(a: Value) -> int:
    """The number of elements."""
    return math.prod(shape(a))


def broadcast_to(array: Value, shape: int | Sequence[int]) -> Value:
    """The array repeated to a shape by NumPy's broadcasting rule."""
    return rearrange(lambda x: graph.broadcast(x, nonnegative_integers(shape, "A shape")), array)


def reshape(a: Value, shape: int | Sequence[int]) -> Value:
    """The same elements, in row-major order, in another shape. One length may be -1, and is inferred."""
    lengths = whole_numbers(shape, "A shape")

    def reshaped(x: Node) -> Node:
        known = math.prod(length for length in lengths if length != -1)
        if lengths.count(-1) == 1 and known > 0 and x.size % known == 0:
            return graph.reshape(x, tuple(x.size // known if n == -1 else n for n in lengths))
        if any(length < 0 for length in lengths):
            raise ModelError(f"A value of shape {x.shape} cannot be reshaped to {lengths}.")
        return graph.reshape(x, lengths)

    return rearrange(reshaped, a)


def ravel(a: Value) -> Value:
    """The elements as a vector, in row-major order."""
    return reshape(a, -1)


def atleast_1d(a: Value) -> Value:
    """A scalar as a vector of one element, and anything else as it is."""
    return rearrange(lambda x: with_rank(x, 1), a)


def atleast_2d(a: Value) -> Value:
    """A scalar or vector as a matrix of one row, and anything else as it is."""
    return rearrange(lambda x: with_rank(x, 2), a)


def expand_dims(a: Value, axis: int | Sequence[int]) -> Value:
    """The array with new axes of length 1 at these positions."""
    lengths = list(shape(a))
    for position in sorted(several_axes(axis, len(lengths) + len(whole_numbers(axis, "An axis")))):
        lengths.insert(position, 1)
    return reshape(a, lengths)


def squeeze(a: Value, axis: Axes = None) -> Value:
    """The array without some axes of length 1, or without all of them."""
    lengths = shape(a)
    axes = several_axes(axis, len(lengths))
    if axis is not None and any(lengths[k] != 1 for k in axes):
        raise ModelError(f"Axis {axis} of shape {lengths} cannot be squeezed, as its length is not 1.")
    return reshape(a, [length for k, length in enumerate(lengths) if length != 1 or k not in axes])


def transpose(a: Value, axes: Axes = None) -> Value:
    """The array with its axes in this order, or reversed."""
    order = several_axes(axes, ndim(a))
    return rearrange(lambda x: graph.transpose(x, order[::-1] if axes is None else order), a)


def moveaxis(a: Value, source: int | Sequence[int], destination: int | Sequence[int]) -> Value:
    """The array with some axes moved, and the others in their old order."""
    sources, destinations = several_axes(source, ndim(a)), several_axes(destination, ndim(a))
    if len(sources) != len(destinations):
        raise ModelError(f"moveaxis needs one destination for each source, not {destination} for {source}.")
    order = [axis for axis in range(ndim(a)) if axis not in sources]
    for position, axis in sorted(zip(destinations, sources, strict=True)):
        order.insert(position, axis)
    return transpose(a, order)


def swapaxes(a: Value, axis1: int, axis2: int) -> Value:
    """The array with two axes exchanged."""
    order = list(range(ndim(a)))
    first, second = one_axis(axis1, len(order)), one_axis(axis2, len(order))
    order[first], order[second] = second, first
    return transpose(a, order)


def matrix_transpose(x: Value) -> Value:
    """The array with its last two axes exchanged."""
    return swapaxes(x, -1, -2)


def concatenate(arrays: Sequence[Value], axis: int | None = 0) -> Value:
    """Arrays joined along an axis that they have."""
    if len(arrays) == 0:
        raise ModelError("There are no arrays to join.")

    def joined(*parts: Node) -> Node:
        pairs = [axis_or_flat(part, axis) for part in with_one_dtype(parts)]
        return graph.concatenate(*(part for part, _ in pairs), axis=pairs[0][1])

    return rearrange(joined, *arrays)


def stack(arrays: Sequence[Value], axis: int = 0) -> Value:
    """Arrays of one shape joined along a new axis."""
    if len(shapes := {shape(array) for array in arrays}) > 1:
        raise ModelError(f"Arrays to stack must have one shape, not {sorted(shapes)}.")
    return concatenate([expand_dims(array, axis) for array in arrays], axis)


def hstack(tup: Sequence[Value]) -> Value:
    """Scalars and vectors joined end to end, or matrices side by side."""
    parts = [atleast_1d(part) for part in tup]
    return concatenate(parts, 1 if parts and parts[0].ndim > 1 else 0)


def vstack(tup: Sequence[Value]) -> Value:
    """Vectors or matrices joined as rows."""
    return concatenate([atleast_2d(part) for part in tup])


def column_stack(tup: Sequence[Value]) -> Value:
    """Vectors or matrices joined as columns."""
    return concatenate([reshape(part, (-1, 1)) if ndim(part) < 2 else part for part in tup], 1)


def split(ary: Value, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[Value]:
    """The array cut along an axis into so many equal parts, or before each of some positions."""
    along = one_axis(axis, ndim(ary))
    with checked_by_numpy("split"):
        parts = np.split(np.arange(shape(ary)[along]), indices_or_sections)
    keys = [
        (*[slice(None)] * along, slice(part[0], part[-1] + 1) if part.size else slice(0)) for part in parts
    ]
    return [rearrange(functools.partial(index, key=key), ary) for key in keys]


def _repeated(x: Node, axis: int, count: int, each: bool) -> Node:
    """An axis `count` times as long: each element repeated, or the whole."""
    position = axis + each
    spaced = graph.reshape(x, (*x.shape[:position], 1, *x.shape[position:]))
    copies = graph.broadcast(spaced, with_length(spaced.shape, position, count))
    return graph.reshape(copies, with_length(x.shape, axis, x.shape[axis] * count))


def _counts(value: Any, what: str) -> tuple[int, ...]:
    """They may be data, such as a Series."""
    if masked_cells(value).any():
        raise DataError(f"{what} cannot be masked.")
    return nonnegative_integers(value if is_symbolic(value) else np.asarray(watched(value))[()], what)


def tile(a: Value, reps: int | Sequence[int]) -> Value:
    """The whole array repeated so many times along each axis."""
    counts = _counts(reps, "The numbers of tiles")

    def tiled(x: Node) -> Node:
        x = with_rank(x, len(counts))
        for axis, count in enumerate(counts, x.ndim - len(counts)):
            x = _repeated(x, axis, count, each=False)
        return x

    return rearrange(tiled, a)


def repeat(a: Value, repeats: int | Sequence[int], axis: int | None = None) -> Value:
    """Each element repeated, along an axis or in the flattened array."""
    counts = _counts(repeats, "The numbers of repeats")

    def repeated(x: Node) -> Node:
        x, along = axis_or_flat(x, axis)
        if len(counts) == 1:
            return _repeated(x, along, counts[0], each=True)
        if len(counts) != x.shape[along]:
            raise ModelError(
                f"{len(counts)} numbers of repeats do not suit an axis of length {x.shape[along]}."
            )
        return index(x, (*[slice(None)] * along, np.repeat(np.arange(len(counts)), counts)))

    return rearrange(repeated, a)


def flip(m: Value, axis: Axes = None) -> Value:
    """The array reversed along some axes, or along all."""
    axes = several_axes(axis, ndim(m))
    key = tuple(slice(None, None, -1 if k in axes else 1) for k in range(ndim(m)))
    return rearrange(lambda x: index(x, key), m)


def roll(a: Value, shift: int | Sequence[int], axis: Axes = None) -> Value:
    """The elements moved on along some axes, or in the flattened array. Those that leave come back first."""
    if axis is None:
        return reshape(roll(ravel(a), shift, 0), shape(a))

    def rolled(x: Node) -> Node:
        for steps, k in np.broadcast(whole_numbers(shift, "A shift"), whole_numbers(axis, "An axis")):
            along = one_axis(k, x.ndim)
            moved = int(steps) % max(x.shape[along], 1)
            rest = x.shape[along] - moved
            parts = graph.slice_axis(x, along, rest, moved), graph.slice_axis(x, along, 0, rest)
            x = graph.concatenate(*parts, axis=along)
        return x

    return rearrange(rolled, a)


def pad(array: Value, pad_width: Any, mode: str = "constant", *, constant_values: Value = 0) -> Value:
    """The array with a border of one value. `pad_width` is a width, (before, after), or a pair an axis."""
    if mode != "constant" or shape(constant_values) != ():
        raise ModelError("pad fills with one scalar. For any other border, use px.math.concatenate.")
    with checked_by_numpy("pad"):
        widths = _counts(np.broadcast_to(pad_width, (ndim(array), 2)).ravel(), "The widths of a border")

    def padded(x: Node, fill: Node) -> Node:
        for axis in range(x.ndim):
            before, after = (
                graph.broadcast(graph.cast(fill, x.dtype), with_length(x.shape, axis, width))
                for width in widths[2 * axis : 2 * axis + 2]
            )
            x = graph.concatenate(before, x, after, axis=axis)
        return x

    return rearrange(padded, array, constant_values)


def sort(a: Value, axis: int | None = -1) -> Value:
    """The elements in rising order along an axis, NaN last. A symbolic axis may have up to 1,024."""

    def ordered(x: Node) -> Node:
        x, along = axis_or_flat(x, axis)
        if x.constant:
            return graph.data(np.sort(graph.evaluate([x])[0], along))
        if x.shape[along] > _LONGEST_SYMBOLIC_SORT:
            raise ModelError(
                f"Sorting {x.shape[along]} symbolic values would compare every pair. "
                "For an ordered variable, use constraint=px.constraints.ordered."
            )
        x = graph.move_axis(x, along, -1)
        mine, other = index(x, (..., None)), index(x, (..., None, slice(None)))
        earlier = positions(other, x.ndim) < positions(mine, x.ndim - 1)
        below = (other < mine) | (graph.ops.is_nan(mine) & ~graph.ops.is_nan(other))
        above = graph.swap_last_axes(below)
        rank = graph.reduce_sum(below | (earlier & ~above), [x.ndim])
        chosen = graph.ops.equal(index(rank, (..., None, slice(None))), positions(mine, x.ndim - 1))
        result = graph.reduce_sum(graph.where(chosen, other, 0.0), [x.ndim])
        return graph.move_axis(graph.cast(result, x.dtype), -1, along)

    return rearrange(ordered, a)
