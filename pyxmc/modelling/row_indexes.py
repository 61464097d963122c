"""Refusing labelled objects that a model would pair by position although their labels disagree."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.errors import DataError
from pyxmc.modelling.frames import column_names, library_of, row_index, unlisted
from pyxmc.modelling.labels import as_labels, keys, listed, require_same_order

_LARGEST_OF_GROUPS = 1 << 20  # elements. A larger table is of observations, and is not worth copying.


def _described(value: Any) -> str:
    named = value.ndim == 1 and value.name is not None
    return f"the Series {value.name!r}" if named else f"a {type(value).__name__}"


class RowIndexes:
    """The labelled objects that a model has met.

    Those of pandas must share an index if they have one length, and those of xarray the order of a dim.
    """

    def __init__(self) -> None:
        self._by_length: dict[int, tuple[str, Any]] = {}
        self._by_dim: dict[tuple[Any, int], Any] = {}
        self._arrays: dict[tuple[int, ...], list[Any]] = {}  # the xarray objects computed with, by shape
        self.columns: dict[tuple[int, ...], list[np.ndarray]] = {}  # of the tables computed with, by shape
        # The name, index, values and axis of rows of the pandas objects computed with, by a hash of the values.
        self.labelled: dict[int, tuple[str, Any, np.ndarray, int]] = {}

    def notice(self, value: Any, what: str | None = None) -> None:
        """`what` describes an argument or observations. Without it, the value is being computed with."""
        items = list(unlisted(value))
        for item in items:
            self._notice_one(item, what)
        first = next((item for item in items if row_index(item) is not None), None)
        if what is None and first is not None and first.size * len(items) <= _LARGEST_OF_GROUPS:
            self._keep(first, value)

    def _notice_one(self, value: Any, what: str | None) -> None:
        if library_of(value) == "xarray":
            self._notice_dims(value)
            if what is None and hasattr(value, "shape"):
                self._arrays.setdefault(value.shape, []).append((value.dims, dict(value.indexes)))
        elif what is None and (columns := column_names(value)) is not None:
            self.columns.setdefault(tuple(value.shape), []).append(as_labels(columns))
        if (index := row_index(value)) is None:
            return
        what = what or _described(value)
        earlier, other = self._by_length.setdefault(len(index), (what, index))
        if index is other or index.equals(other):
            return
        row, (mine, theirs) = next(
            ((row, pair) for row, pair in enumerate(zip(index, other, strict=True)) if pair[0] != pair[1]),
            (0, (index[0], other[0])),
        )
        raise DataError(
            f"The indexes of {what} and {earlier} differ: row {row} is {mine!r} in one and {theirs!r} "
            "in the other. Align them with .reindex or px.data, or pair them by position with .to_numpy()."
        )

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

    def _keep(self, item: Any, whole: Any) -> None:
        """`whole` is the pandas object `item`, or a list that holds it."""
        if type(item.index).__name__ != "RangeIndex" and item.index.is_unique:
            with suppress(DataError):  # a column of labels, for px.index
                values = graph.as_array(whole)
                entry = (_described(item), item.index, values.copy(), values.ndim - item.ndim)
                self.labelled.setdefault(hash(values.tobytes()), entry)

    def _notice_dims(self, value: Any) -> None:
        for dim, index in getattr(value, "indexes", {}).items():
            if not index.equals(first := self._by_dim.setdefault((dim, len(index)), index)):
                require_same_order("an xarray object", as_labels(index), dim, as_labels(first))
