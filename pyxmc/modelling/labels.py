"""Labels: reading them from columns, tables and xarray objects, and matching them."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyxmc.distributions.arguments import first_failure, place
from pyxmc.errors import DataError
from pyxmc.graph.leaves import masked_cells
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
    if (absent := absent | masked_cells(values)).any():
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
    return "[" + ", ".join([*map(_shown, labels[:most]), *["..."] * (len(labels) > most)]) + "]"


def _shown(label: Any) -> str:
    return str(label).removesuffix(" 00:00:00") if isinstance(label, datetime.date) else repr(label)


def positions(labels: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The position of each label among others, or -1."""
    position = {label: k for k, label in enumerate(keys(among))}
    return np.array([position.get(label, -1) for label in keys(labels)], np.int64).reshape(labels.shape)


def are_row_numbers(labels: np.ndarray) -> bool:
    return labels.dtype.kind in "iu" and np.array_equal(labels, np.arange(len(labels)))


def is_out_of_order(own: np.ndarray, labels: np.ndarray) -> bool:
    mine, theirs = keys(own), keys(labels)
    # One misspelt label must not hide the order of the rest. Numbers may be row numbers, and overlap by chance.
    shared = set(mine) & set(theirs)
    comparable = len(mine) == len(theirs) and (own.dtype.kind == "U" or set(mine) == set(theirs))
    return comparable and any(a != b and a in shared for a, b in zip(mine, theirs, strict=True))


def require_same_order(what: str, own: np.ndarray, dim: str, labels: np.ndarray) -> None:
    """Refuse an axis that has a dim's labels in another order, since it would be paired by position."""
    if is_out_of_order(own, labels):
        raise DataError(
            f"The labels of {what} are {listed(keys(own))}, but the dim {dim!r} has the order "
            f"{listed(keys(labels))}. Align it with px.data(name, value, dims={dim!r})."
        )
