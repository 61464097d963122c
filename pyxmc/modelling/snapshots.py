"""Copies of a model function's arguments, so that later changes to the caller's data do not reach it."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from pyxmc.modelling.labels import library_of

_LARGEST_SECOND_COPY = 1 << 24  # bytes
_ATOMS = (int, float, str, bool)


def snapshot(value: Any, share_large: bool = False) -> Any:
    """A copy of the arrays, frames and plain containers in a value. Other objects are shared.

    With `share_large`, a large array is not copied but made read-only.
    """
    if isinstance(value, np.ndarray):
        if not share_large or value.nbytes <= _LARGEST_SECOND_COPY:
            return value.copy()
        view = value.view()
        view.flags.writeable = False
        return view
    if library_of(value) in ("pandas", "xarray", "polars"):
        return copy.deepcopy(value)
    if isinstance(value, list | tuple):
        items = [item if type(item) in _ATOMS else snapshot(item, share_large) for item in value]
        return getattr(value, "_make", type(value))(items)
    if isinstance(value, dict):
        other = copy.copy(value)
        other.update({key: snapshot(item, share_large) for key, item in value.items()})
        return other
    if _is_record(value):
        other = copy.copy(value)
        vars(other).update(snapshot(vars(value), share_large))
        return other
    return value


def leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The value, or the members of a dict or record, each with the way to refer to it."""
    if isinstance(value, dict) or _is_record(value):
        for key, item in (value if isinstance(value, dict) else vars(value)).items():
            yield from leaves(f"{name}[{key!r}]" if isinstance(value, dict) else f"{name}.{key}", item)
    else:
        yield name, value


def _is_record(value: Any) -> bool:
    is_instance = dataclasses.is_dataclass(value) and not isinstance(value, type)
    return isinstance(value, SimpleNamespace) or (is_instance and hasattr(value, "__dict__"))
