"""The log probability of an interval, in either tail and however narrow."""

from __future__ import annotations

import functools

import numpy as np

from pyxmc import math
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.compound.mixture import Mixture
from pyxmc.distributions.continuous.normal import LogNormal, Normal
from pyxmc.distributions.discrete.binomial import BetaBinomial
from pyxmc.distributions.discrete.categorical import Categorical
from pyxmc.distributions.formulas.logarithms import log_ratio
from pyxmc.distributions.formulas.tails import log_normal_between, log_sum_between
from pyxmc.math.tensor import Tensor, Value

# Three-point Gauss-Legendre quadrature on [0, 1].
_NODES = (0.5 - 0.15**0.5, 0.5, 0.5 + 0.15**0.5)
_WEIGHTS = (5 / 18, 4 / 9, 5 / 18)
_NARROW = 1e-2  # as a share of the tail that holds the interval
_TAIL_ERROR = 1e-13  # a generous relative error for a log CDF
_USUAL_TAIL_ERROR = 1e-15


def log_mass(distribution: Distribution, above: Tensor | None, up_to: Tensor | None) -> Value:
    """The logarithm of P(above < X <= up_to). None is no bound."""
    if above is None:
        return 0.0 if up_to is None else distribution.logcdf(up_to)
    if up_to is None:
        return distribution.logccdf(above)
    return mass_between(distribution, above, up_to)


@functools.singledispatch
def mass_between(distribution: Distribution, above: Tensor, up_to: Tensor) -> Value:
    """`log_mass` with both bounds.

    Between two modes the CDF is flat and neither tail is small, so a distribution that may have several
    registers a sum over its parts.
    """
    outer, inner = _tails(distribution, above, up_to)
    gap = math.where(outer > -np.inf, math.minimum(inner - outer, 0.0), 0.0)
    difference = outer + math.log1mexp(gap)
    if not distribution.has_density:
        return difference
    if distribution.support.discrete:
        return math.where(up_to - above <= 3, _log_sum_of_three(distribution, above, up_to), difference)
    # In a narrow interval the two tails cancel. Quadrature is exact there if the density is smooth, and it is
    # trusted only where it agrees with the difference as far as the difference can tell.
    integral, error = _log_quadrature(distribution, above, up_to)
    agrees = abs(math.exp(integral - outer) + math.expm1(gap)) <= _TAIL_ERROR * (1 - outer)
    is_closer = error * -gap < _USUAL_TAIL_ERROR
    return math.where(agrees & is_closer & (gap > -_NARROW), integral, difference)


@mass_between.register
def _(distribution: Mixture, above: Tensor, up_to: Tensor) -> Value:
    return distribution.average(mass_between, above, up_to)


@mass_between.register
def _(distribution: Categorical | BetaBinomial, above: Tensor, up_to: Tensor) -> Value:
    return log_sum_between(distribution._log_masses, above, up_to)


@mass_between.register
def _(distribution: Normal, above: Tensor, up_to: Tensor) -> Value:
    return _normal_mass(distribution, above, up_to, up_to - above)


@mass_between.register
def _(distribution: LogNormal, above: Tensor, up_to: Tensor) -> Value:
    above, up_to = (math.where(bound > 0, bound, 0) for bound in (above, up_to))
    return _normal_mass(distribution, math.log(above), math.log(up_to), log_ratio(up_to, above))


def _normal_mass(normal: Normal | LogNormal, above: Value, up_to: Value, width: Value) -> Value:
    a, b = ((bound - normal.mu) / normal.sigma for bound in (above, up_to))
    return math.where(width > 0, log_normal_between(a, b, width / normal.sigma), -np.inf)


def _tails(distribution: Distribution, above: Tensor, up_to: Tensor) -> tuple[Value, Value]:
    """The logs of the smaller tail that holds the interval, and of that tail without the interval."""
    left, right = distribution.logcdf(up_to), distribution.logccdf(above)
    inner = math.where(left < right, distribution.logcdf(above), distribution.logccdf(up_to))
    return math.where(left < right, left, right), inner


def _log_sum_of_three(distribution: Distribution, above: Tensor, up_to: Tensor) -> Value:
    terms = [math.where(above + k <= up_to, distribution.logp(above + k), -np.inf) for k in (1, 2, 3)]
    return functools.reduce(math.logaddexp, terms)


def _log_quadrature(distribution: Distribution, above: Tensor, up_to: Tensor) -> tuple[Value, Value]:
    """The log integral, and roughly its relative error: the cube of the midpoint rule's."""
    width = up_to - above
    heights = [distribution.logp(above + node * width) for node in _NODES]
    shift = math.stop_gradient(heights[1])
    mean = sum(weight * math.exp(height - shift) for weight, height in zip(_WEIGHTS, heights, strict=True))
    return math.log(mean * width) + shift, abs(mean - 1) ** 3
