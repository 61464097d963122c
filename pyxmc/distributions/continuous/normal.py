"""The normal distribution."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pyxmc import math
from pyxmc.distributions import constraints
from pyxmc.distributions.base import Distribution
from pyxmc.errors import ModelError
from pyxmc.graph import Shape
from pyxmc.math.tensor import Tensor, Value, as_tensor

_HALF_LOG_TWO_PI = 0.9189385332046727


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
    mu: Value
    sigma: Value

    def _parameters(self, mu: Value = 0, sigma: Value = None, tau: Value = None) -> Mapping[str, Value]:
        if tau is None:
            return {"mu": mu, "sigma": 1 if sigma is None else sigma}
        if sigma is not None:
            raise ModelError("Normal takes sigma or tau, not both.")
        return {"mu": mu, "tau": tau, "sigma": 1 / math.sqrt(as_tensor(tau))}

    def _logp(self, x: Tensor) -> Value:
        z = (x - self.mu) * (1 / self.sigma)
        return -0.5 * (z * z) - math.log(self.sigma) - _HALF_LOG_TWO_PI

    def _logcdf(self, x: Tensor) -> Value:
        return math.log_ndtr((x - self.mu) / self.sigma)

    def _logccdf(self, x: Tensor) -> Value:
        return math.log_ndtr((self.mu - x) / self.sigma)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return rng.normal(self.mu, self.sigma, size)

    def _typical(self) -> Value:
        return self.mu
