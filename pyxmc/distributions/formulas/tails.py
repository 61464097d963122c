"""Log tail probabilities that neither round to zero nor underflow."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from pyxmc import graph, math
from pyxmc.distributions.formulas.chance import Chance
from pyxmc.distributions.formulas.logarithms import HALF_LOG_TWO_PI, LOG_2
from pyxmc.math.tensor import Tensor, Value, as_tensor

_LOG_NEGLIGIBLE = -38.0  # below the logarithm of the rounding error of 1
VANISHING = 1e-100  # its square, which derivatives hold, does not underflow
_NODES = 24
_NARROW = 0.02  # the first term that a series in so small a width leaves out is under 1e-14


def from_smaller(wanted: Value, other: Value) -> Value:
    """A log tail, given both tails by formulas that are accurate only while they are below a half."""
    return math.where(other < -LOG_2, math.log1mexp(other), wanted)


def log_share(part: Value, rest: Value) -> Value:
    """`log(part / (part + rest))`."""
    return math.where(part < rest, math.log(part) - math.log(part + rest), -math.log1p(rest / part))


def log_sum_between(log_masses: Tensor, above: Tensor, up_to: Tensor) -> Value:
    """The log probability of (above, up_to], from the masses of 0, 1, ... along the last axis."""
    values = Tensor(graph.arange(log_masses.shape[-1]))
    within = (above[..., None] < values) & (values <= up_to[..., None])
    return math.logsumexp(math.where(within, log_masses, -np.inf), axis=-1)


def tails_of_masses(log_masses: Tensor, x: Tensor) -> tuple[Value, Value]:
    """The log tails up to `x` and beyond it, of the same."""
    infinity = as_tensor(np.inf)
    return log_sum_between(log_masses, -infinity, x), log_sum_between(log_masses, x, infinity)


def symmetric_logcdf(z: Value, log_tail: Callable[[Value], Value]) -> Value:
    """The log CDF of a distribution that is symmetric about zero, from its log tail beyond a distance."""
    tail = log_tail(math.where(z < 0, -z, z))  # `abs` would have no slope at zero
    return math.where(z < 0, tail, math.log1mexp(tail))


def log_normal_between(below: Value, above: Value, width: Value) -> Value:
    """The log mass of a standard normal between two points, given their distance apart with all its digits."""
    # Mirrored into the left tail, where the two CDFs are small and their difference keeps its digits.
    mirrored = above > -below
    near, far = math.where(mirrored, -below, above), math.where(mirrored, -above, below)
    outer, most = math.log_ndtr(near), width * near
    gap = math.log_ndtr(far) - outer
    # Far out the gap is lost in the rounding of the logarithms, and there it is close to its bound.
    difference = outer + math.log1mexp(math.where((gap > most) | (outer == -np.inf), most, gap))
    # In a narrow interval the CDFs cancel all the same, so the density is expanded about its middle.
    middle = near - 0.5 * width
    m2, w2 = middle * middle, width * width
    series = 1 + w2 * ((m2 - 1) * (1 / 24) + w2 * (m2 * (m2 - 6) + 3) * (1 / 1920))
    narrow = math.log(width * series) - 0.5 * m2 - HALF_LOG_TWO_PI
    return math.where(w2 * (1 + m2) < _NARROW**2, narrow, difference)


def logcdf_from_log_hazard(log_hazard: Value) -> Value:
    """`log(1 - exp(-exp(log_hazard)))`."""
    return math.where(log_hazard < _LOG_NEGLIGIBLE, log_hazard, math.log1mexp(-math.exp(log_hazard)))


def beta_logcdf(a: Value, b: Value, at: Chance) -> Value:
    """`log_betainc(a, b, at.p)`, where `at.p` may have rounded to 1 or underflowed to 0."""
    direct = at.p <= at.q
    a, b = math.where(direct, a, b), math.where(direct, b, a)
    x, log_x = math.where(direct, at.p, at.q), math.where(direct, at.log_p, at.log_q)
    leading_term = a * log_x + math.log_poch(b, a) - math.log_poch(1, a)
    return math.where(
        (x < VANISHING) & (log_x > -np.inf),  # at a true zero only the full function has the slope
        math.where(direct, leading_term, math.log1mexp(leading_term)),
        math.where(direct, math.log_betainc(a, b, x), math.log_betaincc(a, b, x)),
    )


@functools.cache
def _legendre_rule() -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    return (nodes + 1) / 2, weights / 2


def log_normal_tail_integral(start: Value, factor: Callable[[Value], Value]) -> Value:
    """The log of the integral over u > 0 of `exp(-(start + u)**2 / 2) * factor(u)`, for a start above -1.

    `factor` must be positive and vary no faster than the Gaussian does. It is given the nodes of a
    Gauss-Legendre rule along a new last axis.
    """
    nodes, weights = _legendre_rule()
    drop = -2 * _LOG_NEGLIGIBLE
    # Where the Gaussian has become negligible, so the integral does not depend on it.
    reach = math.stop_gradient(drop / (math.hypot(start, drop**0.5) + start))
    u = reach[..., None] * nodes
    terms = weights * math.exp(-u * (start[..., None] + 0.5 * u)) * factor(u)
    return math.log(math.sum(terms, axis=-1)) + math.log(reach) - 0.5 * (start * start)
