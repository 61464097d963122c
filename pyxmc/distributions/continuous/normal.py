"""The normal distribution, its positive half and its exponential."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pyxmc import math
from pyxmc.distributions import constraints
from pyxmc.distributions.base import Distribution, WithTails
from pyxmc.distributions.formulas import variates
from pyxmc.distributions.formulas.logarithms import HALF_LOG_TWO_PI, LOG_2, SQRT_HALF
from pyxmc.distributions.formulas.parametrisations import sigma_or_precision
from pyxmc.graph import Shape
from pyxmc.graph.leaves import LITERAL
from pyxmc.kernels import normal_logpdf
from pyxmc.math.tensor import Tensor, Value, apply, to_node


def standard_logp(z: Value, sigma: Value) -> Value:
    """The normal log density `z` standard deviations from the mean."""
    return -0.5 * (z * z) - math.log(sigma) - HALF_LOG_TWO_PI


class Normal(Distribution):
    """The normal distribution.

    Parameters
    ----------
    mu
        The mean.
    sigma, tau
        The standard deviation, or else the precision. The default is 1.

    Examples
    --------
    >>> round(float(px.Normal.dist(0, 1).logp(1)), 4)
    -1.4189
    """

    arguments = {"mu": constraints.real, "sigma": constraints.positive, "tau": constraints.positive}
    support = constraints.real
    location_scale = ("mu", "sigma")
    mu: Value
    sigma: Value

    def _parameters(self, mu: Value = 0, sigma: Value = None, tau: Value = None) -> Mapping[str, Value]:
        return {"mu": mu, **sigma_or_precision(self, sigma, tau=tau)}

    def _logp(self, x: Tensor) -> Value:
        if x.size == 1 and math.size(self.mu) == 1 and to_node(self.sigma).op is LITERAL:
            return apply(normal_logpdf, x, self.mu, self.sigma)
        # Spelled out, so that the terms that do not vary by row can leave the loop.
        return standard_logp((x - self.mu) * (1 / self.sigma), self.sigma)

    def _logcdf(self, x: Tensor) -> Value:
        return math.log_ndtr((x - self.mu) / self.sigma)

    def _logccdf(self, x: Tensor) -> Value:
        return math.log_ndtr((self.mu - x) / self.sigma)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        draws = rng.standard_normal(size)  # `rng.normal` is slower with arrays
        draws *= self.sigma
        draws += self.mu
        return draws

    def _typical(self) -> Value:
        return self.mu


class HalfNormal(WithTails):
    """The absolute value of a normal variable with mean zero.

    Parameters
    ----------
    sigma, tau
        That normal's standard deviation, or else its precision. The default is 1.

    Examples
    --------
    >>> round(float(px.HalfNormal.dist(1).logp(1)), 4)
    -0.7258
    """

    arguments = {"sigma": constraints.positive, "tau": constraints.positive}
    support = constraints.nonnegative
    sigma: Value

    def _parameters(self, sigma: Value = None, tau: Value = None) -> Mapping[str, Value]:
        return sigma_or_precision(self, sigma, tau=tau)

    def _logp(self, x: Tensor) -> Value:
        return standard_logp(x * (1 / self.sigma), self.sigma) + LOG_2

    def _tails(self, x: Tensor) -> tuple[Value, Value]:
        z = x / self.sigma
        return math.log(math.erf(z * SQRT_HALF)), LOG_2 + math.log_ndtr(-z)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return np.abs(rng.normal(0, self.sigma, size))

    def _typical(self) -> Value:
        return self.sigma


class LogNormal(Distribution):
    """The exponential of a normal variable.

    Parameters
    ----------
    mu
        The mean of the logarithm.
    sigma, tau
        The standard deviation of the logarithm, or else its precision. The default is 1.

    Examples
    --------
    >>> round(float(px.LogNormal.dist(0, 1).logp(1)), 4)
    -0.9189
    """

    arguments = Normal.arguments
    support = constraints.positive
    location_scale = ("mu", "sigma")
    mu: Value
    sigma: Value

    def _parameters(self, mu: Value = 0, sigma: Value = None, tau: Value = None) -> Mapping[str, Value]:
        return {"mu": mu, **sigma_or_precision(self, sigma, tau=tau)}

    def _logp(self, x: Tensor) -> Value:
        return standard_logp((math.log(x) - self.mu) * (1 / self.sigma), self.sigma) - math.log(x)

    def _logcdf(self, x: Tensor) -> Value:
        return math.log_ndtr((math.log(x) - self.mu) / self.sigma)

    def _logccdf(self, x: Tensor) -> Value:
        return math.log_ndtr((self.mu - math.log(x)) / self.sigma)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return variates.positive_exp(rng.normal(self.mu, self.sigma, size))

    def _typical(self) -> Value:
        return math.exp(self.mu)
