"""Distributions on the real line with exponential tails: Laplace, logistic and Gumbel."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pyxmc import math
from pyxmc.distributions import constraints
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.formulas.logarithms import LOG_2
from pyxmc.distributions.formulas.tails import logcdf_from_log_hazard, symmetric_logcdf
from pyxmc.graph import Shape
from pyxmc.math.tensor import Tensor, Value


def _laplace_log_tail(distance: Value) -> Value:
    return -distance - LOG_2


class Laplace(Distribution):
    """The Laplace, or double exponential, distribution.

    Parameters
    ----------
    mu
        The location.
    b
        The scale.

    Examples
    --------
    >>> round(float(px.Laplace.dist(0, 1).logp(1)), 4)
    -1.6931
    """

    arguments = {"mu": constraints.real, "b": constraints.positive}
    support = constraints.real
    location_scale = ("mu", "b")
    mu: Value
    b: Value

    def _logp(self, x: Tensor) -> Value:
        return -abs(x - self.mu) * (1 / self.b) - math.log(self.b) - LOG_2

    def _logcdf(self, x: Tensor) -> Value:
        return symmetric_logcdf((x - self.mu) / self.b, _laplace_log_tail)

    def _logccdf(self, x: Tensor) -> Value:
        return symmetric_logcdf((self.mu - x) / self.b, _laplace_log_tail)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return rng.laplace(self.mu, self.b, size)

    def _typical(self) -> Value:
        return self.mu


class Logistic(Distribution):
    """The logistic distribution.

    Parameters
    ----------
    mu
        The location.
    s
        The scale.

    Examples
    --------
    >>> round(float(px.Logistic.dist().logp(0)), 4)
    -1.3863
    """

    arguments = {"mu": constraints.real, "s": constraints.positive}
    support = constraints.real
    location_scale = ("mu", "s")
    mu: Value
    s: Value

    def _parameters(self, mu: Value = 0, s: Value = 1) -> Mapping[str, Value]:
        return {"mu": mu, "s": s}

    def _logp(self, x: Tensor) -> Value:
        z = (x - self.mu) * (1 / self.s)
        return z - 2 * math.softplus(z) - math.log(self.s)

    def _logcdf(self, x: Tensor) -> Value:
        return math.log_expit((x - self.mu) / self.s)

    def _logccdf(self, x: Tensor) -> Value:
        return math.log_expit((self.mu - x) / self.s)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return rng.logistic(self.mu, self.s, size)

    def _typical(self) -> Value:
        return self.mu


class Gumbel(Distribution):
    """The Gumbel distribution of maxima, whose long tail is on the right.

    Parameters
    ----------
    mu
        The location, which is the mode.
    beta
        The scale.

    Examples
    --------
    >>> round(float(px.Gumbel.dist(0, 1).logccdf(800)), 4)
    -800.0
    """

    arguments = {"mu": constraints.real, "beta": constraints.positive}
    support = constraints.real
    location_scale = ("mu", "beta")
    mu: Value
    beta: Value

    def _logp(self, x: Tensor) -> Value:
        below = (self.mu - x) * (1 / self.beta)
        return below - math.exp(below) - math.log(self.beta)

    def _logcdf(self, x: Tensor) -> Value:
        return -math.exp((self.mu - x) / self.beta)

    def _logccdf(self, x: Tensor) -> Value:
        return logcdf_from_log_hazard((self.mu - x) / self.beta)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return rng.gumbel(self.mu, self.beta, size)

    def _typical(self) -> Value:
        return self.mu
