"""The regularised incomplete beta function and the logarithms of both its tails.

Throughout, y = 1 - x, and the excess is a y - b x: how far x is below the mean, times a + b.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyxmc.autodiff import composite
from pyxmc.graph import Node, ops, where
from pyxmc.math.special import expansions, tails
from pyxmc.math.special.definitions import differentiated, from_scipy, interpreted
from pyxmc.math.special.gamma_function import HALF_LOG_TWO_PI, STIRLING_ERROR
from pyxmc.math.special.gamma_ratios import LOG_POCH_POSITIVE
from pyxmc.math.special.logarithms import LOG1PMX
from pyxmc.math.tensor import Value, apply


def _excess(a: Node, b: Node, x: Node) -> Node:
    """a - (a + b) x with exact products: near the mean of large shapes, all its leading digits cancel."""
    mirrored = x > 0.5
    a, b, x = where(mirrored, b, a), where(mirrored, a, b), where(mirrored, 1.0 - x, x)
    total = a + b
    rounding = ops.minimum(a, b) - (total - ops.maximum(a, b))
    total_high, x_high = ops.high_bits(total), ops.high_bits(x)
    total_low, x_low = total - total_high, x - x_high
    excess = (a - total_high * x_high) - total_high * x_low - total_low * x_high
    excess = excess - (total_low * x_low + rounding * x)
    return where(mirrored, -excess, excess)


_EXCESS = composite(
    "beta_excess",
    interpreted(_excess),
    _excess,
    lambda _, a, b, x: 1.0 - x,
    lambda _, a, b, x: -x,
    lambda _, a, b, x: -(a + b),
)


@dataclass(frozen=True)
class _LowerTail:
    """I_x(a, b) for x up to (a + 1) / (a + b + 2)."""

    a: Node
    b: Node
    x: Node
    y: Node
    excess: Node

    @property
    def spread(self) -> Node:
        """About the standard deviation of the excess."""
        return ops.sqrt(self.a * (self.b / (self.a + self.b)))

    def log_series(self, needed: Node) -> Node:
        """Every term is of the order of a when that is small, so that the other tail keeps its digits."""
        a, b, x = self.a, self.b, self.x
        series = expansions.log_power_series(
            needed, a, lambda n: ((n - b) * x, ops.maximum(abs(n - b), 1.0) * x)
        )
        return a * ops.log(x) + LOG_POCH_POSITIVE(b, a) - LOG_POCH_POSITIVE(1.0, a) + series

    def log_density(self) -> Node:
        """log(x^a y^b / B(a, b)), the density of logit(x)."""
        a, b, total = self.a, self.b, self.a + self.b
        powers = tails.log_power_ratio(a, total * self.x, -self.excess)
        powers = powers + tails.log_power_ratio(b, total * self.y, self.excess)
        stirling = STIRLING_ERROR(total) - STIRLING_ERROR(a) - STIRLING_ERROR(b)
        return powers + (0.5 * (ops.log(b) + ops.log(a / total)) - HALF_LOG_TWO_PI + stirling)

    def fraction(self, needed: Node) -> Node:
        """That density over the tail: the even part of the usual fraction, in which nothing cancels."""
        a, b, x, excess = self.a, self.b, self.x, self.excess

        def terms(n: Node) -> tuple[Node, Node, Node]:
            r = 1.0 / (a + (2.0 * n - 1.0))
            common = n * ((a + (n - 1.0)) * r) * ((a + b + (n - 1.0)) * x * r)
            vanishing = (b - n) * x
            last = (a + n) / (a + (2.0 * n + 1.0)) * (excess + 1.0 + n * (1.0 + self.y))
            return common * vanishing, common * ops.maximum(abs(vanishing), x), n + n * vanishing * r + last

        return expansions.continued_fraction(needed, a / (a + 1.0) * (excess + 1.0), terms)

    def integral(self, needed: Node) -> Node:
        """The tail over that density, integrated over t = x (1 - y s)."""

        def log_integrand(s: Node) -> Node:
            down = ops.minimum(self.y * s, 0.9)  # nothing is left by then
            curvature = (self.a - 1.0) * LOG1PMX(-down) + (self.b - 1.0) * LOG1PMX(self.x * s)
            return curvature - s * (self.excess + (self.x - self.y))

        return expansions.half_bell_integral(needed, 1.0 / self.spread, log_integrand)


def _log_computed_tail(a: Node, b: Node, x: Node, side: Node) -> Node:
    """The log of the upper tail if `side` is 1, and of the lower if it is 0."""
    upper, y, excess = side > 0, 1.0 - x, _EXCESS(a, b, x)
    pairs = ((b, a), (a, b), (y, x), (x, y), (-excess, excess))
    tail = _LowerTail(*(where(upper, mirrored, plain) for mirrored, plain in pairs))
    valid = (a >= 0) & (b >= 0) & (a + b > 0) & (ops.is_finite(a) | ops.is_finite(b)) & (x >= 0) & (x <= 1)
    inside = valid & (tail.x > 0) & (tail.b > 0) & ops.is_finite(a + b)
    series = tail.a < 1.0
    central = (ops.minimum(a, b) > tails.LARGE_SHAPE) & (tail.excess < tails.CENTRAL_DEVIATIONS * tail.spread)
    hazard = where(central, 1.0 / tail.integral(inside & central), tail.fraction(inside & ~series & ~central))
    value = where(series, tail.log_series(inside & series), tail.log_density() - ops.log(hazard))
    return where(inside, value, where(valid, -math.inf, math.nan * (a + b + x)))


def _both_sides(a: Any, b: Any, x: Any, side: Any) -> tuple[Any, Any]:
    lower, upper = from_scipy("betainc")(a, b, x), from_scipy("betaincc")(a, b, x)
    return np.where(side > 0, upper, lower), np.where(side > 0, lower, upper)


_LOG_COMPUTED_TAIL = differentiated(
    "log_beta_tail", _log_computed_tail, tails.tail_reference(_both_sides, _log_computed_tail, shapes=2)
)


def _lower_tail(a: Node, b: Node, x: Node) -> tails.Tail:
    # The side is an argument of the op, so that no difference of rounding can make the two disagree on it.
    beyond = (_EXCESS(a, b, x) < 2.0 * x - 1.0) | ops.equal(b, math.inf)
    upper = ((x > 0) & beyond) | (x >= 1)
    vanishing = tails.vanishing_tail(x, a, b) + tails.vanishing_tail(1.0 - x, b, a)
    return tails.Tail(_LOG_COMPUTED_TAIL(a, b, x, upper), ~upper, vanishing)


def betainc(a: Value, b: Value, x: Value) -> Value:
    """The regularised incomplete beta function I_x(a, b), with derivatives in all its arguments.

    Examples
    --------
    >>> print(f"{px.math.betainc(2.0, 3.0, 0.5):.4f}")
    0.6875
    """
    return apply(lambda a, b, x: _lower_tail(a, b, x).probability(), a, b, x)


def log_betainc(a: Value, b: Value, x: Value) -> Value:
    """`log(betainc(a, b, x))`, accurate where that would underflow or round to 1.

    Examples
    --------
    >>> print(f"{px.math.log_betainc(1000.0, 1.0, 0.1):.3f}")
    -2302.585
    """
    return apply(lambda a, b, x: _lower_tail(a, b, x).log_probability(), a, b, x)


def log_betaincc(a: Value, b: Value, x: Value) -> Value:
    """`log(1 - betainc(a, b, x))`, accurate where that would underflow or round to 1.

    It equals `log_betainc(b, a, 1 - x)`. Use the form whose last argument is the smaller, if that is the one
    that you know to more digits.

    Examples
    --------
    >>> print(f"{px.math.log_betaincc(1.0, 1e20, 1e-17):.3f}")
    -1000.000
    """
    return apply(lambda a, b, x: _lower_tail(a, b, x).other().log_probability(), a, b, x)
