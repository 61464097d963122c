"""Logarithms that keep their digits, or cost nothing."""

from __future__ import annotations

import numpy as np

from pyxmc import math
from pyxmc.autodiff import composite
from pyxmc.graph import Node, ops, where
from pyxmc.math.tensor import Tensor, Value, apply

LOG_2 = 0.6931471805599453
LOG_PI = 1.1447298858494002
HALF_LOG_TWO_PI = 0.9189385332046728
SQRT_HALF = 0.7071067811865476

_SQUARABLE = 1e150


def times(a: Value, b: Value) -> Value:
    """`a * b`, where 0 times infinity is 0. Unlike `xlogy` it leaves a logarithm free to simplify."""
    return apply(ops.scale, a, b)


def _log_of(x: Node) -> Node:
    if x.op in (ops.multiply, ops.divide) and any(arg.op is ops.exp for arg in x.args):
        left, right = map(_log_of, x.args)
        return left + right if x.op is ops.multiply else left - right
    return ops.log(x)


def log_of(x: Value) -> Value:
    """The logarithm of a positive value, taking `exposure * exp(eta)` and `shape / exp(eta)` apart."""
    return apply(_log_of, x)


def log_ratio(x: Tensor, y: Tensor) -> Value:
    """`log(x / y)`, with all its digits where `x` is near `y`, and no overflow where it is not."""
    excess = (x - y) / y
    return math.where(abs(excess) < 0.5, math.log1p(excess), math.log(x) - log_of(y))


def _log1p_square_reference(x: np.ndarray) -> np.ndarray:
    return np.where(abs(x) < _SQUARABLE, np.log1p(x * x), 2 * np.log(abs(x)))


def _log1p_square(x: Node) -> Node:
    squarable = abs(x) < _SQUARABLE
    return ops.log1p(where(squarable, x * x, abs(x))) * where(squarable, 1.0, 2.0)


def _log1p_square_slope(_: Node, x: Node) -> Node:
    squarable = abs(x) < _SQUARABLE
    return 2.0 * where(squarable, x, 1.0) / where(squarable, 1.0 + x * x, x)


_LOG1P_SQUARE = composite("log1p_square", _log1p_square_reference, _log1p_square, _log1p_square_slope)


def log1p_square(x: Value) -> Value:
    """`log(1 + x**2)`, also where the square would overflow."""
    return apply(_LOG1P_SQUARE, x)
