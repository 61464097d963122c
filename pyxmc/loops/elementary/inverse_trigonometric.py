"""arcsin, arccos, arctan and arctan2, each as the angle of a point in the upper half plane."""

import math

from pyxmc.graph import Node, literal, ops
from pyxmc.loops.elementary.arithmetic import CUBE_IS_NEGLIGIBLE, at_most, odd_extension, polynomial
from pyxmc.loops.elementary.coefficients import ARCTAN, QUARTER_PI
from pyxmc.loops.elementary.pairs import Pair, choose, ordered_sum

TAN_EIGHTH_PI = math.sqrt(2) - 1


def arcsin(x: Node) -> Node:
    return odd_extension(x, _angle(Pair.of(abs(x)), _other_leg(abs(x)), literal(False)))


def arccos(x: Node) -> Node:
    return _angle(_other_leg(abs(x)), Pair.of(abs(x)), x < 0.0)


def arctan(x: Node) -> Node:
    return odd_extension(x, _angle(Pair.of(at_most(abs(x), 2.0**60)), Pair.of(1.0), literal(False)))


def arctan2(y: Node, x: Node) -> Node:
    leftward = ops.copysign(1.0, x) < 0.0
    # Move a point at infinity, or the origin, to an ordinary point at the same angle.
    infinite = ~(ops.is_finite(x) & ops.is_finite(y))
    rise, run = (ops.select(infinite, ops.to_float(~ops.is_finite(side)), abs(side)) for side in (y, x))
    run = ops.select(ops.equal(y, 0.0), 1.0, run)
    size = rise + run
    scale = ops.select(size > 2.0**500, 2.0**-600, ops.select(size < 2.0**-500, 2.0**600, 1.0))
    angle = _angle(Pair.of(rise * scale), Pair.of(run * scale), leftward)
    # A tiny angle is the slope itself, parts of which may have underflowed above.
    angle = ops.select(angle < CUBE_IS_NEGLIGIBLE, rise / run, angle)
    return ops.select(ops.is_nan(x) | ops.is_nan(y), math.nan, ops.copysign(angle, y))


def _other_leg(x: Node) -> Pair:
    """sqrt(1 - x^2) for x >= 0. It is NaN above 1."""
    leg = (ordered_sum(1.0, -x) * ordered_sum(1.0, x)).sqrt()
    return Pair(ops.select(x <= 1.0, leg.high, math.nan), leg.low)


def _angle(rise: Pair, run: Pair, leftward: Node) -> Node:
    """The angle of (run, rise), or of (-run, rise) if `leftward`. Neither is negative, and not both are 0."""
    # Turn the point back by the nearest multiple of pi/4.
    flat, steep = rise.high < TAN_EIGHTH_PI * run.high, run.high < TAN_EIGHTH_PI * rise.high
    multiple = ops.select(flat, 0.0, ops.select(steep, 2.0, 1.0))
    turned_rise = choose(flat, rise, choose(steep, -run, rise - run))
    turned_run = choose(flat, run, choose(steep, rise, rise + run))
    slope = turned_rise / turned_run
    t = slope.rounded()
    z = t * t
    rest = Pair(slope.high, ops.multiply_add(t * z, polynomial(z, ARCTAN), slope.low))
    multiple, rest = ops.select(leftward, 4.0 - multiple, multiple), choose(leftward, -rest, rest)
    return Pair(multiple * QUARTER_PI[0], multiple * QUARTER_PI[1]).plus_smaller(rest).rounded()
