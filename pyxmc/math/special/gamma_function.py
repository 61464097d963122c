"""The gamma function, its logarithm, and the remainder of Stirling's formula."""

from __future__ import annotations

import math
from dataclasses import dataclass

from pyxmc.autodiff import composite
from pyxmc.graph import Node, ops, where
from pyxmc.math.special import coefficients
from pyxmc.math.special.definitions import differentiated, from_scipy, interpreted, mended, polynomial
from pyxmc.math.special.polygammas import checked_order, cotangent_pi, polygamma_op, sine_pi
from pyxmc.math.special.signs import use_where_nonnegative
from pyxmc.math.tensor import Value, apply

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


@dataclass(frozen=True)
class _Reduced:
    """A non-negative x as 0, 1 or 2 plus a fraction f, or else as large enough for Stirling's formula.

    Both cases, in both `gammaln` and `digamma`, use the same one logarithm and one division.
    """

    large: Node
    near_zero: Node
    below_two: Node
    fraction: Node
    divisor: Node  # x if large, else Γ(2 + f) / Γ(x)
    reciprocal: Node  # 1 / x if large, else 1 / (1 + f), and over x again if near zero


def _reduce(x: Node) -> _Reduced:
    large, near_zero, below_two = x > coefficients.STIRLING_FROM, x <= 0.5, x < 1.5
    fraction = x - where(
        near_zero, 0.0, where(below_two, 1.0, 2.0)
    )  # `rint` could disagree with them at a half
    denominator = where(large, x, (1.0 + fraction) * where(near_zero, x, 1.0))
    divisor = where(large | below_two, denominator, 1.0)
    return _Reduced(large, near_zero, below_two, fraction, divisor, 1.0 / denominator)


def _stirling_series(reciprocal: Node) -> Node:
    return reciprocal * polynomial(reciprocal * reciprocal, coefficients.STIRLING)


def _stirling_series_slope(reciprocal: Node) -> Node:
    square = reciprocal * reciprocal
    return square * polynomial(square, coefficients.STIRLING_SLOPE)


def _gammaln_near_two(f: Node) -> Node:
    return f * polynomial(f, coefficients.GAMMALN)


def _gammaln_positive(x: Node) -> Node:
    parts = _reduce(x)
    logarithm = ops.log(parts.divisor)
    remainder = _stirling_series(parts.reciprocal) + (HALF_LOG_TWO_PI - 0.5)
    stirling = ops.multiply_add(x - 0.5, logarithm - 1.0, remainder)
    return where(parts.large, stirling, _gammaln_near_two(parts.fraction) - logarithm)


def _digamma_positive(x: Node) -> Node:
    parts = _reduce(x)
    f, (root, root_rounding) = parts.fraction, coefficients.DIGAMMA_ROOT
    scaled = ((f - root) - root_rounding) * polynomial(f, coefficients.DIGAMMA)
    numerator = where(parts.near_zero, scaled * x - (1.0 + f), where(parts.below_two, scaled, scaled + 1.0))
    stirling = ops.log(parts.divisor) + (_stirling_series_slope(parts.reciprocal) - 0.5 * parts.reciprocal)
    return where(parts.large, stirling, numerator * parts.reciprocal)


def _gammaln(x: Node) -> Node:
    positive = _gammaln_positive(where(x < 0, 1.0 - x, x))
    reflected = where(ops.equal(x, -math.inf), x, -ops.log(abs(sine_pi(x))) - positive)
    return where(x < 0, reflected, positive)


def _digamma(x: Node) -> Node:
    reflection = where(ops.equal(x, ops.rint(x)), math.nan, math.pi * cotangent_pi(x))
    return _digamma_positive(where(x < 0, 1.0 - x, x)) - where(x < 0, reflection, 0.0)


def _gamma(x: Node) -> Node:
    z = ops.minimum(abs(x), 200.0)  # it has overflowed by then
    parts = _reduce(z)
    root = z ** (0.5 * z - 0.25)  # in two halves, so that nothing overflows before the result does
    stirling = math.sqrt(2 * math.pi) * (root * ops.exp(-z)) * root
    exponent = where(parts.large, _stirling_series(parts.reciprocal), _gammaln_near_two(parts.fraction))
    positive = ops.exp(exponent) * where(parts.large, stirling, 1.0 / parts.divisor)
    reflected = where(ops.equal(x, ops.rint(x)), math.nan, 1.0 / (z * positive * sine_pi(x)))
    return where(x < 0, reflected, ops.copysign(positive, x))


def _stirling_error(x: Node) -> Node:
    plain = GAMMALN_POSITIVE(abs(x)) - ((x - 0.5) * ops.log(x) - x + HALF_LOG_TWO_PI)
    small = where(ops.equal(x, 0.0), math.inf, plain)
    return where(x > coefficients.STIRLING_FROM, _stirling_series(1.0 / x), small)


def _stirling_error_slope(x: Node) -> Node:
    small = DIGAMMA_POSITIVE(1.0 + x) - ops.log(x) - 0.5 / x
    return where(x > coefficients.STIRLING_FROM, _stirling_series_slope(1.0 / x), small)


DIGAMMA = composite("digamma", from_scipy("digamma"), _digamma, lambda _, x: polygamma_op(1)(x))
DIGAMMA_POSITIVE = composite(
    "digamma_positive", from_scipy("digamma"), _digamma_positive, lambda _, x: polygamma_op(1)(x)
)
# SciPy's has small absolute errors, which are large relative ones beside the zeros at 1 and 2.
_GAMMALN_REFERENCE = mended(
    from_scipy("gammaln"), lambda y, x: (abs(y) < 0.01) & (y != 0) & (x > 0), _gammaln_positive
)
GAMMALN = composite("gammaln", _GAMMALN_REFERENCE, _gammaln, lambda _, x: DIGAMMA(x))
GAMMALN_POSITIVE = composite(
    "gammaln_positive", _GAMMALN_REFERENCE, _gammaln_positive, lambda _, x: DIGAMMA_POSITIVE(x)
)
_GAMMA = composite("gamma", from_scipy("gamma"), _gamma, lambda y, x: y * DIGAMMA(x))
_STIRLING_SLOPE = differentiated("stirling_error_slope", _stirling_error_slope)
STIRLING_ERROR = composite(
    "stirling_error", interpreted(_stirling_error), _stirling_error, lambda _, x: _STIRLING_SLOPE(x)
)
use_where_nonnegative(GAMMALN, GAMMALN_POSITIVE)
use_where_nonnegative(DIGAMMA, DIGAMMA_POSITIVE)


def gamma(x: Value) -> Value:
    """The gamma function.

    Examples
    --------
    >>> print(px.math.gamma(5))
    24.0
    """
    return apply(_GAMMA, x)


def gammaln(x: Value) -> Value:
    """The logarithm of the absolute value of the gamma function.

    Examples
    --------
    >>> px.math.gammaln([0.0, 1.0, 2.0])
    array([inf,  0.,  0.])
    """
    return apply(GAMMALN, x)


def digamma(x: Value) -> Value:
    """The derivative of `gammaln`.

    Examples
    --------
    >>> print(f"{px.math.digamma(1.0):.6f}")
    -0.577216
    """
    return apply(DIGAMMA, x)


def polygamma(n: int, x: Value) -> Value:
    """The n-th derivative of `digamma`.

    Parameters
    ----------
    n
        One plain whole number, from 0 to 100.
    x
        The argument.

    Examples
    --------
    >>> print(f"{px.math.polygamma(1, 1.0):.6f}")
    1.644934
    """
    order = checked_order(n)
    return apply(polygamma_op(order) if order else DIGAMMA, x)


def stirling_error(x: Value) -> Value:
    """`gammaln(x) - ((x - 0.5) * log(x) - x + 0.5 * log(2 * pi))`, accurate for large `x`.

    Examples
    --------
    >>> print(f"{px.math.stirling_error(1e15):.4g}")
    8.333e-17
    """
    return apply(STIRLING_ERROR, x)
