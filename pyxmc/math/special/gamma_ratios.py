"""Logarithms of ratios of gamma functions, without the cancellation of a difference of `gammaln`s."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pyxmc.autodiff import composite
from pyxmc.graph import Node, literal, ops, where
from pyxmc.math.special import coefficients
from pyxmc.math.special.definitions import interpreted
from pyxmc.math.special.gamma_function import DIGAMMA, DIGAMMA_POSITIVE, GAMMALN, GAMMALN_POSITIVE
from pyxmc.math.special.polygammas import polygamma_op
from pyxmc.math.special.signs import use_where_nonnegative
from pyxmc.math.tensor import Value, apply

_SHIFT = 3  # steps of the recurrence that bring any positive argument to where Stirling's series holds


def _divided_difference(u: Node, v: Node, powers: Sequence[float]) -> tuple[Node, Node]:
    """P(u) and (P(u) - P(v)) / (u - v) for a polynomial P."""
    value, difference = ops.multiply_add(powers[-1], u, powers[-2]), literal(powers[-1])
    for coefficient in reversed(powers[:-2]):
        value, difference = ops.multiply_add(value, u, coefficient), ops.multiply_add(difference, v, value)
    return value, difference


def _log_shift(a: Node, n: Node) -> Node:
    """The sum of log1p(n / (a + k)) for k = 0, 1, 2."""
    # Beyond these limits the product would overflow, and the sum is lost in the rounding of log_poch.
    a, n = ops.minimum(a, 1e100), ops.minimum(n, 1e30)
    later = n * (2.0 * a + 3.0 + n) / ((a + 1.0) * (a + 2.0))
    vast = n > 1e200 * a
    first = where(vast, n * 2.0**-600, n) / a
    return ops.log1p(ops.multiply_add(first, later, first + later)) + where(vast, 600 * math.log(2), 0.0)


def _log_poch_positive(a: Node, n: Node) -> Node:
    low = a + _SHIFT
    r_low, r_high = 1.0 / low, 1.0 / (low + n)
    value, difference = _divided_difference(r_high * r_high, r_low * r_low, coefficients.STIRLING)
    stirling = (n * r_low) * r_high * (value + r_low * (r_low + r_high) * difference)
    one = ops.equal(n, 1.0)  # made exact, so that a binomial coefficient of 1 has a logarithm of 0
    logarithm = ops.log(where(one, a, low + n))
    shifted = (low - 0.5) * ops.log1p(n * r_low) + n * (logarithm - 1.0) - stirling
    general = where(ops.equal(low + n, math.inf), math.inf, shifted - _log_shift(a, n))
    return where(one, logarithm, where(ops.equal(n, 0.0) & (a >= 0), 0.0, general))


def _digamma_step_positive(a: Node, n: Node) -> Node:
    """digamma(a + n) - digamma(a)."""
    low = a + _SHIFT
    r_low, r_high = 1.0 / low, 1.0 / (low + n)
    value, difference = _divided_difference(r_high * r_high, r_low * r_low, coefficients.STIRLING_SLOPE)
    series = 0.5 - (r_low + r_high) * (value + r_low * r_low * difference)
    total = ops.log1p(n * r_low) + (n * r_low) * r_high * series
    for k in reversed(range(_SHIFT)):
        total = total + n / (a + k + n) / (a + k)
    return where(ops.equal(n, 0.0) & (a >= 0), 0.0, total)


def _trigamma_step(_: Node, a: Node, n: Node) -> Node:
    return polygamma_op(1)(a + n) - polygamma_op(1)(a)


def _betaln_positive(a: Node, b: Node) -> Node:
    smaller, larger = ops.minimum(a, b), ops.maximum(a, b)
    return GAMMALN_POSITIVE(smaller) - LOG_POCH_POSITIVE(larger, smaller)


def _log_poch(a: Node, n: Node) -> Node:
    low = ops.minimum(a, a + n)
    upward = LOG_POCH_POSITIVE(low, abs(n))
    return where(low < 0, GAMMALN(a + n) - GAMMALN(a), where(n < 0, -upward, upward))


def _digamma_step(a: Node, n: Node) -> Node:
    low = ops.minimum(a, a + n)
    upward = _DIGAMMA_STEP_POSITIVE(low, abs(n))
    return where(low < 0, DIGAMMA(a + n) - DIGAMMA(a), where(n < 0, -upward, upward))


def _betaln(a: Node, b: Node) -> Node:
    smaller, larger = ops.minimum(a, b), ops.maximum(a, b)
    # The pole at a negative whole number cancels that of a + b if b is whole: |B(a, b)| = B(1 - a - b, b).
    pole = (smaller <= 0) & ops.equal(smaller, ops.rint(smaller))
    cancels = pole & (larger > 0) & (a + b <= 0) & ops.equal(larger, ops.rint(larger))
    smaller = where(cancels, 1.0 - (a + b), smaller)
    return where(pole & ~cancels, math.inf, GAMMALN(smaller) - _LOG_POCH(larger, smaller))


_DIGAMMA_STEP, _DIGAMMA_STEP_POSITIVE = (
    composite(name, interpreted(step), step, _trigamma_step, lambda _, a, n: polygamma_op(1)(a + n))
    for name, step in (("digamma_step", _digamma_step), ("digamma_step_positive", _digamma_step_positive))
)
_LOG_POCH = composite(
    "log_poch",
    interpreted(_log_poch),
    _log_poch,
    lambda _, a, n: _DIGAMMA_STEP(a, n),
    lambda _, a, n: DIGAMMA(a + n),
)
LOG_POCH_POSITIVE = composite(
    "log_poch_positive",
    interpreted(_log_poch_positive),
    _log_poch_positive,
    lambda _, a, n: _DIGAMMA_STEP_POSITIVE(a, n),
    lambda _, a, n: DIGAMMA_POSITIVE(a + n),
)
# SciPy's betaln cancels for large arguments whose ratio is below a million, so it is not the reference.
_BETALN = composite(
    "betaln",
    interpreted(_betaln),
    _betaln,
    lambda _, a, b: -_DIGAMMA_STEP(a, b),
    lambda _, a, b: -_DIGAMMA_STEP(b, a),
)
_BETALN_POSITIVE = composite(
    "betaln_positive",
    interpreted(_betaln_positive),
    _betaln_positive,
    lambda _, a, b: -_DIGAMMA_STEP_POSITIVE(a, b),
    lambda _, a, b: -_DIGAMMA_STEP_POSITIVE(b, a),
)
use_where_nonnegative(_DIGAMMA_STEP, _DIGAMMA_STEP_POSITIVE)
use_where_nonnegative(_LOG_POCH, LOG_POCH_POSITIVE)
use_where_nonnegative(_BETALN, _BETALN_POSITIVE)


def log_poch(a: Value, n: Value) -> Value:
    """`gammaln(a + n) - gammaln(a)`, the log of the rising factorial, accurate when `n` is far below `a`.

    Examples
    --------
    >>> print(f"{px.math.log_poch(1e20, 0.5):.6f}")
    23.025851
    """
    return apply(_LOG_POCH, a, n)


def betaln(a: Value, b: Value) -> Value:
    """The logarithm of the absolute value of the beta function, accurate for large arguments.

    Examples
    --------
    >>> print(f"{px.math.betaln(1e20, 2.0):.6f}")
    -92.103404
    """
    return apply(_BETALN, a, b)
