"""sin, cos and tan, from the sine and cosine of the reduced angle."""

from pyxmc.graph import Node, ops
from pyxmc.loops.elementary.arithmetic import CUBE_IS_NEGLIGIBLE, polynomial, remainder
from pyxmc.loops.elementary.coefficients import COS, SIN
from pyxmc.loops.elementary.pairs import Pair, choose, ordered_sum
from pyxmc.loops.elementary.quarter_turns import reduce_angle


def sin(x: Node) -> Node:
    return ops.select(abs(x) < CUBE_IS_NEGLIGIBLE, x, _turned_sine(*reduce_angle(x)))


def cos(x: Node) -> Node:
    k, r = reduce_angle(x)
    return _turned_sine(k + 1.0, r)


def tan(x: Node) -> Node:
    k, r = reduce_angle(x)
    sine, cosine, odd = _sine(r).normalised(), _cosine(r).normalised(), remainder(k, 2.0) > 0.0
    ratio = choose(odd, -cosine, sine) / choose(odd, sine, cosine)
    return ops.select(abs(x) < CUBE_IS_NEGLIGIBLE, x, ratio.rounded())


def _turned_sine(k: Node, r: Pair) -> Node:
    """sin(k pi/2 + r)."""
    value = ops.select(remainder(k, 2.0) > 0.0, _cosine(r).rounded(), _sine(r).rounded())
    return ops.select(remainder(k, 4.0) >= 2.0, -value, value)


def _sine(r: Pair) -> Pair:
    z = r.high * r.high
    return Pair(r.high, ops.multiply_add(r.high * z, polynomial(z, SIN), r.low * (1.0 - 0.5 * z)))


def _cosine(r: Pair) -> Pair:
    z = r.high * r.high
    leading = ordered_sum(1.0, -(0.5 * z))
    return Pair(leading.high, ops.multiply_add(z * z, polynomial(z, COS), leading.low - r.high * r.low))
