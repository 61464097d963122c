"""The Wald, or inverse Gaussian, distribution."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pyxmc import math
from pyxmc.distributions import constraints
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.formulas.logarithms import HALF_LOG_TWO_PI, LOG_2, SQRT_HALF
from pyxmc.distributions.formulas.parametrisations import one_form
from pyxmc.distributions.formulas.tails import log_normal_tail_integral
from pyxmc.graph import Shape
from pyxmc.math.tensor import Tensor, Value, as_tensor


class Wald(Distribution):
    """The inverse Gaussian distribution: the time that a Brownian motion with drift takes to reach a level.

    Parameters
    ----------
    mu, lam, phi
        The mean, the shape, and their ratio `lam / mu`. Give two, or `mu` alone for a shape of 1.
    alpha
        A shift, added to the value.

    Examples
    --------
    >>> round(float(px.Wald.dist(1, 1).logp(1)), 4)
    -0.9189
    """

    arguments = {
        **dict.fromkeys(["mu", "lam", "phi"], constraints.positive),
        "alpha": constraints.nonnegative,
    }
    mu: Value
    lam: Value
    alpha: Value

    def _parameters(
        self, mu: Value = None, lam: Value = None, phi: Value = None, alpha: Value = 0
    ) -> Mapping[str, Value]:
        given = one_form(self, ["mu", "mu lam", "mu phi", "lam phi"], mu=mu, lam=lam, phi=phi)
        if mu is None:
            given["mu"] = as_tensor(lam) / phi
        elif lam is None:
            given["lam"] = 1 if phi is None else as_tensor(mu) * phi
        return {**given, "alpha": alpha}

    @property
    def support(self) -> constraints.Interval:
        return constraints.greater_than(self.alpha)

    def _logp(self, x: Tensor) -> Value:
        time = x - self.alpha
        excess = (time - self.mu) * (1 / self.mu)
        kernel = -0.5 * self.lam * (excess * (excess * (1 / time)))
        return kernel - 1.5 * math.log(time) + (0.5 * math.log(self.lam) - HALF_LOG_TWO_PI)

    def _tails(self, x: Tensor) -> tuple[Value, Value, Value]:
        """Whether the lower tail is the smaller, then each log tail, which is right when it is."""
        # The CDF is Phi(a) + exp(2 lam / mu) Phi(-b), and b**2 - a**2 = 4 lam / mu.
        time = x - self.alpha
        root = math.sqrt(self.lam) / math.sqrt(time)
        a, b = root * ((time - self.mu) / self.mu), root * ((time + self.mu) / self.mu)
        front, reflected = -0.5 * (a * a) - LOG_2, math.erfcx(b * SQRT_HALF)
        lower = front + math.log(math.erfcx(-a * SQRT_HALF) + reflected)
        difference = front + math.log(math.erfcx(a * SQRT_HALF) - reflected)
        # Where b is close to a that difference cancels, and this integral, which equals it, does not.
        integral = log_normal_tail_integral(a, lambda u: -math.expm1(-2 * root[..., None] * u))
        upper = math.where(8 * root < math.maximum(a, 1), integral - HALF_LOG_TWO_PI, difference)
        return (a < 0) & (lower < -LOG_2), lower, upper

    def _logcdf(self, x: Tensor) -> Value:
        lower_is_smaller, lower, upper = self._tails(x)
        return math.where(lower_is_smaller, lower, math.log1mexp(upper))

    def _logccdf(self, x: Tensor) -> Value:
        lower_is_smaller, lower, upper = self._tails(x)
        return math.where(lower_is_smaller, math.log1mexp(lower), upper)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        # lam (t - mu)**2 / (mu**2 t) is chi-squared. Its two roots are mu / ratio and mu * ratio.
        half = rng.standard_normal(size) ** 2 * self.mu / (2 * self.lam)
        ratio = 1 + half + np.sqrt(half) * np.sqrt(half + 2)
        time = self.mu * np.where(rng.random(size) * (1 + ratio) < 1, ratio, 1 / ratio)
        return np.maximum(self.alpha + time, np.nextafter(self.alpha, np.inf))

    def _typical(self) -> Value:
        return self.alpha + self.mu
