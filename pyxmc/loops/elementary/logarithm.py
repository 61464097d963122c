"""log and log1p, from x = 2^k (1 + f) with 1 + f between sqrt(1/2) and sqrt(2)."""

import math
import sys

from pyxmc.graph import Node, ops
from pyxmc.loops.elementary.arithmetic import NEGLIGIBLE, polynomial
from pyxmc.loops.elementary.coefficients import LOG, LOG_TWO


def log(x: Node) -> Node:
    return _with_edges(x, 0.0, _log_reduced(*_reduce(x)))


def log1p(x: Node) -> Node:
    k = ops.exponent_field(ops.multiply_add(x, math.sqrt(2), math.sqrt(2)))
    # f = 2^-k x + (2^-k - 1) never rounds 1 + x. The factor of 4 keeps the power normal up to k = 1024.
    scale = ops.power_of_two(2.0 - k)
    f = ops.multiply_add(x * 0.25, scale, ops.multiply_add(scale, 0.25, -1.0))
    return _with_edges(x, -1.0, ops.select(abs(x) < NEGLIGIBLE, x, _log_reduced(k, f)))


def _reduce(x: Node) -> tuple[Node, Node]:
    """k and f, both exact, for a positive and finite x."""
    subnormal = x < sys.float_info.min
    normal = ops.select(subnormal, x * 2.0**54, x)
    mantissa = ops.mantissa_field(normal)
    upper = mantissa > math.sqrt(2)
    k = ops.exponent_field(normal) + ops.select(subnormal, -54.0, 0.0) + ops.to_float(upper)
    return k, ops.multiply_add(mantissa, ops.select(upper, 0.5, 1.0), -1.0)


def _log_reduced(k: Node, f: Node) -> Node:
    # log(1 + f) = 2 artanh(s), and 2 s = f - s f: so the rounding of s touches only a small term.
    s = f / (2.0 + f)
    z = s * s
    tail = ops.multiply_add(s, ops.multiply_add(z, polynomial(z, LOG), -f), k * LOG_TWO[1])
    return ops.multiply_add(k, LOG_TWO[0], f) + tail


def _with_edges(x: Node, pole: float, value: Node) -> Node:
    """`value` where x is finite and above the pole, and the logarithm's special values elsewhere."""
    outside = ops.select(ops.equal(x, pole), -math.inf, math.nan)
    return ops.select(x > pole, ops.select(x < math.inf, value, x), outside)
