"""Distributions on an interval: beta, uniform and von Mises."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pyxmc import math
from pyxmc.distributions import constraints
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.formulas import saddle_point, variates
from pyxmc.distributions.formulas.chance import Chance
from pyxmc.distributions.formulas.constants import always, moderate_shape, usually
from pyxmc.distributions.formulas.logarithms import HALF_LOG_TWO_PI, times
from pyxmc.distributions.formulas.parametrisations import one_form
from pyxmc.distributions.formulas.tails import log_share
from pyxmc.errors import ModelError
from pyxmc.graph import Shape
from pyxmc.math.tensor import Tensor, Value, as_tensor


class Beta(Distribution):
    """The beta distribution.

    Parameters
    ----------
    alpha, beta
        The two shapes.
    mu, sigma, nu
        Or else the mean, with the standard deviation or the concentration `alpha + beta`.

    Examples
    --------
    >>> round(float(px.Beta.dist(2, 1).logcdf(0.5)), 4)
    -1.3863
    """

    arguments = {
        "mu": constraints.open_unit_interval,
        **dict.fromkeys(["alpha", "beta", "sigma", "nu"], constraints.positive),
    }
    support = constraints.unit_interval
    alpha: Value
    beta: Value

    def _parameters(
        self, alpha: Value = None, beta: Value = None, mu: Value = None, sigma: Value = None, nu: Value = None
    ) -> Mapping[str, Value]:
        forms = ["alpha beta", "mu sigma", "mu nu"]
        given = one_form(self, forms, alpha=alpha, beta=beta, mu=mu, sigma=sigma, nu=nu)
        if mu is not None:
            mu = as_tensor(mu)
            if nu is None:
                nu = mu * (1 - mu) / math.square(as_tensor(sigma)) - 1
                if nu.node.constant and not always((nu > 0) | ~((mu > 0) & (mu < 1))):
                    raise ModelError("Beta needs sigma**2 < mu * (1 - mu). Give a smaller sigma.")
            given.update(alpha=mu * nu, beta=(1 - mu) * nu)
        return given

    @property
    def observable(self) -> constraints.Interval:
        return constraints.interval(0, 1, closed=(always(self.alpha == 1), always(self.beta == 1)))

    def _logp(self, x: Tensor) -> Value:
        alpha, beta, at = self.alpha, self.beta, Chance.of(x)
        powers = times(alpha - 1, at.log_p) + times(beta - 1, at.log_q)
        if moderate_shape(alpha) or moderate_shape(beta):
            return powers - math.betaln(alpha, beta)
        logs = at.log_p + at.log_q
        inside = saddle_point.log_binomial_interior(alpha, beta, at) - logs
        # At an end the density is finite only if that end's shape is 1.
        at_end = powers + math.log(alpha) + math.log(beta)
        return usually(logs > -np.inf, inside + saddle_point.log_beta_factor(alpha, beta), at_end)

    def _logcdf(self, x: Tensor) -> Value:
        return math.log_betainc(self.alpha, self.beta, x)

    def _logccdf(self, x: Tensor) -> Value:
        return math.log_betaincc(self.alpha, self.beta, x)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        draws = math.expit(variates.beta_log_odds(rng, self.alpha, self.beta, size))
        return np.clip(draws, variates.TINY, np.nextafter(1, 0))

    def _typical(self) -> Value:
        return self.alpha / (self.alpha + self.beta)


class Uniform(Distribution):
    """The uniform distribution on an interval.

    Parameters
    ----------
    lower, upper
        The ends, which may depend on other variables.

    Examples
    --------
    >>> round(float(px.Uniform.dist(0, 2).logp(1)), 4)
    -0.6931
    """

    arguments = {"lower": constraints.real, "upper": constraints.real}
    lower: Value
    upper: Value

    def _parameters(self, lower: Value = 0, upper: Value = 1) -> Mapping[str, Value]:
        return {"lower": lower, "upper": upper}

    @property
    def support(self) -> constraints.Interval:
        return constraints.interval(self.lower, self.upper, closed=True)

    def _conditions(self) -> Mapping[str, Value]:
        return {"lower < upper": self.lower < self.upper}

    def _logp(self, x: Tensor) -> Value:
        return -math.log(self.upper - self.lower)

    def _logcdf(self, x: Tensor) -> Value:
        return log_share(x - self.lower, self.upper - x)

    def _logccdf(self, x: Tensor) -> Value:
        return log_share(self.upper - x, x - self.lower)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return np.clip(rng.uniform(self.lower, self.upper, size), self.lower, self.upper)

    def _typical(self) -> Value:
        return 0.5 * (self.lower + self.upper)


class VonMises(Distribution):
    """The von Mises distribution of an angle from -pi to pi. It has no CDF here.

    Parameters
    ----------
    mu
        The mean direction, which may be any real number.
    kappa
        The concentration. Zero gives the uniform distribution.

    Examples
    --------
    >>> round(float(px.VonMises.dist(0, 0).logp(1)), 4)
    -1.8379
    """

    arguments = {"mu": constraints.real, "kappa": constraints.nonnegative}
    support = constraints.circular
    mu: Value
    kappa: Value

    def _parameters(self, mu: Value = 0, kappa: Value = 1) -> Mapping[str, Value]:
        return {"mu": mu, "kappa": kappa}

    def _logp(self, x: Tensor) -> Value:
        kernel = -2 * self.kappa * math.square(math.sin(0.5 * (x - self.mu)))  # cos - 1 would cancel
        scaled_bessel = math.i0e(self.kappa + variates.TINY)  # to the right of its corner at zero
        return kernel - math.log(scaled_bessel) - 2 * HALF_LOG_TWO_PI

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return _wrapped(self.mu + rng.vonmises(0, self.kappa, size))

    def _typical(self) -> Value:
        return _wrapped(self.mu)


def _wrapped(angle: Value) -> Value:
    return math.arctan2(math.sin(angle), math.cos(angle))
