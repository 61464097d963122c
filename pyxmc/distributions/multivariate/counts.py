"""Distributions of counts in categories, with a known total."""

from __future__ import annotations

import numpy as np

from pyxmc import math
from pyxmc.distributions import constraints
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.discrete.binomial import beta_binomial_logp
from pyxmc.distributions.formulas import variates
from pyxmc.distributions.formulas.constants import moderate
from pyxmc.distributions.formulas.logarithms import times
from pyxmc.distributions.formulas.saddle_point import deviance, log_peak
from pyxmc.distributions.multivariate.dirichlet import draw_dirichlet
from pyxmc.graph import Shape
from pyxmc.math.tensor import Tensor, Value


def _sums_after(x: Value) -> Value:
    """For each element of the last axis but the last, the sum of those after it."""
    return math.flip(math.cumsum(math.flip(x[..., 1:], -1), -1), -1)


class _Counts(Distribution):
    n: Value

    @property
    def support(self) -> constraints.Constraint:
        return constraints.counts(self.n)

    def _draw_given(self, rng: np.random.Generator, p: np.ndarray, size: Shape) -> np.ndarray:
        # NumPy's own finds each share by subtraction, and gives what rounding leaves to the last category.
        draws, left = np.empty((*size, p.shape[-1]), np.int64), self.n.astype(np.int64)
        for k, later in enumerate(np.moveaxis(_sums_after(p), -1, 0)):
            total = np.maximum(p[..., k] + later, variates.TINY)
            draws[..., k] = variates.binomial(rng, left, p[..., k] / total, later / total, size)
            left = left - draws[..., k]
        draws[..., -1] = left
        return draws


def _log_poisson_at_mean(count: Value) -> Value:
    return math.where(count > 0, log_peak(count), 0)


class Multinomial(_Counts):
    """The counts in each category of `n` independent trials.

    Parameters
    ----------
    n
        The number of trials.
    p
        The probabilities, along the last axis. They must sum to 1.

    Examples
    --------
    >>> round(float(px.Multinomial.dist(3, [0.5, 0.5, 0]).logp([2, 1, 0])), 4)
    -0.9808
    """

    arguments = {"n": constraints.nonnegative_integer, "p": constraints.simplex}
    p: Value

    def _logp(self, x: Tensor) -> Value:
        n = self.n
        if moderate(n):
            orderings = math.gammaln(n + 1) - math.sum(math.gammaln(x + 1), -1)
            return math.sum(times(x, math.log(self.p)), -1) + orderings
        # Independent Poisson counts given their sum, each written about its saddle point.
        mean = n[..., None] * self.p
        deviances = math.sum(math.where(x > 0, deviance(x, mean - x, math.log(mean)), mean), -1)
        # The total is n, so it adds nothing to the value; it makes the gradient that of the plain formula.
        total = math.sum(mean, -1)
        at_means = math.sum(_log_poisson_at_mean(x), -1) - _log_poisson_at_mean(n)
        return at_means - deviances + (total - math.stop_gradient(total))

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return self._draw_given(rng, self.p, size)


def _log_multisets(a: Value, count: Value) -> Value:
    """The logarithm of Γ(a + count) / (Γ(a) count!), with no cancellation when either is large."""
    return math.where(count > 0, -math.betaln(a, math.maximum(count, 1)) - math.log(count), 0)


class DirichletMultinomial(_Counts):
    """Multinomial counts whose probabilities have a Dirichlet distribution.

    Parameters
    ----------
    n
        The number of trials.
    a
        The concentrations, along the last axis.

    Examples
    --------
    >>> round(float(np.exp(px.DirichletMultinomial.dist(3, [1, 1]).logp([2, 1]))), 4)
    0.25
    """

    arguments = {"n": constraints.nonnegative_integer, "a": constraints.array(constraints.positive)}
    a: Value

    def _logp(self, x: Tensor) -> Value:
        if moderate(self.n):
            return math.sum(_log_multisets(self.a, x), -1) - _log_multisets(math.sum(self.a, -1), self.n)
        # Each count against those after it, since the terms above would cancel.
        first = x[..., :-1]
        return math.sum(
            beta_binomial_logp(first, first + _sums_after(x), self.a[..., :-1], _sums_after(self.a)), -1
        )

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return self._draw_given(rng, draw_dirichlet(rng, self.a, size + self.event_shape), size)
