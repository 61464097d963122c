"""Labels and attrs as JSON that keeps their types. Anything but a JSON scalar is a list: a tag, then its parts."""

from __future__ import annotations

import datetime
import decimal
import uuid
import warnings
import zoneinfo
from collections.abc import Callable
from typing import Any

import numpy as np

from pyxmc.errors import PyxmcWarning
from pyxmc.results.problems import PACKAGE_FOLDER

type _Rule = tuple[type, Callable[[Any], tuple[Any, ...]], Callable[..., Any]]  # its parts, and the way back


def _rules() -> dict[str, _Rule]:
    """By tag. The first that fits is taken, so a subclass stands before its base."""
    import pandas as pd

    def moment(text: str, zone: str | None) -> datetime.datetime:
        value = datetime.datetime.fromisoformat(text)
        return value.astimezone(zoneinfo.ZoneInfo(zone)) if zone else value

    def timestamp(text: str, unit: Any, zone: str | None) -> Any:
        value = pd.Timestamp(text).as_unit(unit)
        return value.tz_convert(zone) if zone else value

    return {
        "NA": (type(pd.NA), lambda x: (), lambda: pd.NA),
        "NaT": (type(pd.NaT), lambda x: (), lambda: pd.NaT),
        "Timestamp": (pd.Timestamp, lambda x: (x.isoformat(), x.unit, _zone(x)), timestamp),
        "Timedelta": (pd.Timedelta, lambda x: (x.to_timedelta64(),), pd.Timedelta),
        "Period": (pd.Period, lambda x: (x.ordinal, x.freqstr), lambda n, f: pd.Period(ordinal=n, freq=f)),
        "Interval": (pd.Interval, lambda x: (x.left, x.right, x.closed), pd.Interval),
        "categorical": (
            pd.Categorical,
            lambda x: (x.codes, x.categories.array, x.ordered),
            pd.Categorical.from_codes,
        ),
        "extension": (pd.api.extensions.ExtensionArray, lambda x: (list(x), str(x.dtype)), pd.array),
        "array": (np.ndarray, _parts_of_array, _array),
        "scalar": (np.generic, lambda x: (np.asarray(x),), lambda x: x[()]),
        "datetime": (datetime.datetime, lambda x: (x.isoformat(), _zone(x)), moment),
        "date": (datetime.date, lambda x: (x.isoformat(),), datetime.date.fromisoformat),
        "time": (datetime.time, lambda x: (x.isoformat(),), datetime.time.fromisoformat),
        "timedelta": (datetime.timedelta, lambda x: (x.days, x.seconds, x.microseconds), datetime.timedelta),
        "decimal": (decimal.Decimal, lambda x: (str(x),), decimal.Decimal),
        "uuid": (uuid.UUID, lambda x: (str(x),), uuid.UUID),
        "complex": (complex, lambda x: (x.real, x.imag), complex),
        "bytes": (bytes, lambda x: (x.hex(),), bytes.fromhex),
        "list": (list, tuple, lambda *items: list(items)),
        "tuple": (tuple, tuple, lambda *items: items),
        "dict": (dict, lambda x: tuple(x.items()), lambda *items: dict(items)),
    }


def encode(value: Any, what: str) -> Any:
    """`what` names the value in the warning that part of it could only be kept as text."""
    rules = _rules()
    strangers: list[Any] = []

    def visit(item: Any) -> Any:
        if item is None or type(item) in (bool, int, float, str):
            return item
        for tag, (kind, parts, _) in rules.items():
            if isinstance(item, kind):
                return [tag, *map(visit, parts(item))]
        strangers.append(item)
        return str(item)

    encoded = visit(value)
    if strangers:  # refusing would lose the draws too
        warnings.warn(
            f"{what} holds {strangers[0]!r}. A file cannot hold a {type(strangers[0]).__name__}, so it is saved "
            f"as the text {str(strangers[0])!r}. Use strings, numbers or dates to get the same back.",
            PyxmcWarning,
            stacklevel=2,
            skip_file_prefixes=(PACKAGE_FOLDER,),
        )
    return encoded


def decode(encoded: Any) -> Any:
    rules = _rules()

    def visit(item: Any) -> Any:
        return rules[item[0]][2](*map(visit, item[1:])) if isinstance(item, list) else item

    return visit(encoded)


def _zone(moment: datetime.datetime) -> str | None:
    """The name of its time zone. One that has none is kept as its offset."""
    return getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)


def _parts_of_array(array: np.ndarray) -> tuple[Any, ...]:
    if array.dtype.kind in "mM":
        return array.dtype.str, array.shape, *array.astype(np.int64).ravel().tolist()
    if array.dtype.kind in "fc":  # as bytes, for the types that are wider than Python's
        return array.dtype.str, array.shape, array.tobytes()
    return "T" if array.dtype.kind == "T" else array.dtype.str, array.shape, *array.ravel().tolist()


def _array(dtype: str, shape: tuple[int, ...], *items: Any) -> np.ndarray:
    kind = np.dtype(dtype).kind
    if kind in "fc":
        return np.frombuffer(items[0], dtype).reshape(shape).copy()
    if kind == "O":  # np.array would look inside labels that are tuples
        return np.fromiter(items, object, len(items)).reshape(shape)
    return np.array(items, np.int64 if kind in "mM" else dtype).astype(dtype).reshape(shape)
