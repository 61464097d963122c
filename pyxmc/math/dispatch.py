"""Answering a call of a NumPy or SciPy function on a Tensor with the function of that name in px.math."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

import pyxmc.math as _math
from pyxmc.errors import ModelError

_OUR_NAMES = {
    "amax": "max",
    "amin": "min",
    "around": "round",
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "bitwise_xor": "logical_xor",
    "fabs": "absolute",
    "float_power": "power",
    "invert": "logical_not",
    "psi": "digamma",
}


def _counterpart(name: str, namespace: Any) -> Callable[..., Any]:
    function = getattr(namespace, _OUR_NAMES.get(name, name), None)
    if not callable(function):
        raise ModelError(
            f"{name!r} cannot take a symbolic value, as px.math has no such function. "
            "Write it with those that px.math has, or wrap it in px.custom_call."
        )
    return function


def call_ufunc(ufunc: np.ufunc, method: str, inputs: Sequence[Any], options: Mapping[str, Any]) -> Any:
    name = ufunc.__name__
    if "out" in options:
        raise ModelError("A NumPy array cannot hold a symbolic value. Write `a = a + x`, not `a += x`.")
    if method != "__call__" or options:
        used = f"{name}.{method}" if method != "__call__" else f"{name} with {', '.join(options)}="
        raise ModelError(f"{used} cannot take a symbolic value. Use the functions of px.math.")
    return _counterpart(name, _math)(*inputs)


def call_function(function: Callable[..., Any], args: Sequence[Any], options: Mapping[str, Any]) -> Any:
    in_linalg = function.__module__.startswith("numpy.linalg")
    ours = _counterpart(function.__name__, _math.linalg if in_linalg else _math)
    try:
        inspect.signature(ours).bind(*args, **options)
    except TypeError as error:
        raise ModelError(f"With a symbolic value, {function.__name__} is px.math's: {error}.") from None
    return ours(*args, **options)
