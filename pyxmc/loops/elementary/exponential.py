"""exp and expm1, from x = k log(2) + r with a whole k and |r| <= log(2) / 2."""

import math

from pyxmc.graph import Node, ops
from pyxmc.loops.elementary.arithmetic import NEGLIGIBLE, clamp, polynomial
from pyxmc.loops.elementary.coefficients import EXP, EXPM1, LOG_TWO

# Far enough for every result to overflow or vanish, and near enough for k to stay below 2^11.
LIMIT = 1100.0


def exp(x: Node) -> Node:
    k, head = _reduce(clamp(x, -LIMIT, LIMIT))
    r = ops.multiply_add(k, -LOG_TWO[1], head)
    return _times_power_of_two(1.0 + ops.multiply_add(r * r, polynomial(r, EXP), r), k)


def expm1(x: Node) -> Node:
    k, head = _reduce(clamp(x, -40.0, 710.0))
    correction = k * -LOG_TWO[1]
    r = head + correction
    tail = ops.multiply_add(r * r, polynomial(r, EXPM1), correction)
    # Half the result, since k reaches 1024. The terms that cancel are added first, while they are exact.
    scale = ops.power_of_two(k - 1.0)
    half = ops.multiply_add(scale, tail, ops.multiply_add(scale, head, scale - 0.5))
    return ops.select(abs(x) < NEGLIGIBLE, x, half + half)


def _reduce(x: Node) -> tuple[Node, Node]:
    """k, and exactly x - k LOG_TWO[0]."""
    k = ops.rint(x * math.log2(math.e))
    return k, ops.multiply_add(k, -LOG_TWO[0], x)


def _times_power_of_two(x: Node, k: Node) -> Node:
    """In two steps, of which only the second can overflow or round to a subnormal number."""
    half = ops.rint(k * 0.5)
    return x * ops.power_of_two(half) * ops.power_of_two(k - half)
