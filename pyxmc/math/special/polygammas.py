"""The derivatives of the digamma function, and the trigonometry of the reflection formulas."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from pyxmc.autodiff import composite
from pyxmc.errors import ModelError
from pyxmc.graph import Elementwise, Node, literal, ops, where
from pyxmc.math.special import coefficients
from pyxmc.math.special.definitions import from_scipy, mended, polynomial

_HIGHEST_ORDER = 100
_SHIFT = 10  # with ten Bernoulli numbers, the truncation error is below 1e-17 at every order
_BERNOULLI = (
    1 / 6,
    -1 / 30,
    1 / 42,
    -1 / 30,
    5 / 66,
    -691 / 2730,
    7 / 6,
    -3617 / 510,
    43867 / 798,
    -174611 / 330,
)


def _sine(f: Node) -> Node:
    return f * polynomial(f * f, coefficients.SINE)


def sine_pi(x: Node) -> Node:
    """sin(π x) / π, with exact zeros."""
    nearest = ops.rint(x)
    sine = _sine(x - nearest)
    return where(ops.equal(nearest, 2.0 * ops.floor(0.5 * nearest)), sine, -sine)


def cotangent_pi(x: Node) -> Node:
    """cot(π x), with exact zeros."""
    fraction = x - ops.rint(x)
    return _sine(0.5 - abs(fraction)) / _sine(fraction)


def _whole_power(x: Node, n: int) -> Node:
    if n == 1:
        return x
    even = ops.square(_whole_power(x, n // 2))
    return even * x if n % 2 else even


def _magnitude(n: int, x: Node) -> Node:
    """n! times the sum over k of (x + k)^-(n + 1), by the Euler-Maclaurin formula."""
    r = 1.0 / (x + _SHIFT)
    terms = [b * math.comb(n + 2 * k - 1, 2 * k) / n for k, b in enumerate(_BERNOULLI, 1)]
    total = _whole_power(r, n) * (polynomial(r * r, [1 / n, *terms]) + 0.5 * r)
    for k in reversed(range(_SHIFT)):
        total = total + _whole_power(1.0 / (x + k), n + 1)
    return float(math.factorial(n)) * total


def _cotangent_derivative(n: int, cotangent: Node) -> Node:
    """The n-th derivative of cot, which is a polynomial in cot because cot' = -(1 + cot²)."""
    powers = [0, 1]
    for _ in range(n):
        slope = [k * c for k, c in enumerate(powers)][1:]
        powers = [-(a + b) for a, b in zip([*slope, 0, 0], [0, 0, *slope], strict=True)]
    odd = (n + 1) % 2
    even_part = polynomial(cotangent * cotangent, [float(c) for c in powers[odd::2]])
    return even_part * (cotangent if odd else literal(1.0))


@functools.cache
def polygamma_op(n: int) -> Elementwise:
    """The n-th derivative of digamma, for n of at least 1."""
    sign = 1.0 if n % 2 else -1.0

    def decompose(x: Node) -> Node:
        magnitude = _magnitude(n, where(x < 0, 1.0 - x, abs(x)))
        reflected = -magnitude - math.pi ** (n + 1) * _cotangent_derivative(n, cotangent_pi(x))
        return where(x < 0, where(ops.equal(x, ops.rint(x)), sign * math.inf, reflected), sign * magnitude)

    # SciPy would take a step for each unit that x is below zero.
    reference = mended(lambda x: from_scipy("polygamma")(n, abs(x)), lambda _, x: x < 0, decompose)
    return composite(f"polygamma_{n}", reference, decompose, lambda _, x: polygamma_op(n + 1)(x))


def checked_order(n: Any) -> int:
    if np.ndim(n) != 0 or n not in range(_HIGHEST_ORDER + 1):
        raise ModelError(
            f"The order n of polygamma must be one plain whole number from 0 to {_HIGHEST_ORDER}, not {n!r}. "
            "For several orders, call it once for each."
        )
    return int(n)
