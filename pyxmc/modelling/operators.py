"""Letting a column or table stand to the left of a model's variable, as in `frame @ beta`.

Python asks the left operand first. Polars, xarray and masked arrays, and pandas for `@`, fail there where they should
return NotImplemented, and have no protocol by which the right operand can take over. So while a model is being
declared, their operators are wrapped to decline a symbolic value. Any other operand reaches them unchanged.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pyxmc.math.tensor import Tensor

_ALL = (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "matmul",
    "and",
    "or",
    "lt",
    "le",
    "gt",
    "ge",
)
_OPERATORS = {
    ("numpy.ma", "MaskedArray"): (*_ALL, "eq", "ne"),
    ("pandas", "DataFrame"): ("matmul",),
    ("pandas", "Series"): ("matmul",),
    ("polars", "DataFrame"): ("add", "sub", "mul", "truediv"),
    ("polars", "Series"): (*_ALL, "eq", "ne"),
    ("xarray", "DataArray"): (*_ALL, "eq", "ne"),
}

_lock = threading.Lock()
_replaced: dict[tuple[type, str], Any] = {}  # the class's own method, or None for an inherited one
_users = 0


def _declining(method: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, other: NotImplemented if isinstance(other, Tensor) else method(self, other)


@contextmanager
def deferring_operators() -> Iterator[None]:
    global _users
    with _lock:
        _users += 1
        for (library, name), operators in _OPERATORS.items():
            if (owner := getattr(sys.modules.get(library), name, None)) is not None:
                for method in (f"__{operator}__" for operator in operators):
                    if (owner, method) not in _replaced:
                        _replaced[owner, method] = vars(owner).get(method)
                        setattr(owner, method, _declining(getattr(owner, method)))
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            while _replaced and _users == 0:
                (owner, method), own = _replaced.popitem()
                delattr(owner, method) if own is None else setattr(owner, method, own)
