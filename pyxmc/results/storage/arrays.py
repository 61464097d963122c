"""A variable's values in one of the types that NetCDF has, and the way back."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from pyxmc.results.storage import values

# All that xarray has.
_TIME_UNITS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_NOT_IN_HDF5 = re.compile("[\0\ud800-\udfff]")


def storable_text(text: object) -> str:
    return _NOT_IN_HDF5.sub("\ufffd", str(text))


def pack(data: Any, what: str) -> tuple[np.ndarray, dict[str, str], dict[str, Any]]:
    """The array to store, the attrs by which xarray decodes it, and what `unpack` needs to restore it."""
    array = np.asarray(data)
    kind, way_back = array.dtype.kind, {"dtype": "T" if array.dtype.kind == "T" else array.dtype.str}
    if kind == "b":
        stored, attrs = array.view(np.int8), {"dtype": "bool"}
    elif kind in "iuf" and array.itemsize <= 8:
        stored, attrs = array.astype(np.float32) if array.dtype == np.float16 else array, {}
    elif kind in "mM" and (unit := _TIME_UNITS.get(np.datetime_data(array.dtype)[0])):
        since = {"units": f"{unit} since 1970-01-01", "calendar": "proleptic_gregorian"}
        stored = array.astype(np.int64)
        attrs = since if kind == "M" else {"units": unit, "dtype": str(array.dtype)}
    else:
        items = array.ravel().tolist()
        texts = [storable_text(item) for item in items]
        stored, attrs = np.array(texts, object).reshape(array.shape), {}
        if not all(type(item) is str and item == text for item, text in zip(items, texts, strict=True)):
            return stored, attrs, {"values": values.encode(data, what)}
    return stored, attrs, way_back if isinstance(data, np.ndarray) else {"values": values.encode(data, what)}


def unpack(dataset: Any, way_back: dict[str, Any]) -> Any:
    """The values of a variable, from its dataset in h5py."""
    if "values" in way_back:
        return values.decode(way_back["values"])
    stored = dataset.asstr()[...] if dataset.dtype == object else dataset[...]
    return np.asarray(stored).astype(way_back["dtype"], copy=False)
