"""Counts with no upper bound: Poisson, negative binomial and geometric."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pyxmc import graph, math
from pyxmc.distributions import constraints
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.formulas import saddle_point, variates
from pyxmc.distributions.formulas.chance import Chance
from pyxmc.distributions.formulas.constants import moderate, tabulated
from pyxmc.distributions.formulas.logarithms import log_of, times
from pyxmc.distributions.formulas.parametrisations import one_form
from pyxmc.distributions.formulas.tails import VANISHING, beta_logcdf
from pyxmc.graph import Shape, ops
from pyxmc.math.tensor import Tensor, Value

_MEAN = {
    "mu": constraints.nonnegative,
    "log_mu": constraints.Interval(graph.literal(-np.inf), graph.literal(np.inf), (True, False)),
}
_POSSIBLE = constraints.interval(0, 1, closed=(False, True))


class _WithMean(Distribution):
    """Counts whose mean is given as it is or by its logarithm."""

    support = constraints.nonnegative_integer
    mu: Value
    log_mu: Value

    @property
    def _mean(self) -> Value:
        return self.mu if self.log_mu is None else math.exp(self.log_mu)


class Poisson(_WithMean):
    """The Poisson distribution.

    Parameters
    ----------
    mu, log_mu
        The mean, or else its logarithm.

    Examples
    --------
    >>> round(float(px.Poisson.dist(log_mu=0).logp(1)), 4)
    -1.0
    """

    arguments = _MEAN

    def _parameters(self, mu: Value = None, *, log_mu: Value = None) -> Mapping[str, Value]:
        return one_form(self, ["mu", "log_mu"], mu=mu, log_mu=log_mu)

    def _logp(self, x: Tensor) -> Value:
        mean = self._mean
        if moderate(x):
            return times(x, log_of(mean)) - mean - math.gammaln(x + 1)
        peak = math.where(x > 0, saddle_point.log_peak(x), 0)
        return peak - saddle_point.deviance(x, mean - x, log_of(mean))

    def _logcdf(self, x: Tensor) -> Value:
        mean = self._mean  # where it is subnormal, the slope of the general form overflows on the way
        return math.where(mean < 1e-300, math.where(x == 0, -mean, 0), math.log_gammaincc(x + 1, mean))

    def _logccdf(self, x: Tensor) -> Value:
        next_mass = (x + 1) * log_of(self._mean) - math.gammaln(x + 2)  # all of a vanishing tail
        return math.where(self._mean < VANISHING, next_mass, math.log_gammainc(x + 1, self._mean))

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return variates.as_counts(self, variates.poisson(rng, self._mean, size))

    def _typical(self) -> Value:
        return math.floor(self._mean)


class NegativeBinomial(_WithMean):
    """A Poisson count whose mean has a gamma distribution. The variance is `mu + mu**2 / alpha`.

    Parameters
    ----------
    mu, log_mu, p
        The mean, or its logarithm, or else the probability of success `alpha / (mu + alpha)`, in which view
        the value is the number of failures before `n` successes.
    alpha, n
        Two names for the shape, which need not be whole.

    Examples
    --------
    >>> round(float(px.NegativeBinomial.dist(mu=1, alpha=1e15).logp(1)), 4)
    -1.0
    """

    arguments = {**_MEAN, "p": _POSSIBLE, "alpha": constraints.positive, "n": constraints.positive}
    p: Value
    alpha: Value
    n: Value

    def _parameters(
        self, mu: Value = None, alpha: Value = None, p: Value = None, n: Value = None, *, log_mu: Value = None
    ) -> Mapping[str, Value]:
        centre = one_form(self, ["mu", "log_mu", "p"], mu=mu, log_mu=log_mu, p=p)
        return centre | one_form(self, ["alpha", "n"], alpha=alpha, n=n)

    @property
    def _successes(self) -> Value:
        return self.n if self.alpha is None else self.alpha

    @property
    def _chance(self) -> Chance:
        if self.p is not None:
            return Chance.of(self.p)
        mean, shape = self._mean, self._successes
        odds, log_odds = mean * (1 / shape), log_of(mean) - math.log(shape)
        log_p = -(math.softplus(log_odds) if mean.node.op is ops.exp else math.log1p(odds))
        return Chance(
            1 / (1 + odds), math.where(odds < np.inf, odds / (1 + odds), 1), log_p, log_odds + log_p
        )

    def _logp(self, x: Tensor) -> Value:
        shape, chance = self._successes, self._chance
        if moderate(x):
            powers = shape * chance.log_p + times(x, chance.log_q)
            return powers + tabulated(math.log_poch, shape, x) - math.gammaln(x + 1)
        return saddle_point.log_binomial(shape, x, chance) - math.log1p(x / shape)

    def _logcdf(self, x: Tensor) -> Value:
        return beta_logcdf(self._successes, x + 1, self._chance)

    def _logccdf(self, x: Tensor) -> Value:
        return beta_logcdf(x + 1, self._successes, self._chance.opposite)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        shape = self._successes
        if self.p is None:
            log_odds = (math.log(self.mu) if self.log_mu is None else self.log_mu) - np.log(shape)
        else:
            log_odds = -math.logit(self.p)
        rate = math.exp(variates.log_gamma(rng, shape, size) + log_odds)
        return variates.as_counts(self, variates.poisson(rng, rate, size))

    def _typical(self) -> Value:
        return math.floor(self._mean if self.p is None else self._successes * (1 - self.p) / self.p)


class Geometric(Distribution):
    """The number of trials up to and including the first success: 1, 2, ...

    Parameters
    ----------
    p
        The probability of success.

    Examples
    --------
    >>> round(float(px.Geometric.dist(0.5).logp(2)), 4)
    -1.3863
    """

    arguments = {"p": _POSSIBLE}
    support = constraints.positive_integer
    p: Value

    def _logp(self, x: Tensor) -> Value:
        return times(x - 1, math.log1p(-self.p)) + math.log(self.p)

    def _logcdf(self, x: Tensor) -> Value:
        return math.where(x == 1, math.log(self.p), math.log1mexp(self._logccdf(x)))  # has a slope at p = 1

    def _logccdf(self, x: Tensor) -> Value:
        return x * math.log1p(-self.p)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return variates.as_counts(self, 1 + np.floor(rng.standard_exponential(size) / -math.log1p(-self.p)))

    def _typical(self) -> Value:
        return math.rint(1 / self.p)
