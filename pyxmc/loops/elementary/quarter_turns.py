"""Reducing an angle: x = k pi/2 + r, with a whole k and |r| <= pi/4.

A double can lie within 2^-61 of a multiple of pi/2, so r must be right to about 2^-120.
"""

import math
from collections.abc import Sequence

from pyxmc.graph import Node, literal, ops, while_loop
from pyxmc.loops.elementary.arithmetic import at_least, remainder
from pyxmc.loops.elementary.coefficients import HALF_PI, TWO_OVER_PI
from pyxmc.loops.elementary.pairs import Pair, exact_sum, ordered_sum

# Below this, k times each of the leading parts of HALF_PI is exact.
LARGE = 2.0**23
# A digit of 2/pi, half a word of TWO_OVER_PI, times half a mantissa is exact.
DIGIT_BITS = 26
# The digits after these add less than 2^-128 to x 2/pi.
DIGITS_NEEDED = 8.0


def reduce_angle(x: Node) -> tuple[Node, Pair]:
    """k, which is right modulo 4, and r, normalised. r is NaN unless x is finite."""
    k = ops.rint(x * (2 / math.pi))
    r = ordered_sum(ops.multiply_add(k, -HALF_PI[0], x), k * -HALF_PI[1])
    r = r.plus_smaller(Pair(k * -HALF_PI[2], k * -HALF_PI[3]))
    # The loop runs no step for an ordinary angle. x is carried so that no work on it is hoisted out.
    large, zero = (abs(x) >= LARGE) & ops.is_finite(x), literal(0.0)
    *_, k, high, low = while_loop(
        lambda carry: carry[0] > 0.0,
        _add_digit,
        [ops.select(large, DIGITS_NEEDED, 0.0), x, zero, zero, ops.select(large, 0.0, k), r.high, r.low],
    )
    return k, ordered_sum(high, low)


def _add_digit(carry: Sequence[Node]) -> list[Node]:
    """Add the share of one more digit to x 2/pi = k + fraction, as in Payne and Hanek's reduction."""
    steps_left, x, fraction_high, fraction_low, k, _, _ = carry
    exponent, mantissa = ops.exponent_field(x), ops.copysign(ops.mantissa_field(x), x)
    # x is a multiple of 2^(exponent - 52), so the earlier digits add only multiples of 4.
    first = at_least(ops.floor((exponent - 53.5) * (1 / DIGIT_BITS)), 0.0)
    position = first + (DIGITS_NEEDED - steps_left)
    digit = _digit(position) * ops.power_of_two(exponent - DIGIT_BITS * (position + 1.0))
    fraction, leading = Pair(fraction_high, fraction_low), ops.high_bits(mantissa)
    for term in (leading * digit, (mantissa - leading) * digit):
        fraction += Pair.of(term - ops.copysign(4.0 * ops.floor(0.25 * abs(term)), term))
        whole = ops.rint(fraction.high)
        # As leading bits cancel, the low part moves up, and makes room for later digits.
        k, fraction = k + whole, exact_sum(fraction.high - whole, fraction.low)
    r = fraction * Pair.of(HALF_PI[0], HALF_PI[1] + HALF_PI[2])
    return [steps_left - 1.0, x, fraction.high, fraction.low, k, r.high, r.low]


def _digit(position: Node) -> Node:
    """The digit of 2/pi at this position after the point, counted from 0."""
    word = literal(TWO_OVER_PI[0])
    for index, later in enumerate(TWO_OVER_PI[1:], 1):
        word = ops.select(position >= 2.0 * index, later, word)
    upper = ops.floor(word * 2.0**-DIGIT_BITS)
    return ops.select(remainder(position, 2.0) > 0.0, word - upper * 2.0**DIGIT_BITS, upper)
