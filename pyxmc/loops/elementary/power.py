"""x^y as exp(y log|x|), with the special cases of C's `pow`."""

import math

from pyxmc.graph import Node, ops
from pyxmc.loops.elementary.arithmetic import clamp, remainder
from pyxmc.loops.elementary.exponential import exp_of_pair
from pyxmc.loops.elementary.logarithm import long_log
from pyxmc.loops.elementary.pairs import Pair

# Even the doubles next to 1 overflow or vanish at this power. It is even, as every larger double is.
LARGEST_EXPONENT = 2.0**64


def power(x: Node, y: Node) -> Node:
    size, y = abs(x), clamp(y, -LARGEST_EXPONENT, LARGEST_EXPONENT)
    ordinary = (size > 0.0) & (size < math.inf)
    product = (Pair.of(y) * long_log(size)).normalised()
    unbounded = y * ops.select(ops.equal(x, 0.0), -math.inf, size)
    value = exp_of_pair(Pair(ops.select(ordinary, product.high, unbounded), product.low))
    value = ops.select(ops.equal(remainder(abs(y), 2.0), 1.0), ops.copysign(value, x), value)
    value = ops.select(ordinary & (x < 0.0) & (ops.floor(y) < y), math.nan, value)
    return ops.select(ops.equal(x, 1.0) | ops.equal(y, 0.0), 1.0, value)
