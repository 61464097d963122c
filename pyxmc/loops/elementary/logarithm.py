"""Logarithms and the inverse hyperbolic functions, from x = 2^k (1 + f) with sqrt(1/2) < 1 + f < sqrt(2).

Then log(1 + f) = 2 artanh(s), with s = f / (2 + f).
"""

import math
import sys

from pyxmc.graph import Node, ops
from pyxmc.loops.elementary.arithmetic import SQUARE_IS_NEGLIGIBLE, odd_extension, polynomial
from pyxmc.loops.elementary.coefficients import LOG, LOG_TWO, LONG_LOG, TWO_THIRDS
from pyxmc.loops.elementary.pairs import Pair, choose, ordered_sum

# Above this, x + sqrt(x^2 +- 1) rounds to 2 x.
ONE_IS_NEGLIGIBLE = 2.0**28


def log(x: Node) -> Node:
    return _with_edges(x, 0.0, _log_reduced(*_reduce(x)).rounded())


def log1p(x: Node) -> Node:
    k = ops.exponent_field((1.0 + x) * math.sqrt(2))
    # f = 2^-k x + (2^-k - 1) never rounds 1 + x. The factor of 4 keeps the power normal up to k = 1024.
    scale = ops.power_of_two(2.0 - k)
    f = ops.multiply_add(x * 0.25, scale, ops.multiply_add(scale, 0.25, -1.0))
    return _with_edges(x, -1.0, ops.select(abs(x) < SQUARE_IS_NEGLIGIBLE, x, _log_reduced(k, f).rounded()))


def long_log(x: Node) -> Pair:
    """log(x) to about 65 bits, for a positive and finite x."""
    k, f = _reduce(x)
    s = Pair.of(f) / ordered_sum(2.0, f)
    square = s * s
    z = square.rounded()
    series = Pair.of(*TWO_THIRDS).plus_smaller(Pair.of(z * polynomial(z, LONG_LOG)))
    fraction = s * Pair.of(2.0).plus_smaller(square * series)
    return Pair(k * LOG_TWO[0], k * LOG_TWO[1]).plus_smaller(fraction)


def arcsinh(x: Node) -> Node:
    size = Pair.of(abs(x))
    return odd_extension(x, _log_with_root(abs(x), size * size + Pair.of(1.0)))


def arccosh(x: Node) -> Node:
    return ops.select(x >= 1.0, _log_with_root(x, Pair.of(x - 1.0) * ordered_sum(x, 1.0)), math.nan)


def arctanh(x: Node) -> Node:
    size = abs(x)
    ratio = Pair.of(1.0) + Pair.of(size + size) / ordered_sum(1.0, -size)
    edge = ops.select(ops.equal(size, 1.0), math.inf, math.nan)
    return odd_extension(x, ops.select(size < 1.0, 0.5 * _log_of_pair(ratio), edge))


def _log_with_root(x: Node, radicand: Pair) -> Node:
    """log(x + sqrt(radicand)), where x >= 0 and the radicand, x^2 +- 1, may have overflowed."""
    large = x > ONE_IS_NEGLIGIBLE
    total = choose(large, Pair.of(x), Pair.of(x) + radicand.sqrt())
    return ops.select(x < math.inf, _log_of_pair(total, ops.to_float(large)), x)


def _log_of_pair(x: Pair, doublings: Node | float = 0.0) -> Node:
    """log(2^doublings x) for a finite x >= 1."""
    x = x.normalised()
    k, f = _reduce_normal(x.high)
    value = _log_reduced(k + doublings, f)
    return value.high + (value.low + x.low / x.high)


def _reduce(x: Node) -> tuple[Node, Node]:
    """k and f, both exact, for a positive and finite x. For any other x they are at least finite."""
    subnormal = x < sys.float_info.min
    k, f = _reduce_normal(ops.select(subnormal, x * 2.0**54, x))
    return k + ops.select(subnormal, -54.0, 0.0), f


def _reduce_normal(x: Node) -> tuple[Node, Node]:
    mantissa = ops.mantissa_field(x)
    upper = mantissa > math.sqrt(2)
    f = ops.multiply_add(mantissa, ops.select(upper, 0.5, 1.0), -1.0)
    return ops.exponent_field(x) + ops.to_float(upper), f


def _log_reduced(k: Node, f: Node) -> Pair:
    s = f / (2.0 + f)
    z = s * s
    # 2 s = f - s f, so the rounding of s touches only a small term.
    tail = ops.multiply_add(s, ops.multiply_add(z, polynomial(z, LOG), -f), k * LOG_TWO[1])
    return Pair(ops.multiply_add(k, LOG_TWO[0], f), tail)


def _with_edges(x: Node, pole: float, value: Node) -> Node:
    """`value` where x is finite and above the pole, and the logarithm's special values elsewhere."""
    outside = ops.select(ops.equal(x, pole), -math.inf, math.nan)
    return ops.select(x > pole, ops.select(x < math.inf, value, x), outside)
