"""JSON as Stan reads it: one object of numbers and rectangular arrays. A list of records is read as a table."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np

from pyxmc.cli.data.cells import Cells, shown, trimmed
from pyxmc.cli.data.columns import Column, read_column
from pyxmc.cli.data.names import Wanted
from pyxmc.cli.data.numbers import Hints, is_number
from pyxmc.cli.data.settings import Settings
from pyxmc.errors import DataError

_MAX_AXES = 32


def looks_like_json(text: str) -> bool:
    return re.match(r'\s*(\{\s*["}]|\[\s*\{)', text) is not None


def read_json(text: str, wanted: Wanted, settings: Settings) -> tuple[list[str], dict[str, Column]]:
    """All its keys, and the value of each argument that is among them."""
    entries = _entries(text)
    keys, values = [trimmed(key) for key in entries], list(entries.values())
    places = wanted.match(keys)
    return keys, {name: _read_value(name, keys[k], values[k], settings) for name, k in places.items()}


def _entries(text: str) -> dict[str, Any]:
    try:
        top = json.loads(text, object_pairs_hook=_object, parse_int=_integer, parse_float=_real)
    except json.JSONDecodeError as error:
        near = shown(text[error.pos : error.pos + 20]) if text[error.pos :].strip() else "its end"
        raise DataError(
            f"It is not valid JSON at line {error.lineno}, column {error.colno} ({near}): {error.msg}."
        ) from None
    except RecursionError:
        raise DataError("Its brackets are nested too deeply.") from None
    if isinstance(top, list) and top and all(isinstance(record, dict) for record in top):
        keys = dict.fromkeys(key for record in top for key in record)
        return {key: [record.get(key) for record in top] for key in keys}
    if not isinstance(top, dict):
        raise DataError(
            'It must be one object with a key for each argument, such as {"N": 2, "y": [0.5, 1.5]}.'
        )
    return top


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, value in pairs:
        if entries.setdefault(key, value) != value and entries[key] is not value:
            raise DataError(f"It has the key {shown(key)} twice, with different values. Remove one.")
    return entries


# What a 64-bit number cannot hold stays text, and is then judged as a cell of a table would be.
def _integer(text: str) -> int | str:
    return int(text) if len(text) < 16 else text


def _real(text: str) -> float | str:
    return value if abs(value := float(text)) < np.inf else text


def _read_value(name: str, key: str, value: Any, settings: Settings) -> Column:
    if value is None or (isinstance(value, str) and not is_number(value) and value.lower() != "nan"):
        return Column(value)  # a setting, such as "none"
    shape, items = _flatten(key, value)
    kinds = set(map(type, items))
    if dict in kinds:
        raise DataError(f"{key!r} holds an object. Give each array a key of its own, at the top of the file.")
    if str not in kinds and name not in (*settings.labels, *settings.numbers) and not settings.missing:
        # Stan writes an empty array of integers, which may index, as it writes one of reals.
        column = Column(np.array(items, float if type(None) in kinds else None if items else int))
    else:
        texts = ["" if item is None else trimmed(str(item)) for item in items]
        cells = Cells(key, texts, lambda k: _place(k, shape))
        # JSON's own numbers have a decimal point, whatever --decimal says of those in quotes.
        hints = Hints("." if float in kinds else settings.decimal, ",", [])
        column = read_column(name, cells, settings, hints)
    return replace(column, values=column.values.reshape(shape) if shape else column.values.item())


def _flatten(key: str, value: Any) -> tuple[tuple[int, ...], list[Any]]:
    shape: tuple[int, ...] = ()
    items = [value]
    while list in map(type, items):
        if len(shape) == _MAX_AXES:
            raise DataError(f"{key!r} has more than {_MAX_AXES} axes.")
        lengths = [len(item) if isinstance(item, list) else None for item in items]
        if (odd := next((k for k, length in enumerate(lengths) if length != lengths[0]), None)) is not None:
            first, other = (
                f"{'a single value' if lengths[k] is None else f'a list of {lengths[k]}'} {_place(k, shape)}"
                for k in (0, odd)
            )
            raise DataError(f"{key!r} is not rectangular: it has {first}, but {other}. Pad it with null.")
        shape, items = (*shape, len(items[0])), [part for item in items for part in item]
    return shape, items


def _place(position: int, shape: tuple[int, ...]) -> str:
    return f"at index {[int(k) for k in np.unravel_index(position, shape)]}" if shape else "as its value"
