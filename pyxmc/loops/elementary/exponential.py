"""exp, expm1 and the hyperbolic functions, from x = k log(2) + r with a whole k and |r| <= log(2) / 2."""

import math

import numpy as np

from pyxmc.graph import FLOAT, Elementwise, Node, ops
from pyxmc.loops.elementary.arithmetic import (
    SQUARE_IS_NEGLIGIBLE,
    at_least,
    at_most,
    clamp,
    odd_extension,
    polynomial,
)
from pyxmc.loops.elementary.coefficients import EXP, EXPM1, LOG_TWO
from pyxmc.loops.elementary.pairs import Pair

# Far enough for every result to overflow or vanish, and near enough for k to stay below 2^11.
LIMIT = 1100.0


def exp(x: Node) -> Node:
    k, reduced = _reduce(clamp(x, -LIMIT, LIMIT))
    r = ops.multiply_add(k, -LOG_TWO[1], reduced.high)
    return TIMES_POWER_OF_TWO(1.0 + ops.multiply_add(r * r, polynomial(r, EXP), r), k)


def exp_of_pair(x: Pair) -> Node:
    """exp of a normalised pair. Only the last rounding is large, so a result that is a double is exact."""
    k, r = _reduce(clamp(x.high, -LIMIT, LIMIT))
    r = Pair(r.high, r.low + ops.select(abs(x.high) < LIMIT, x.low, 0.0))
    return TIMES_POWER_OF_TWO(Pair.of(1.0).plus_smaller(_expm1_reduced(r)).rounded(), k)


def expm1(x: Node) -> Node:
    half = _half_expm1(clamp(x, -40.0, 710.0)).rounded()
    return ops.select(abs(x) < SQUARE_IS_NEGLIGIBLE, x, half + half)


def sinh(x: Node) -> Node:
    return ops.copysign(_half_sum_of_exponentials(abs(x), -1.0), x)


def cosh(x: Node) -> Node:
    return _half_sum_of_exponentials(abs(x), 1.0)


def tanh(x: Node) -> Node:
    half = _half_expm1(2.0 * at_most(abs(x), 20.0)).normalised()
    return odd_extension(x, (half / (half + Pair.of(1.0))).rounded())


def _reduce(x: Node) -> tuple[Node, Pair]:
    k = ops.rint(x * math.log2(math.e))
    return k, Pair(ops.multiply_add(k, -LOG_TWO[0], x), k * -LOG_TWO[1])


def _expm1_reduced(reduced: Pair) -> Pair:
    r = reduced.rounded()
    return Pair(reduced.high, ops.multiply_add(r * r, polynomial(r, EXPM1), reduced.low))


def _half_expm1(x: Node) -> Pair:
    """Half, because k reaches 1024. The terms that cancel go into the high part, where they are exact."""
    k, r = _reduce(x)
    scale, series = ops.power_of_two(k - 1.0), _expm1_reduced(r)
    return Pair(ops.multiply_add(scale, series.high, scale - 0.5), scale * series.low)


def _half_sum_of_exponentials(x: Node, sign: float) -> Node:
    """(exp(x) + sign exp(-x)) / 2 for x >= 0, as 2^k (a cosh(r) + b sinh(r)), which needs no division."""
    k, reduced = _reduce(at_most(x, LIMIT))
    mirrored = sign * ops.power_of_two(at_least(ops.multiply_add(k, -2.0, -1.0), -100.0))
    a, b = 0.5 + mirrored, 0.5 - mirrored
    r = reduced.rounded()
    z = r * r
    cosh_tail = z * polynomial(z, EXPM1[0::2])
    sinh_tail = ops.multiply_add(r * z, polynomial(z, EXPM1[1::2]), reduced.low)
    tail = ops.multiply_add(a, cosh_tail, b * sinh_tail)
    return TIMES_POWER_OF_TWO(a + ops.multiply_add(b, reduced.high, tail), k)


def _times_power_of_two(x: Node, k: Node) -> Node:
    """In two steps, of which only the second can overflow or round to a subnormal number."""
    half = ops.rint(k * 0.5)
    return x * ops.power_of_two(half) * ops.power_of_two(k - half)


# An op of its own, since some processors have an instruction for it.
TIMES_POWER_OF_TWO = Elementwise(
    "times_power_of_two",
    lambda x, k: x * np.exp2(np.rint(k / 2)) * np.exp2(k - np.rint(k / 2)),
    (FLOAT, FLOAT),
    decompose=_times_power_of_two,
)
