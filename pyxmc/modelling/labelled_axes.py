"""The labels that arrays had before a model turned them into plain numbers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.errors import DataError
from pyxmc.graph import Node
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
        self._by_source: dict[int | str, list[LabelledAxis]] = {}

    def __iter__(self) -> Iterator[LabelledAxis]:
        return (axis for axes in self._by_source.values() for axis in axes)

    def keep(self, value: Any) -> None:
        """A value that is being computed with."""
        indexes = _indexes(value)
        if indexes and sum(np.size(item) for item in unlisted(value)) <= _LARGEST_OF_GROUPS:
            with suppress(DataError):  # a column of labels, for px.index
                values = graph.as_array(value).copy()
                axes = [
                    LabelledAxis(what, index, values, values.ndim + axis) for what, index, axis in indexes
                ]
                self._by_source.setdefault(_key(values), axes)

    def keep_observed(self, name: str, value: Any, ndim: int) -> None:
        if indexes := _indexes(value):
            what = f"the observations of {name!r}"
            self._by_source[name] = [
                LabelledAxis(what, index, name, ndim + axis) for _, index, axis in indexes
            ]

    def pass_on(self, operands: Sequence[Node], node: Node, result: Any) -> None:
        """Give the plain result of a function, such as px.math.log, the labels of its operands' axes."""
        if not self._by_source or not node.ndim or node.size > _LARGEST_OF_GROUPS:
            return
        small = [each for each in operands if each.op is DATA and each.size <= _LARGEST_OF_GROUPS]
        known = [
            (each, own)
            for each in small
            for own in self._by_source.get(_key(each.attrs["payload"].array), ())
        ]
        axes = [
            replace(own, source=result.copy(), axis=axis)
            for operand, own in known
            for axis, length in enumerate(node.shape)
            if length == len(own.index) and (operand, own.axis) in along([(node, axis)])
        ]
        if axes:
            self._by_source.setdefault(_key(result), axes)


def _key(values: np.ndarray) -> int:
    return hash((values.shape, values.tobytes()))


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
