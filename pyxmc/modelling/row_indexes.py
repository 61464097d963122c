"""Refusing labelled objects that a model would pair by position although their labels disagree."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NoReturn

import numpy as np

from pyxmc.errors import DataError
from pyxmc.modelling.frames import column_names, described, library_of, row_index, unlisted
from pyxmc.modelling.labelled_axes import LabelledAxes
from pyxmc.modelling.labels import as_labels, keys, listed, require_same_order


def _refuse(what: str, index: Any, earlier: str, other: Any) -> NoReturn:
    row, (mine, theirs) = next(
        ((row, pair) for row, pair in enumerate(zip(index, other, strict=True)) if pair[0] != pair[1]),
        (0, (index[0], other[0])),
    )
    raise DataError(
        f"The indexes of {what} and {earlier} differ: row {row} is {mine!r} in one and {theirs!r} "
        "in the other. Align them with .reindex or px.data, or pair them by position with .to_numpy()."
    )


def _require_same_axes(items: list[Any]) -> None:
    """Refuse a list whose tables have their columns, or whose xarray objects their dims, in different orders."""
    first: dict[frozenset[Any], list[Any]] = {}
    for item in items:
        kind, names = ("dims", item.dims) if library_of(item) == "xarray" else ("columns", column_names(item))
        if names is not None and list(names) != (other := first.setdefault(frozenset(names), list(names))):
            raise DataError(
                f"One item of a list has the {kind} {listed(other)} and another {listed(list(names))}. "
                "Put them in one order, or pair them by position with .to_numpy()."
            )


class RowIndexes:
    """The labelled objects that a model has met.

    Those of pandas must share an index if they have one length, and those of xarray the order of a dim.
    """

    def __init__(self) -> None:
        self._by_length: dict[int, tuple[str, Any]] = {}
        self._by_dim: dict[tuple[Any, int], Any] = {}
        self._arrays: dict[tuple[int, ...], list[Any]] = {}  # the xarray objects computed with, by shape
        self.columns: dict[tuple[int, ...], list[np.ndarray]] = {}  # of the tables computed with, by shape
        self.labelled = LabelledAxes()
        self.used: dict[int, tuple[str, Any]] = {}  # as `_by_length`, without what was only an argument

    def notice(self, value: Any, what: str | None = None) -> None:
        """`what` describes observations. Without it, the value is being computed with."""
        items = list(unlisted(value))
        for item in items:
            self._notice_one(item, what)
            if (index := row_index(item)) is not None:
                self.used.setdefault(len(index), (what or described(item), index))
        if len(items) > 1:
            _require_same_axes(items)
        if what is None:
            self.labelled.keep(value)

    def notice_argument(self, name: str, value: Any, aligned: Collection[int]) -> None:
        """Except for the objects with these ids. The items of a list may be of other rows, as groups are."""
        first = dict(self._by_length)
        for position, item in enumerate(unlisted(value)):
            if id(item) in aligned:
                continue
            if item is value:
                self._notice_one(item, f"the argument {name!r}")
            elif (index := row_index(item)) is not None:
                mine = (f"item {position} of the argument {name!r}", index)
                other = first.setdefault(len(index), mine)
                if not index.equals(other[1]) and set(index) == set(other[1]):
                    _refuse(*mine, *other)

    def _notice_one(self, value: Any, what: str | None) -> None:
        if library_of(value) == "xarray":
            self._notice_dims(value)
            if what is None and hasattr(value, "shape"):
                self._arrays.setdefault(value.shape, []).append((value.dims, dict(value.indexes)))
        elif what is None and (columns := column_names(value)) is not None:
            self.columns.setdefault(tuple(value.shape), []).append(as_labels(columns))
        if (index := row_index(value)) is None:
            return
        what = what or described(value)
        earlier, other = self._by_length.setdefault(len(index), (what, index))
        if not (index is other or index.equals(other)):
            _refuse(what, index, earlier, other)

    def require_paired(self, observed: Any) -> None:
        """Refuse observations whose axes disagree with those of something of their shape that was computed with."""
        advice = "Align them, or pair them by position with .to_numpy()."
        shape = getattr(observed, "shape", ())
        for dims, indexes in self._arrays.get(shape, ()) if library_of(observed) == "xarray" else ():
            if dims != observed.dims and set(dims) == set(observed.dims):
                raise DataError(
                    f"Its observations have the dims {observed.dims}, but a predictor has {dims}. {advice}"
                )
            for dim in indexes.keys() & observed.indexes.keys():
                own, other = (keys(as_labels(index[dim])) for index in (observed.indexes, indexes))
                if own != other and dims == observed.dims:
                    raise DataError(
                        f"Along {dim!r} its observations have the labels {listed(own)}, but a predictor has "
                        f"{listed(other)}. {advice}"
                    )
        if shape in self.columns and (columns := column_names(observed)) is not None:
            own = keys(as_labels(columns))
            for other in map(keys, self.columns[shape]):
                if own != other and set(own) == set(other):
                    raise DataError(
                        f"Its observations have the columns {listed(own)}, but a predictor has "
                        f"{listed(other)}. {advice}"
                    )

    def _notice_dims(self, value: Any) -> None:
        for dim, index in getattr(value, "indexes", {}).items():
            if not index.equals(first := self._by_dim.setdefault((dim, len(index)), index)):
                require_same_order("an xarray object", as_labels(index), dim, as_labels(first))
