"""Copies of a model function's arguments, so that later changes to the caller's data do not reach it."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from pyxmc.graph.sealed import seal
from pyxmc.modelling.frames import library_of

_LARGEST_WRITABLE = 1 << 24  # bytes
_ATOMS = (int, float, str, bool)


def snapshot(value: Any) -> Any:
    """A copy of the arrays, frames and plain containers in a value. Other objects are shared.

    A large table of numbers is sealed, so that it is copied only once, however often it is passed on.
    """
    if isinstance(value, np.ndarray):
        is_plain = type(value) in (np.ndarray, np.memmap) and value.dtype.kind in "biuf"
        return (
            seal(np.asarray(value)).view() if is_plain and value.nbytes > _LARGEST_WRITABLE else value.copy()
        )
    if _is_large_frame(value):
        frame = type(value)(seal(value.to_numpy()), value.index.copy(), value.columns.copy(), copy=False)
        frame.attrs = copy.deepcopy(value.attrs)
        return frame
    if library_of(value) in ("pandas", "xarray", "polars"):
        return copy.deepcopy(value)
    if isinstance(value, list | tuple):
        items = [item if type(item) in _ATOMS else snapshot(item) for item in value]
        return getattr(value, "_make", type(value))(items)
    if isinstance(value, dict):
        other = copy.copy(value)
        other.update({key: snapshot(item) for key, item in value.items()})
        return other
    if _is_record(value):
        other = copy.copy(value)
        vars(other).update(snapshot(vars(value)))
        return other
    return value


def leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The value, or the members of a dict or record, each with the way to refer to it."""
    if isinstance(value, dict) or _is_record(value):
        for key, item in (value if isinstance(value, dict) else vars(value)).items():
            yield from leaves(f"{name}[{key!r}]" if isinstance(value, dict) else f"{name}.{key}", item)
    else:
        yield name, value


def _is_large_frame(value: Any) -> bool:
    """Whether it is a pandas DataFrame that one large array of f64 can hold."""
    return (
        library_of(value) == "pandas"
        and type(value).__name__ == "DataFrame"
        and 8 * value.size > _LARGEST_WRITABLE
        and all(dtype == np.float64 for dtype in value.dtypes)
    )


def _is_record(value: Any) -> bool:
    is_instance = dataclasses.is_dataclass(value) and not isinstance(value, type)
    return isinstance(value, SimpleNamespace) or (is_instance and hasattr(value, "__dict__"))
