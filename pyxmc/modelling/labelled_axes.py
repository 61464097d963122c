"""The labels that arrays had before a model turned them into plain numbers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.errors import DataError
from pyxmc.graph import Node, Shape
from pyxmc.graph.leaves import DATA
from pyxmc.modelling.axes import along
from pyxmc.modelling.frames import described, library_of, row_index, unlisted

_LARGEST_OF_GROUPS = 1 << 20  # elements. A larger table is of observations, and is not worth copying.


@dataclass(frozen=True, eq=False)
class LabelledAxis:
    what: str
    index: Any  # of pandas
    source: np.ndarray | str  # the values, by which their node is found, or the name of an outcome
    axis: int


class LabelledAxes:
    def __init__(self) -> None:
        # By shape, then by a hash of the values.
        self._arrays: dict[Shape, dict[int, list[LabelledAxis]]] = {}
        self._observed: list[LabelledAxis] = []

    def __iter__(self) -> Iterator[LabelledAxis]:
        for by_hash in self._arrays.values():
            for axes in by_hash.values():
                yield from axes
        yield from self._observed

    def keep(self, value: Any) -> None:
        """A value that is being computed with."""
        indexes = _indexes(value)
        if indexes and sum(np.size(item) for item in unlisted(value)) <= _LARGEST_OF_GROUPS:
            with suppress(DataError):  # a column of labels, for px.index
                values = graph.as_array(value)
                self._add(values, [(what, index, values.ndim + axis) for what, index, axis in indexes])

    def keep_observed(self, name: str, value: Any, ndim: int) -> None:
        what = f"the observations of {name!r}"
        self._observed += [LabelledAxis(what, index, name, ndim + axis) for _, index, axis in _indexes(value)]

    def pass_on(self, operands: Sequence[Node], node: Node, result: Any) -> None:
        """Give the plain result of a function, such as px.math.log, the labels of its operands' axes."""
        if node.size > _LARGEST_OF_GROUPS:
            return
        known = [(operand, own) for operand in operands for own in self._of(operand)]
        reaches = [along([(node, axis)]) for axis in range(node.ndim)] if known else []
        indexes = [
            (own.what, own.index, axis)
            for operand, own in known
            for axis, reached in enumerate(reaches)
            if node.shape[axis] == len(own.index) and (operand, own.axis) in reached
        ]
        if indexes:
            self._add(result, indexes)

    def _of(self, node: Node) -> list[LabelledAxis]:
        if node.op is not DATA or node.shape not in self._arrays:
            return []
        return self._arrays[node.shape].get(hash(node.attrs["payload"].array.tobytes()), [])

    def _add(self, values: np.ndarray, indexes: list[tuple[str, Any, int]]) -> None:
        by_hash = self._arrays.setdefault(values.shape, {})
        if (key := hash(values.tobytes())) not in by_hash:
            copy = values.copy()
            by_hash[key] = [LabelledAxis(what, index, copy, axis) for what, index, axis in indexes]


def _indexes(value: Any) -> list[tuple[str, Any, int]]:
    """Those that tell positions apart, each with its axis from the end. A list has those of its first such item."""
    for item in unlisted(value):
        if row_index(item) is not None:
            indexes = item.axes
        elif library_of(item) == "xarray" and hasattr(item, "indexes") and hasattr(item, "shape"):
            indexes = [item.indexes.get(dim) for dim in item.dims]
        else:
            continue
        return [
            (described(item), index, axis)
            for axis, index in enumerate(indexes, -len(indexes))
            if index is not None and type(index).__name__ != "RangeIndex" and index.is_unique
        ]
    return []
