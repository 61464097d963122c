"""The regularised incomplete gamma functions and their logarithms."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pyxmc.graph import Node, ops, where
from pyxmc.math.special import expansions, tails
from pyxmc.math.special.definitions import differentiated, from_scipy
from pyxmc.math.special.gamma_function import HALF_LOG_TWO_PI, STIRLING_ERROR
from pyxmc.math.special.gamma_ratios import LOG_POCH_POSITIVE
from pyxmc.math.special.logarithms import LOG1PMX
from pyxmc.math.tensor import Value, apply

_SERIES_BELOW = 1.5


def _computes_lower(a: Node, x: Node) -> Node:
    return (x < a) | (x < _SERIES_BELOW)


def _log_series(needed: Node, a: Node, x: Node) -> Node:
    """log P. Every term is of the order of a when that is small, so that Q = 1 - P keeps its digits."""
    return (
        a * ops.log(x) - LOG_POCH_POSITIVE(1.0, a) + expansions.log_power_series(needed, a, lambda n: (-x, x))
    )


def _fraction(needed: Node, a: Node, x: Node) -> Node:
    """x times the density, over the tail: Legendre's fraction above the mean, and Kummer's below."""
    lower = x < a
    first, growth = where(lower, a - x, (x - a) + 1.0), where(lower, 1.0, 2.0)

    def terms(n: Node) -> tuple[Node, Node, Node]:
        factor = where(lower, x, a - n)
        return n * factor, n * ops.maximum(abs(factor), 1.0), first + n * growth

    return expansions.continued_fraction(needed, first, terms)


def _integral(needed: Node, a: Node, x: Node) -> Node:
    """The tail over x times the density, integrated over t = x (1 ± s)."""

    def log_integrand(s: Node) -> Node:
        step = where(x < a, -ops.minimum(s, 0.9), s)  # nothing is left by then
        return (a - 1.0) * LOG1PMX(step) + step * ((a - x) - 1.0)

    return expansions.half_bell_integral(needed, 1.0 / ops.sqrt(a), log_integrand)


def _log_computed_tail(a: Node, x: Node) -> Node:
    series = x < _SERIES_BELOW
    valid = (a >= 0) & (x >= 0) & (a + x > 0) & (ops.is_finite(a) | ops.is_finite(x))
    inside = valid & (x > 0) & ops.is_finite(a) & ops.is_finite(x) & ((a > 0) | series)
    central = (a > tails.LARGE_SHAPE) & (abs(x - a) < tails.CENTRAL_DEVIATIONS * ops.sqrt(a))
    log_density = tails.log_power_ratio(a, x, x - a) + (
        0.5 * ops.log(a) - HALF_LOG_TWO_PI - STIRLING_ERROR(a)
    )
    hazard = where(
        central, 1.0 / _integral(inside & central, a, x), _fraction(inside & ~series & ~central, a, x)
    )
    value = where(series, _log_series(inside & series, a, x), log_density - ops.log(hazard))
    return where(inside, value, where(valid, -math.inf, math.nan * (a + x)))


def _both_sides(a: Any, x: Any) -> tuple[Any, Any]:
    lower, upper = from_scipy("gammainc")(a, x), from_scipy("gammaincc")(a, x)
    computes_lower = x < np.maximum(a, _SERIES_BELOW)
    return np.where(computes_lower, lower, upper), np.where(computes_lower, upper, lower)


_LOG_COMPUTED_TAIL = differentiated(
    "log_gamma_tail", _log_computed_tail, tails.tail_reference(_both_sides, _log_computed_tail, shapes=1)
)


def _lower_tail(a: Node, x: Node) -> tails.Tail:
    return tails.Tail(_LOG_COMPUTED_TAIL(a, x), _computes_lower(a, x), tails.vanishing_tail(x, a, 1.0))


def gammainc(a: Value, x: Value) -> Value:
    """The regularised lower incomplete gamma function P(a, x), with derivatives in both arguments.

    Examples
    --------
    >>> print(f"{px.math.gammainc(2.0, 1.0):.6f}")
    0.264241
    """
    return apply(lambda a, x: _lower_tail(a, x).probability(), a, x)


def gammaincc(a: Value, x: Value) -> Value:
    """The regularised upper incomplete gamma function `1 - gammainc(a, x)`, accurate where it is small.

    Examples
    --------
    >>> print(f"{px.math.gammaincc(2.0, 100.0):.4g}")
    3.757e-42
    """
    return apply(lambda a, x: _lower_tail(a, x).other().probability(), a, x)


def log_gammainc(a: Value, x: Value) -> Value:
    """`log(gammainc(a, x))`, accurate where that would underflow or round to 1.

    Examples
    --------
    >>> print(f"{px.math.log_gammainc(1000.0, 1.0):.3f}")
    -5913.127
    """
    return apply(lambda a, x: _lower_tail(a, x).log_probability(), a, x)


def log_gammaincc(a: Value, x: Value) -> Value:
    """`log(gammaincc(a, x))`, accurate where that would underflow or round to 1.

    Examples
    --------
    >>> print(f"{px.math.log_gammaincc(2.0, 1000.0):.3f}")
    -993.091
    """
    return apply(lambda a, x: _lower_tail(a, x).other().log_probability(), a, x)
