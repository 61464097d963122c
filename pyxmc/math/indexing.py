"""NumPy's indexing, and the functions that read and add by index.

A negative index counts from the end only where it looks written by hand. In data it is a missing code.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.errors import DataError, ModelError
from pyxmc.graph import Node
from pyxmc.graph.gather import TAKE, is_valid_index, valid_index_mask
from pyxmc.graph.structure import viewed
from pyxmc.math.axes import axis_or_flat, positions
from pyxmc.math.containers import flatten
from pyxmc.math.tensor import Value, from_node, is_symbolic, rearrange, to_node, value_of, watched


def index(x: Node, key: Any) -> Node:
    """`x[key]`."""
    items = [_read(item) for item in (key if isinstance(key, tuple) else (key,))]
    # As in NumPy, the axes of index arrays stay in place unless something stands between two of them.
    picking = [k for k, item in enumerate(items) if not (item is None or item is ... or type(item) is slice)]
    in_place = not picking or picking[-1] - picking[0] < len(picking)
    arrays: dict[int, Node] = {}
    axis, destination = 0, None
    for item in _one_for_each_axis(items, x.shape):
        if item is None:
            x = graph.reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))
        elif isinstance(item, slice):
            x = _slice(x, axis, item)
        else:
            destination = axis if destination is None else destination
            checked = _checked(item, x.shape[axis])
            if isinstance(checked, np.ndarray) and checked.ndim == 0:
                x = graph.index_axis(x, axis, int(checked))
                continue
            arrays[axis] = graph.as_node(checked)
        axis += 1
    return _gather(x, arrays, (destination or 0) if in_place else 0) if arrays else x


def _read(item: Any) -> Any:
    """One item of a key. What counts from the end stays an int or a list; other plain values are arrays."""
    if item is None or item is ... or type(item) in (slice, int):
        return item
    if isinstance(item, Node) or is_symbolic(item):
        node = to_node(item)
        if node.constant:
            return np.asarray(value_of(node))
        if node.dtype is graph.BOOL or (is_symbolic(item) and _is_read_from_booleans(node)):
            raise ModelError(
                "A symbolic mask would give a result of unknown length. Use px.math.where(mask, x, 0), or "
                "px.math.take to read it as the indices 0 and 1."
            )
        return node
    array = graph.as_array(watched(item))
    return list(item) if (array < 0).any() and _looks_handwritten(item, array) else array


def _is_read_from_booleans(node: Node) -> bool:
    """Booleans at a symbolic index are numbers, but the user still means them as a mask."""
    if (node := viewed(node)).op is not TAKE:
        return False
    source, at = node.args
    return viewed(source).op is graph.ops.to_float and not at.constant


def _looks_handwritten(item: Any, array: np.ndarray) -> bool:
    """Whether it is a list, as `[0, -1]` is, unless it could be the codes of groups with some missing."""
    if not isinstance(item, list | tuple | range):
        return False
    values = flatten(list(item))[0]
    if not all(type(value) is int or np.all(np.asarray(value) >= 0) for value in values):
        return False
    could_be_codes = array.ndim == 1 and array.min() == -1 and len(np.unique(array[array >= 0])) > 1
    return not (could_be_codes and len(np.unique(array)) < len(array))


def _is_mask(item: Any) -> bool:
    return isinstance(item, np.ndarray) and item.dtype == bool


def _one_for_each_axis(items: list[Any], shape: graph.Shape) -> list[Any]:
    """The items with the ellipsis spelled out, and each mask as the positions where it holds."""
    used = sum(item.ndim if _is_mask(item) else item is not None and item is not ... for item in items)
    if used > len(shape):
        raise ModelError(f"{used} indices are too many for an array of shape {shape}.")
    if sum(item is ... for item in items) > 1:
        raise ModelError("An index can hold only one ellipsis.")
    spelled: list[Any] = []
    for item in items:
        if _is_mask(item):
            axis = sum(earlier is not None for earlier in spelled)
            if item.ndim == 0 or item.shape != shape[axis : axis + item.ndim]:
                raise DataError(f"A mask of shape {item.shape} does not match axis {axis} of shape {shape}.")
            spelled += item.nonzero()
        else:
            spelled += [slice(None)] * (len(shape) - used) if item is ... else [item]
    return spelled


def _slice(x: Node, axis: int, item: slice) -> Node:
    try:
        chosen = range(x.shape[axis])[item]
    except (TypeError, ValueError):
        raise ModelError(
            f"A slice needs plain integers and a step other than 0, not {item}. "
            "For a symbolic start, index with `start + np.arange(length)`."
        ) from None
    return graph.slice_axis(x, axis, chosen.start, len(chosen), chosen.step)


def _checked(item: Any, length: int) -> Node | np.ndarray:
    """A symbolic index as it is, or a plain one checked and counted from the front."""
    if isinstance(item, Node):
        return item
    if type(item) is int and not -length <= item < length:
        raise ModelError(f"The index {item} is outside an axis of length {length}.")
    given = graph.as_array(item)
    array = given if isinstance(item, np.ndarray) else np.where(given < 0, given + length, given)
    valid = valid_index_mask(array, length)
    if valid.all():
        return array
    position = tuple(np.argwhere(~valid)[0].tolist())
    value = float(given[position])
    place = f" at position {position[0] if len(position) == 1 else position}" if position else ""
    raise DataError(f"The index {value:.15g}{place} {_fault(value, length)}")


def _fault(value: float, length: int) -> str:
    if math.isnan(value):
        return "is missing. Drop or fill that row."
    if value % 1:
        return "is not a whole number. For labels, use px.index."
    outside = f"is outside an axis of length {length}."
    if value < 0:
        return (
            f"{outside} An index from data never counts from the end; pandas codes a missing label as -1. "
            "Drop or fill that row. To count from the end, add the length."
        )
    if value == length:
        return f"{outside} If the codes start at 1, subtract 1 to make them 0-based, or use px.index."
    return f"{outside} Use 0-based codes, or px.index for labels."


def _flat_index(indices: Sequence[Node], lengths: Sequence[int]) -> Node:
    """Indices into several axes, as one index into those axes flattened."""
    if len(indices) == 1:
        return indices[0]
    flat, valid = graph.literal(0.0), graph.literal(True)
    for one, length in zip(indices, lengths, strict=True):
        flat = flat * length + one
        if not one.constant:
            valid &= is_valid_index(one, length)
    return graph.data(value_of(flat)) if flat.constant else graph.where(valid, flat, -1.0)


def _gather(x: Node, arrays: dict[int, Node], destination: int) -> Node:
    """Index some axes with arrays that broadcast together, and put their axes at `destination`."""
    others = [axis for axis in range(x.ndim) if axis not in arrays]
    lengths = [x.shape[axis] for axis in arrays]
    rows = graph.reshape(
        graph.transpose(x, [*arrays, *others]), (math.prod(lengths), *(x.shape[axis] for axis in others))
    )
    flat = _flat_index(list(arrays.values()), lengths)
    taken = graph.take(rows, flat)
    rest = list(range(flat.ndim, taken.ndim))
    return graph.transpose(taken, [*rest[:destination], *range(flat.ndim), *rest[destination:]])


def _indexed_by(function: Any, a: Value, indices: Value) -> Value:
    """Call a function of the array's node, and give a Tensor if either argument is symbolic."""
    return from_node(function(to_node(a)), [indices]) if is_symbolic(indices) else rearrange(function, a)


def take(a: Value, indices: Value, axis: int | None = None) -> Value:
    """Elements along an axis, or of the flattened array. A symbolic index out of range reads NaN.

    Examples
    --------
    >>> px.math.take([10.0, 20.0, 30.0], [2, 0])
    array([30., 10.])
    """

    def taken(x: Node) -> Node:
        x, along = axis_or_flat(x, axis)
        return index(x, (*[slice(None)] * along, _as_numbers(indices)))

    return _indexed_by(taken, a, indices)


def _as_numbers(indices: Value) -> Value:
    """Booleans as 0 and 1, where they would otherwise be read as a mask."""
    if is_symbolic(indices):
        return graph.cast(to_node(indices), graph.FLOAT)
    array = graph.as_array(watched(indices))
    return array.astype(float) if array.dtype == bool else indices


def index_node(indices: Value, length: int) -> Node:
    """Indices into an axis of this length, checked unless they are symbolic."""
    return graph.as_node(_checked(_read(_as_numbers(indices)), length))


def pick_along(x: Node, chosen: Node, axis: int) -> Node:
    """`take_along_axis` of a node, with indices from `index_node`."""
    if chosen.ndim != x.ndim:
        raise ModelError(f"Indices of shape {chosen.shape} need as many axes as the shape {x.shape} has.")
    return _gather(x, {k: chosen if k == axis else positions(x, k) for k in range(x.ndim)}, 0)


def take_along_axis(arr: Value, indices: Value, axis: int | None = -1) -> Value:
    """From each line along an axis, the elements that the matching line of `indices` names.

    Examples
    --------
    >>> px.math.take_along_axis([[1.0, 2.0], [3.0, 4.0]], [[1], [0]], axis=1)
    array([[2.],
           [3.]])
    """

    def taken(x: Node) -> Node:
        x, along = axis_or_flat(x, axis)
        return pick_along(x, index_node(indices, x.shape[along]), along)

    return _indexed_by(taken, arr, indices)


def scatter_add(x: Value, index: Value, updates: Value) -> Value:
    """A copy of `x` with `updates` added to `x[index]`, as `np.add.at` adds them: repeats accumulate.

    `index` is an integer array for the first axis, or a tuple of them for the leading axes. A symbolic index
    out of range makes the whole result NaN.

    Examples
    --------
    >>> px.math.scatter_add(np.zeros(3), [0, 0, 2], [1.0, 2.0, 3.0])
    array([3., 0., 3.])
    """
    base = to_node(x)
    items = [_read(item) for item in (index if isinstance(index, tuple) else (index,))]
    if not items or any(item is None or item is ... or type(item) is slice for item in items):
        raise ModelError(f"scatter_add takes integer arrays for the leading axes as its index, not {index}.")
    items = _one_for_each_axis(items, base.shape)
    lengths, trailing = base.shape[: len(items)], base.shape[len(items) :]
    rows = math.prod(lengths)
    flat = _flat_index([graph.as_node(_checked(*pair)) for pair in zip(items, lengths, strict=True)], lengths)
    added = graph.scatter_add(graph.broadcast(to_node(updates), flat.shape + trailing), flat, rows)
    total = base + graph.reshape(added, base.shape)
    if not flat.constant:
        # A product, so that the gradient is NaN too.
        total *= graph.where(graph.reduce_sum(~is_valid_index(flat, rows)) > 0, math.nan, 1.0)
    return from_node(total, [x, index, updates])
