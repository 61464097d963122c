"""Where the elements of a node come from: a value, a buffer, or the pool of a function's data."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyxmc.errors import BackendError
from pyxmc.graph import FLOAT, Function, Node, Shape
from pyxmc.graph.leaves import DATA
from pyxmc.graph.limits import MOST_ELEMENTS
from pyxmc.graph.node import longest_axis
from pyxmc.graph.sealed import LARGE, pitch
from pyxmc.graph.structure import with_length
from pyxmc.loops import ir
from pyxmc.loops.builder import Builder, Scalar
from pyxmc.loops.indices import ZERO, Index, Position, flatten, strides_of
from pyxmc.loops.ir import Buffer, Value

type Source = Callable[[Position], Value]

_ALIGNMENT = 8  # elements: a cache line, and the widest vector


def aligned(count: int) -> int:
    return -(-count // _ALIGNMENT) * _ALIGNMENT


@dataclass(frozen=True)
class Array:
    """A strided view of a buffer."""

    buffer: Buffer
    shape: Shape
    strides: tuple[int, ...]
    start: Index = ZERO

    @staticmethod
    def row_major(buffer: Buffer, shape: Shape) -> Array:
        return Array(buffer, shape, strides_of(shape))

    @staticmethod
    def temporary(shape: Shape, contiguous: int | None = None) -> Array:
        """New storage, by default laid out along the axis that loops over it will use."""
        if (size := math.prod(shape)) > MOST_ELEMENTS:
            raise BackendError(
                f"An array of shape {shape} is too large: the limit is {MOST_ELEMENTS} elements."
            )
        if contiguous is None and shape:
            contiguous = longest_axis(shape)
        return Array(Buffer(size), shape, strides_of(shape, contiguous))

    def address(self, b: Builder, position: Position) -> Value:
        return (self.start + flatten(position, self.strides)).emit(b)

    def load(self, b: Builder, position: Position) -> Value:
        return b.load(self.buffer, self.address(b, position))

    def store(self, b: Builder, position: Position, value: Scalar, accumulate: bool = False) -> None:
        b.store(self.buffer, self.address(b, position), value, accumulate)

    def source(self, b: Builder, type: ir.Type) -> Source:
        """Its elements, given that it is not written again at the current depth or inside it."""
        depth = b.depth
        return lambda position: b.convert(b.load(self.buffer, self.address(b, position), depth), type)

    def part(self, axis: int, start: int, length: int) -> Array:
        shape = (*self.shape[:axis], length, *self.shape[axis + 1 :])
        return replace(self, shape=shape, start=self.start + start * self.strides[axis])

    def at(self, leading: Sequence[Index]) -> Array:
        """The view at a position of the leading axes."""
        count = len(leading)
        start = self.start + flatten(leading, self.strides[:count])
        return Array(self.buffer, self.shape[count:], self.strides[count:], start)


def data_nodes(function: Function) -> list[Node]:
    """The data of a function and of its loops' bodies, in the order of its listing."""
    found: dict[Node, None] = {}
    for node in function.order:
        if node.op is DATA:
            found[node] = None
        elif "body" in node.attrs:
            found |= dict.fromkeys(data_nodes(node.attrs["body"]))
    return list(found)


def sealed_regions(function: Function) -> dict[Node, ir.Region]:
    """A region for each large data node, whose sealed array code on the host can read where it lies."""
    return {
        node: ir.Region(f"data{number}")
        for number, node in enumerate(data_nodes(function))
        if node.dtype is FLOAT and LARGE <= node.size <= MOST_ELEMENTS
    }


class DataPool:
    """Gives each data node a place in the constants or the indices, in each layout that a loop wants.

    On the host, which gives `in_place`, columns are padded, and those nodes need no place for a loop along their
    longest axis.
    """

    def __init__(self, function: Function, in_place: Mapping[Node, ir.Region] | None = None) -> None:
        self._padded = in_place is not None
        self._numbers = {node: number for number, node in enumerate(data_nodes(function))}
        self._arrays: dict[tuple[Node, ir.Region], dict[int | None, Array]] = {}
        for node, region in (in_place or {}).items():
            axis = longest_axis(node.shape)
            self._arrays[node, ir.CONSTANTS] = {axis: self._array(node, axis, region, 0)}
        self._sizes = {ir.CONSTANTS: 0, ir.INDICES: 0}
        # As JSON, for the cache: [data node's number, region, contiguous axis, offset].
        self.placements: list[list[Any]] = []

    def _array(self, node: Node, axis: int | None, region: ir.Region, offset: int) -> Array:
        extents = _extents(node.shape, axis, self._padded)
        return Array(Buffer(math.prod(extents), region, offset), node.shape, strides_of(extents, axis))

    def element(self, b: Builder, node: Node, position: Position, region: ir.Region = ir.CONSTANTS) -> Value:
        layouts = self._arrays.setdefault((node, region), {})
        axis = next((axis for axis, index in enumerate(position) if index.uses(b.lane)), None)
        if axis is None:
            axis = next(iter(layouts), longest_axis(node.shape) if node.shape else None)
        if axis not in layouts:
            offset = self._sizes[region]
            layouts[axis] = self._array(node, axis, region, offset)
            self._sizes[region] += aligned(layouts[axis].buffer.size)
            if self._sizes[region] > MOST_ELEMENTS:
                raise BackendError(f"The data are too large: the limit is {MOST_ELEMENTS} elements.")
            self.placements.append([self._numbers[node], region.name, axis, offset])
        return b.load(layouts[axis].buffer, layouts[axis].address(b, position), settled_at=0)


def _extents(shape: Shape, contiguous: int | None, padded: bool) -> Shape:
    """The shape with its padding."""
    if contiguous is None or not padded:
        return shape
    others = shape[:contiguous] + shape[contiguous + 1 :]
    return with_length(shape, contiguous, pitch((*others, shape[contiguous])))


def aligned_zeros(shape: Shape, dtype: type = np.float64) -> np.ndarray:
    """A zeroed array that starts on a cache line."""
    width, size = np.dtype(dtype).itemsize, math.prod(shape)
    block: np.ndarray = np.zeros(size + 64 // width, dtype)
    start = -block.ctypes.data % 64 // width
    return block[start : start + size].reshape(shape)


def pack_data(
    function: Function, placements: Sequence[Sequence[Any]], region: ir.Region, padded: bool = False
) -> np.ndarray:
    """The contents of the constants or the indices, as a `DataPool` laid them out."""
    arrays = [node.attrs["payload"].array for node in data_nodes(function)]
    mine = [
        (arrays[number], axis, offset) for number, name, axis, offset in placements if name == region.name
    ]
    ends = [offset + math.prod(_extents(array.shape, axis, padded)) for array, axis, offset in mine]
    packed = aligned_zeros((max(ends, default=1),), np.float64 if region.type is ir.F64 else np.int32)
    for (array, axis, offset), end in zip(mine, ends, strict=True):
        moved = np.atleast_1d(
            array if axis is None or axis == array.ndim - 1 else np.moveaxis(array, axis, -1)
        )
        packed[offset:end].reshape(*moved.shape[:-1], -1)[..., : moved.shape[-1]] = moved
    return packed
