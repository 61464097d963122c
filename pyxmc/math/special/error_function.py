"""The error function and the normal distribution function, all from one polynomial for `erfcx`."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pyxmc.autodiff import composite
from pyxmc.graph import Elementwise, Node, ops, where
from pyxmc.math.special import coefficients
from pyxmc.math.special.definitions import differentiated, from_scipy, polynomial
from pyxmc.math.special.logarithms import log1p_or_log
from pyxmc.math.special.signs import declare_nonnegative
from pyxmc.math.tensor import Value, apply

_ERF_SLOPE = 2 / math.sqrt(math.pi)
_NORMAL_PEAK = 1 / math.sqrt(2 * math.pi)


def _exp_square(name: str, factor: float) -> Elementwise:
    """exp(factor x²), corrected for the rounding of x², which the exponential would magnify."""

    def decompose(x: Node) -> Node:
        x = where(abs(x) > 40.0, 40.0, abs(x))
        square, high = x * x, ops.high_bits(x)
        rounding = (high * high - square) + (x - high) * (x + high)
        return ops.exp(factor * square) * ops.multiply_add(factor, rounding, 1.0)

    return composite(
        name,
        lambda x: np.exp(factor * x * x),
        decompose,
        lambda y, x: ops.scale(y, 2 * factor * x),
        bounded=factor < 0,
    )


_BELL = _exp_square("exp_minus_square", -1.0)
_NORMAL_BELL = _exp_square("exp_minus_half_square", -0.5)
_EXP_SQUARE = _exp_square("exp_square", 1.0)


def _pivoted(x: Node, powers: Sequence[float]) -> tuple[Node, Node]:
    """1 / (x + pivot), and a polynomial in the variable that maps [0, ∞] to [-1, 1]."""
    reciprocal = 1.0 / (x + coefficients.ERFCX_PIVOT)
    return reciprocal, polynomial(1.0 - 2 * coefficients.ERFCX_PIVOT * reciprocal, powers)


def _erfcx_positive(x: Node) -> Node:
    reciprocal, scaled = _pivoted(x, coefficients.ERFCX)
    return reciprocal * scaled


def _erfcx_positive_slope(x: Node) -> Node:
    reciprocal, scaled = _pivoted(x, coefficients.ERFCX_SLOPE)  # 2 x erfcx(x) - 2 / √π would cancel
    return reciprocal * (reciprocal * scaled)


_ERFCX_POSITIVE_SLOPE = differentiated("erfcx_positive_slope", _erfcx_positive_slope)
_ERFCX_POSITIVE = composite(
    "erfcx_positive", from_scipy("erfcx"), _erfcx_positive, lambda _, x: _ERFCX_POSITIVE_SLOPE(x)
)


def _magnitude(x: Node) -> Node:
    return where(x < 0, -x, x)  # unlike abs, it has a slope at zero


def _erfcx(x: Node) -> Node:
    positive = _ERFCX_POSITIVE(_magnitude(x))
    return where(x < 0, 2.0 * _EXP_SQUARE(x) - positive, positive)


def _erfc(x: Node) -> Node:
    tail = _BELL(x) * _ERFCX_POSITIVE(abs(x))
    return where(x < 0, 2.0 - tail, tail)


def _erf(x: Node) -> Node:
    outer = ops.copysign(1.0 - _BELL(x) * _ERFCX_POSITIVE(abs(x)), x)
    return where(abs(x) < coefficients.ERF_BELOW, x * polynomial(x * x, coefficients.ERF), outer)


def _scaled_tail(x: Node) -> Node:
    """ndtr(-|x|) exp(x² / 2)."""
    return 0.5 * _ERFCX_POSITIVE(math.sqrt(0.5) * _magnitude(x))


def _ndtr(x: Node) -> Node:
    tail = _NORMAL_BELL(x) * _scaled_tail(x)
    return where(x < 0, tail, 1.0 - tail)


def _log_ndtr(x: Node) -> Node:
    scaled = _scaled_tail(x)
    return log1p_or_log(~(x < 0), -(_NORMAL_BELL(x) * scaled), scaled) - where(x < 0, 0.5 * x * x, 0.0)


def _log_ndtr_slope(x: Node) -> Node:
    scaled, bell = _scaled_tail(x), _NORMAL_BELL(x)
    return _NORMAL_PEAK * where(x < 0, 1.0, bell) / where(x < 0, scaled, 1.0 - bell * scaled)


_ERFCX = differentiated("erfcx", _erfcx, from_scipy("erfcx"))
_ERFC = composite("erfc", from_scipy("erfc"), _erfc, lambda _, x: -_ERF_SLOPE * _BELL(x), bounded=True)
_ERF = composite("erf", from_scipy("erf"), _erf, lambda _, x: _ERF_SLOPE * _BELL(x), bounded=True)
NDTR = composite("ndtr", from_scipy("ndtr"), _ndtr, lambda _, x: _NORMAL_PEAK * _NORMAL_BELL(x), bounded=True)
_LOG_NDTR_SLOPE = differentiated("log_ndtr_slope", _log_ndtr_slope)
LOG_NDTR = composite("log_ndtr", from_scipy("log_ndtr"), _log_ndtr, lambda _, x: _LOG_NDTR_SLOPE(x))
declare_nonnegative(NDTR)


def erf(x: Value) -> Value:
    """The error function.

    Examples
    --------
    >>> print(f"{px.math.erf(1.0):.6f}")
    0.842701
    """
    return apply(_ERF, x)


def erfc(x: Value) -> Value:
    """`1 - erf(x)`, accurate for large `x`.

    Examples
    --------
    >>> print(f"{px.math.erfc(10.0):.4g}")
    2.088e-45
    """
    return apply(_ERFC, x)


def erfcx(x: Value) -> Value:
    """`exp(x**2) * erfc(x)`, which does not underflow for large `x`.

    Examples
    --------
    >>> print(f"{px.math.erfcx(100.0):.6f}")
    0.005642
    """
    return apply(_ERFCX, x)


def ndtr(x: Value) -> Value:
    """The distribution function of the standard normal. Also called `invprobit`.

    `log(ndtr(x))` and `log(1 - ndtr(x))` are rewritten to `log_ndtr`.

    Examples
    --------
    >>> print(f"{px.math.ndtr(1.96):.4f}")
    0.9750
    """
    return apply(NDTR, x)


def log_ndtr(x: Value) -> Value:
    """`log(ndtr(x))`, accurate in both tails.

    Examples
    --------
    >>> print(f"{px.math.log_ndtr(-40.0):.4f}")
    -804.6084
    """
    return apply(LOG_NDTR, x)
