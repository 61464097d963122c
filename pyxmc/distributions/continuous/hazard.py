"""Distributions whose cumulative hazard is elementary: exponential, Weibull and Pareto."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pyxmc import math
from pyxmc.distributions import constraints
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.formulas import variates
from pyxmc.distributions.formulas.constants import always
from pyxmc.distributions.formulas.logarithms import log_of, log_ratio, times
from pyxmc.distributions.formulas.parametrisations import one_form
from pyxmc.distributions.formulas.tails import logcdf_from_log_hazard
from pyxmc.graph import Shape
from pyxmc.math.tensor import Tensor, Value

_NARROW_SHAPE = 1e4  # beyond it, the rounding of log(beta) begins to show in the spread of draws


def _log_scaled(x: Tensor, scale: Tensor) -> Value:
    """`log(x / scale)`, with no logarithm in the loop over rows of data."""
    return log_ratio(x, scale) if scale.node.constant else math.log(x) - log_of(scale)


class Exponential(Distribution):
    """The exponential distribution.

    Parameters
    ----------
    lam, scale
        The rate, or else the mean. The default is 1.

    Examples
    --------
    >>> round(float(px.Exponential.dist(2).logccdf(3)), 4)
    -6.0
    """

    arguments = {"lam": constraints.positive, "scale": constraints.positive}
    support = constraints.nonnegative
    lam: Value
    scale: Value

    def _parameters(self, lam: Value = None, *, scale: Value = None) -> Mapping[str, Value]:
        return one_form(self, ["", "lam", "scale"], lam=lam, scale=scale) or {"lam": 1}

    @property
    def _rate(self) -> Value:
        return self.lam if self.scale is None else 1 / self.scale

    @property
    def _log_rate(self) -> Value:
        return log_of(self.lam) if self.scale is None else -log_of(self.scale)

    def _logp(self, x: Tensor) -> Value:
        return self._log_rate - self._rate * x

    def _logcdf(self, x: Tensor) -> Value:
        return logcdf_from_log_hazard(self._log_rate + math.log(x))

    def _logccdf(self, x: Tensor) -> Value:
        return -(self._rate * x)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return rng.standard_exponential(size) / self._rate

    def _typical(self) -> Value:
        return 1 / self._rate


class Weibull(Distribution):
    """The Weibull distribution, with survival function `exp(-(x / beta)**alpha)`.

    Parameters
    ----------
    alpha
        The shape.
    beta
        The scale.

    Examples
    --------
    >>> round(float(px.Weibull.dist(alpha=3, beta=1).logcdf(1e-10)), 4)
    -69.0776
    """

    arguments = {"alpha": constraints.positive, "beta": constraints.positive}
    support = constraints.nonnegative
    alpha: Value
    beta: Value

    @property
    def observable(self) -> constraints.Interval:
        return constraints.greater_than(0, closed=always(self.alpha == 1))

    def _logp(self, x: Tensor) -> Value:
        scaled = _log_scaled(x, self.beta)
        kernel = times(self.alpha - 1, scaled) - math.exp(self.alpha * scaled)
        return kernel + (math.log(self.alpha) - log_of(self.beta))

    def _logcdf(self, x: Tensor) -> Value:
        return logcdf_from_log_hazard(self.alpha * _log_scaled(x, self.beta))

    def _logccdf(self, x: Tensor) -> Value:
        return -math.exp(self.alpha * _log_scaled(x, self.beta))

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        log_ratios = variates.log_exponential(rng, size) / self.alpha
        draws = variates.positive_exp(np.log(self.beta) + log_ratios)
        if np.any(narrow := self.alpha > _NARROW_SHAPE):
            return np.where(narrow, self.beta * np.exp(np.where(narrow, log_ratios, 0)), draws)
        return draws

    def _typical(self) -> Value:
        return self.beta


class Pareto(Distribution):
    """The Pareto distribution, with survival function `(m / x)**alpha`.

    Parameters
    ----------
    alpha
        The shape.
    m
        The smallest value.

    Examples
    --------
    >>> round(float(px.Pareto.dist(1, 2).logccdf(4)), 4)
    -0.6931
    """

    arguments = {"alpha": constraints.positive, "m": constraints.positive}
    alpha: Value
    m: Value

    @property
    def support(self) -> constraints.Interval:
        return constraints.greater_than(self.m, closed=True)

    def _logp(self, x: Tensor) -> Value:
        return -self.alpha * log_ratio(x, self.m) - math.log(x) + math.log(self.alpha)

    def _logcdf(self, x: Tensor) -> Value:
        return math.log1mexp(self._logccdf(x))

    def _logccdf(self, x: Tensor) -> Value:
        return -self.alpha * log_ratio(x, self.m)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.minimum(self.m * np.exp(rng.standard_exponential(size) / self.alpha), variates.HUGE)

    def _typical(self) -> Value:
        return self.m * (1 + 1 / self.alpha)
