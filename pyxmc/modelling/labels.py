"""Labels: reading them from columns, tables and xarray objects, and matching them."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyxmc.distributions.arguments import first_failure, place
from pyxmc.errors import DataError
from pyxmc.modelling.frames import categories, column_names, library_of, row_index


def axis_labels(value: Any) -> list[np.ndarray | None]:
    """The labels of each axis of a column, a table or an xarray object. Plain arrays give an empty list."""
    if row_index(value) is not None:
        return [as_labels(axis) for axis in value.axes]
    if library_of(value) == "xarray":
        return [as_labels(value[dim].values) if dim in value.coords else None for dim in value.dims]
    return [] if (columns := column_names(value)) is None else [None, as_labels(columns)]


def as_labels(values: Any) -> np.ndarray:
    """A copy of the values as an array, in which numbers beside text stay numbers, and dates are NumPy's."""
    labels = np.array(values)
    if labels.dtype.kind == "U" and isinstance(values, list | tuple):
        labels = np.array(values, dtype=object)
    if labels.dtype != object:
        return labels
    if all(isinstance(label, str) for label in labels.flat):
        return labels.astype(str)
    if all(isinstance(label, datetime.date) and not is_absent(label) for label in labels.flat):
        return np.array([_in_utc(label) for label in labels.flat], "datetime64[us]").reshape(labels.shape)
    return labels


def _in_utc(moment: datetime.date) -> datetime.date:
    if isinstance(moment, datetime.datetime) and moment.tzinfo is not None:
        return moment.astimezone(datetime.UTC).replace(tzinfo=None)
    return moment


def complete_labels(values: Any) -> np.ndarray:
    """`as_labels`, for a label in each row."""
    labels = as_labels(values)
    if labels.dtype == object:
        absent = np.array([is_absent(label) for label in labels.flat], bool).reshape(labels.shape)
    else:
        absent = np.asarray(labels != labels)
    if (absent := absent | (np.ma.getmaskarray(values) if np.ma.isMaskedArray(values) else False)).any():
        where = place(first_failure(~absent))
        raise DataError(f"The label{where} is missing. Drop the row, or give it a label of its own.")
    return labels


def own_levels(values: Any, labels: np.ndarray) -> np.ndarray:
    """A column's categories, or else its distinct labels in sorted order."""
    if (levels := categories(values)) is not None:
        return as_labels(levels)
    try:
        return np.unique(labels)
    except TypeError:
        raise DataError("Its labels are of types that cannot be sorted together. Give levels=.") from None


def keys(labels: np.ndarray) -> list[Any]:
    """The labels as hashable values that are equal when the labels are."""
    timed = labels.dtype.kind in "Mm"
    return list((labels.astype(f"{labels.dtype.kind}8[us]") if timed else labels).ravel().tolist())


def is_absent(label: Any) -> bool:
    return label is None or type(label).__name__ == "NAType" or bool(label != label)


def listed(labels: Sequence[Any], most: int = 6) -> str:
    return "[" + ", ".join([*map(repr, labels[:most]), *["..."] * (len(labels) > most)]) + "]"


def positions(labels: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The position of each label among others, or -1."""
    position = {label: k for k, label in enumerate(keys(among))}
    return np.array([position.get(label, -1) for label in keys(labels)], np.int64).reshape(labels.shape)


def require_same_order(what: str, own: np.ndarray, dim: str, labels: np.ndarray) -> None:
    """Refuse an axis that has a dim's labels in another order, since it would be paired by position."""
    mine, theirs = keys(own), keys(labels)
    if mine != theirs and set(mine) == set(theirs):
        raise DataError(
            f"The labels of {what} are {listed(mine)}, but the dim {dim!r} has the order {listed(theirs)}. "
            f"Align it with px.data(name, value, dims={dim!r})."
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

    def notice(self, value: Any, what: str | None = None) -> None:
        """`what` describes an argument or observations. Without it, the value is being computed with."""
        if library_of(value) == "xarray":
            self._notice_dims(value)
            if what is None and hasattr(value, "shape"):
                self._arrays.setdefault(value.shape, []).append((value.dims, dict(value.indexes)))
        elif what is None and (columns := column_names(value)) is not None:
            self.columns.setdefault(tuple(value.shape), []).append(as_labels(columns))
        if (index := row_index(value)) is None:
            return
        if what is None:
            named = value.ndim == 1 and value.name is not None
            what = f"the Series {value.name!r}" if named else f"a {type(value).__name__}"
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

    def _notice_dims(self, value: Any) -> None:
        for dim, index in getattr(value, "indexes", {}).items():
            if not index.equals(first := self._by_dim.setdefault((dim, len(index)), index)):
                require_same_order("an xarray object", as_labels(index), dim, as_labels(first))
