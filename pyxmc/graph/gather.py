"""Reading and adding rows by index."""

from __future__ import annotations

import math

import numpy as np

from pyxmc.errors import ModelError
from pyxmc.graph.elementwise import cast, equal, floor
from pyxmc.graph.factors import factored
from pyxmc.graph.leaves import DATA, LITERAL, data
from pyxmc.graph.node import BOOL, FLOAT, Node, Op, make
from pyxmc.graph.structure import full, index_axis


def arange(length: int) -> Node:
    """0, 1, ... as a node that needs no buffer."""
    return make(ARANGE, (), (length,), FLOAT, length=length) if length else full((0,), 0.0)


def _in_range(index: Node, length: int) -> bool:
    return index.op is DATA and index.attrs["payload"].index_limit <= length


def is_valid_index(index: Node, length: int) -> Node:
    """Which elements are whole numbers in range."""
    return (index >= 0) & (index < length) & equal(index, floor(index))


def take(x: Node, index: Node) -> Node:
    """`x[index]` along the first axis. An index that is not a whole number in range reads NaN.

    Booleans have no NaN, so at a symbolic index they are read as numbers.
    """
    if x.dtype is BOOL:
        return cast(take(cast(x, FLOAT), index), BOOL if index.constant else FLOAT)
    index = cast(index, FLOAT)
    shape = index.shape + x.shape[1:]
    if 0 in shape or x.shape[0] == 0:
        return full(shape, np.nan)
    if index.op is LITERAL and valid_index_mask(value := index.attrs["value"], x.shape[0]):
        return index_axis(x, 0, int(value))
    return make(TAKE, (x, index), shape, FLOAT, in_range=_in_range(index, x.shape[0]))


def scatter_add(updates: Node, index: Node, length: int) -> Node:
    """`length` rows of zeros, with `updates[i]` added to row `index[i]`. Invalid indices add nothing."""
    updates, index = cast(updates, FLOAT), cast(index, FLOAT)
    if updates.shape[: index.ndim] != index.shape:
        raise ModelError(f"Updates of shape {updates.shape} do not match indices of shape {index.shape}.")
    shape = (length, *updates.shape[index.ndim :])
    if updates.size == 0 or length == 0:
        return full(shape, 0.0)
    in_range = _in_range(index, length)
    return factored(
        lambda rest: make(SCATTER_ADD, (rest, index), shape, FLOAT, length=length, in_range=in_range),
        updates,
        has_gaps=True,  # the rows that get no update
    )


def segment_sum(updates: Node, order: Node, starts: Node) -> Node:
    """Row k is the sum of `updates[order[j]]` for j from `starts[k]` up to `starts[k + 1]`."""
    return make(SEGMENT_SUM, (updates, order, starts), (starts.size - 1, *updates.shape[1:]), FLOAT)


def sort_into_segments(index: np.ndarray, length: int) -> tuple[Node, Node]:
    """The `order` and `starts` with which `segment_sum` equals `scatter_add` for a vector of indices."""
    order = np.argsort(index, kind="stable")
    return data(order), data(np.searchsorted(index[order], np.arange(length + 1)))


def valid_index_mask(index: np.ndarray, length: int) -> np.ndarray:
    """`is_valid_index` for an array."""
    return (index >= 0) & (index < length) & (index == np.floor(index))


def _take(x: np.ndarray, index: np.ndarray, in_range: bool) -> np.ndarray:
    if in_range:
        return x.take(index.astype(np.intp), axis=0)
    valid = valid_index_mask(index, len(x))
    rows = x.take(np.where(valid, index, 0).astype(np.intp), axis=0)
    return np.where(np.reshape(valid, index.shape + (1,) * (x.ndim - 1)), rows, np.nan)


def _scatter_add(updates: np.ndarray, index: np.ndarray, length: int, in_range: bool) -> np.ndarray:
    trailing = updates.shape[index.ndim :]
    width = math.prod(trailing)
    rows = (index if in_range else np.where(valid_index_mask(index, length), index, length)).astype(np.intp)
    cells = rows.reshape(-1, 1) * width + np.arange(width)
    sums = np.bincount(cells.ravel(), updates.ravel(), (length + 1) * width)
    return sums[: length * width].reshape(length, *trailing)


def _segment_sum(updates: np.ndarray, order: np.ndarray, starts: np.ndarray) -> np.ndarray:
    segments = np.repeat(np.arange(len(starts) - 1), np.diff(starts).astype(np.intp))
    return _scatter_add(updates[order.astype(np.intp)], segments, len(starts) - 1, True)


ARANGE = Op("arange", lambda length: np.arange(length, dtype=np.float64), arange)
TAKE = Op("take", _take, lambda x, index, in_range: take(x, index))
SCATTER_ADD = Op(
    "scatter_add", _scatter_add, lambda x, index, length, in_range: scatter_add(x, index, length)
)
SEGMENT_SUM = Op("segment_sum", _segment_sum, segment_sum)
