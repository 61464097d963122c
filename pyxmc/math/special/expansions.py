"""The loops behind the incomplete gamma and beta functions.

Each runs only if it is `needed`, for a bounded number of steps, and gives NaN if it has not converged.

A series or a fraction ends early when a shape is a whole number, but its derivative in that shape does not.
So each term comes with a `size` that leaves out the vanishing factor, and the sizes decide when to stop.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from pyxmc.graph import Node, literal, ops, where, while_loop

_MOST_STEPS = 400
_TOLERANCE = 2e-17

# The double-exponential rule: nodes at u = k * spacing, which span s from 1e-20 to 14.
_SPACING = 3 / 32
_FIRST_NODE, _LAST_NODE = -40, 29


def _converge(
    needed: Node, step: Callable[..., tuple[Node, Sequence[Node]]], total: Node, *state: float
) -> Node:
    """Apply `step(n, total, *state) -> (whether to go on, new total and state)` for n = 1, 2, ..."""

    def advance(carry: Sequence[Node]) -> list[Node]:
        pending, values = step(*carry[1:])
        return [pending, carry[1] + 1.0, *values]

    start = [needed, literal(1.0), total, *map(literal, state)]
    pending, _, total, *_ = while_loop(lambda carry: carry[0] & (carry[1] <= _MOST_STEPS), advance, start)
    return total * where(pending, math.nan, 1.0)  # a product, so that the derivatives are NaN too


def log_power_series(needed: Node, a: Node, ratio: Callable[[Node], tuple[Node, Node]]) -> Node:
    """log(1 + a Σ t_n / (a + n)), where t_0 = 1 and `ratio(n)` gives n t_n / t_(n-1) and its size."""

    def step(n: Node, total: Node, term: Node, size: Node) -> tuple[Node, list[Node]]:
        factor, factor_size = ratio(n)
        reciprocal = 1.0 / n
        term, size = term * factor * reciprocal, ops.stop_gradient(size * factor_size * reciprocal)
        return size > _TOLERANCE, [total + term * (a / (a + n)), term, size]

    return ops.log1p(_converge(needed, step, literal(0.0), 1.0, 1.0))


def continued_fraction(needed: Node, first: Node, terms: Callable[[Node], tuple[Node, Node, Node]]) -> Node:
    """first + a_1 / (b_1 + a_2 / (b_2 + ...)) by Steed's method. `terms(n)` gives a_n, its size, and b_n."""

    def step(n: Node, total: Node, ratio: Node, weight: Node, size: Node) -> tuple[Node, list[Node]]:
        numerator, numerator_size, denominator = terms(n)
        ratio = 1.0 / (denominator + numerator * ratio)
        change, size = numerator * ratio * weight, numerator_size * abs(ratio) * size
        total = total + change
        state = [total, ratio, -(change * ratio), ops.stop_gradient(size * abs(ratio))]
        return size > _TOLERANCE * abs(total), state

    return _converge(needed, step, first, 0.0, 1.0, 1.0)


def half_bell_integral(needed: Node, width: Node, log_integrand: Callable[[Node], Node]) -> Node:
    """The integral over s > 0 of a function close to exp(-z s / width - (s / width)² / 2), for z up to 3.

    It is the trapezoidal rule in u, with s = width exp(u - exp(-u)).
    """
    width = ops.stop_gradient(width)  # the integral does not depend on it

    def step(n: Node, total: Node) -> tuple[Node, list[Node]]:
        u = (n + (_FIRST_NODE - 1)) * _SPACING
        decay = ops.exp(-u)
        s = width * ops.exp(u - decay)
        return n <= _LAST_NODE - _FIRST_NODE, [total + s * (1.0 + decay) * ops.exp(log_integrand(s))]

    return _SPACING * _converge(needed, step, literal(0.0))
