"""The skew-normal distribution."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pyxmc import math
from pyxmc.distributions import constraints
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.continuous.normal import standard_logp
from pyxmc.distributions.formulas.logarithms import HALF_LOG_TWO_PI, LOG_2, SQRT_HALF
from pyxmc.distributions.formulas.parametrisations import sigma_or_precision
from pyxmc.distributions.formulas.tails import from_smaller, log_normal_tail_integral
from pyxmc.graph import Shape
from pyxmc.math.tensor import Tensor, Value


def _log_thin_tail(distance: Value, slant: Value) -> Value:
    """The log of twice the integral of phi(t) Phi(-slant t) beyond `distance`. Neither is negative.

    The usual form of the CDF, Phi minus twice Owen's T, is all rounding error in this tail.
    """
    stretch = math.hypot(1, slant)
    start = stretch * distance
    rate = (SQRT_HALF * slant / stretch)[..., None]
    integral = log_normal_tail_integral(start, lambda u: math.erfcx(rate * (start[..., None] + u)))
    return math.where(start * start < np.inf, integral - math.log(stretch) - HALF_LOG_TWO_PI, -np.inf)


def _standard_logcdf(z: Value, alpha: Value) -> Value:
    left, leans_right = z < 0, alpha >= 0
    distance = math.where(left, -z, z)
    thin = _log_thin_tail(distance, math.where(leans_right, alpha, -alpha))
    # The two tails beyond `distance` add up to those of a standard normal.
    both = LOG_2 + math.log_ndtr(-distance)
    in_thin_tail = left == leans_right
    # The thin one has at most half of that, though far out the rounding of the logarithms may say otherwise.
    share = math.where(thin - both < -0.5, thin - both, -LOG_2)
    outer = math.where(in_thin_tail, thin, both + math.log1mexp(share))
    inner = math.where(
        in_thin_tail | (outer < -LOG_2),
        math.log1mexp(outer),
        math.log(math.erf(distance * SQRT_HALF) + math.exp(thin)),
    )
    return math.where(left, from_smaller(outer, inner), inner)


class SkewNormal(Distribution):
    """The skew-normal distribution, with density `2 phi(z) Phi(alpha z) / sigma` at `z = (x - mu) / sigma`.

    Parameters
    ----------
    alpha
        The slant. Zero gives the normal distribution.
    mu
        The location.
    sigma, tau
        The scale, or else its inverse square. The default is 1.

    Examples
    --------
    >>> round(float(px.SkewNormal.dist(alpha=1).logcdf(0)), 4)
    -1.3863
    """

    arguments = {
        "alpha": constraints.real,
        "mu": constraints.real,
        "sigma": constraints.positive,
        "tau": constraints.positive,
    }
    support = constraints.real
    alpha: Value
    mu: Value
    sigma: Value

    def _parameters(
        self, alpha: Value = 1, mu: Value = 0, sigma: Value = None, tau: Value = None
    ) -> Mapping[str, Value]:
        return {"alpha": alpha, "mu": mu, **sigma_or_precision(self, sigma, tau=tau)}

    def _logp(self, x: Tensor) -> Value:
        z = (x - self.mu) * (1 / self.sigma)
        return standard_logp(z, self.sigma) + math.log_ndtr(self.alpha * z) + LOG_2

    def _logcdf(self, x: Tensor) -> Value:
        return _standard_logcdf((x - self.mu) / self.sigma, self.alpha)

    def _logccdf(self, x: Tensor) -> Value:
        return _standard_logcdf((self.mu - x) / self.sigma, -self.alpha)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        stretch = np.hypot(1, self.alpha)
        z = self.alpha / stretch * np.abs(rng.standard_normal(size)) + rng.standard_normal(size) / stretch
        return self.mu + self.sigma * z

    def _typical(self) -> Value:
        return self.mu + self.sigma * (2 / np.pi) ** 0.5 * self.alpha / math.hypot(1, self.alpha)
