"""The gamma distribution, its reciprocal, and the chi-squared distribution."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pyxmc import math
from pyxmc.distributions import constraints
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.formulas import saddle_point, variates
from pyxmc.distributions.formulas.constants import always, moderate_shape, usually
from pyxmc.distributions.formulas.logarithms import log_of, times
from pyxmc.distributions.formulas.parametrisations import one_form
from pyxmc.graph import Shape
from pyxmc.math.tensor import Tensor, Value, as_tensor


def _gamma_logp(alpha: Value, rate: Value, scaled: Value, log_x: Value, extra_power: int) -> Value:
    """The log of `rate**alpha x**(alpha + extra_power) exp(-scaled) / Gamma(alpha)`; `scaled` is `rate x`."""
    log_rate = log_of(rate)
    power = times(alpha + extra_power, log_x)
    if moderate_shape(alpha):
        return power - scaled + (alpha * log_rate - math.gammaln(alpha))
    deviance = saddle_point.deviance(alpha, scaled - alpha, log_rate + log_x)
    inside = extra_power * log_x - deviance + (saddle_point.log_peak(alpha) + math.log(alpha))
    return usually(log_x > -np.inf, inside, power + log_rate)  # at zero it is finite only if alpha is 1


class Gamma(Distribution):
    """The gamma distribution.

    Parameters
    ----------
    alpha, beta
        The shape and the rate.
    mu, sigma
        Or else the mean and the standard deviation.

    Examples
    --------
    >>> round(float(px.Gamma.dist(2, 1).logp(1)), 4)
    -1.0
    """

    arguments = dict.fromkeys(["alpha", "beta", "mu", "sigma"], constraints.positive)
    support = constraints.nonnegative
    alpha: Value
    beta: Value

    def _parameters(
        self, alpha: Value = None, beta: Value = None, mu: Value = None, sigma: Value = None
    ) -> Mapping[str, Value]:
        given = one_form(self, ["alpha beta", "mu sigma"], alpha=alpha, beta=beta, mu=mu, sigma=sigma)
        if mu is not None:
            mu, sigma = as_tensor(mu), as_tensor(sigma)
            given.update(alpha=math.square(mu / sigma), beta=mu / (sigma * sigma))
        return given

    @property
    def observable(self) -> constraints.Interval:
        return constraints.greater_than(0, closed=always(self.alpha == 1))

    def _logp(self, x: Tensor) -> Value:
        return _gamma_logp(self.alpha, self.beta, self.beta * x, math.log(x), -1)

    def _logcdf(self, x: Tensor) -> Value:
        return math.log_gammainc(self.alpha, self.beta * x)

    def _logccdf(self, x: Tensor) -> Value:
        return math.log_gammaincc(self.alpha, self.beta * x)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return variates.gamma(rng, self.alpha, self.beta, size)

    def _typical(self) -> Value:
        return self.alpha / self.beta


class ChiSquared(Gamma):
    """The chi-squared distribution, which is `Gamma(nu / 2, 1 / 2)`.

    Parameters
    ----------
    nu
        The degrees of freedom.

    Examples
    --------
    >>> round(float(px.ChiSquared.dist(2).logccdf(3)), 4)
    -1.5
    """

    arguments = dict.fromkeys(["nu", "alpha", "beta"], constraints.positive)

    def _parameters(self, nu: Value) -> Mapping[str, Value]:  # type: ignore[override]
        return {"nu": nu, "alpha": 0.5 * as_tensor(nu), "beta": 0.5}


class InverseGamma(Distribution):
    """The reciprocal of a gamma variable.

    Parameters
    ----------
    alpha, beta
        The shape and the scale. The default scale is 1.
    mu, sigma
        Or else the mean and the standard deviation.

    Examples
    --------
    >>> round(float(px.InverseGamma.dist(1, 2).logcdf(4)), 4)
    -0.5
    """

    arguments = Gamma.arguments
    support = constraints.positive
    alpha: Value
    beta: Value

    def _parameters(
        self, alpha: Value = None, beta: Value = None, mu: Value = None, sigma: Value = None
    ) -> Mapping[str, Value]:
        given = one_form(
            self, ["alpha", "alpha beta", "mu sigma"], alpha=alpha, beta=beta, mu=mu, sigma=sigma
        )
        if mu is not None:
            ratio = math.square(as_tensor(mu) / as_tensor(sigma))
            given.update(alpha=2 + ratio, beta=(1 + ratio) * mu)
        given.setdefault("beta", 1)
        return given

    def _logp(self, x: Tensor) -> Value:
        return _gamma_logp(self.alpha, self.beta, self.beta / x, -math.log(x), 1)

    def _logcdf(self, x: Tensor) -> Value:
        return math.log_gammaincc(self.alpha, self._scaled(x))

    def _logccdf(self, x: Tensor) -> Value:
        return math.log_gammainc(self.alpha, self._scaled(x))

    def _scaled(self, x: Tensor) -> Value:
        # The slope of beta / x underflows far out, where that of the log tail does not.
        return math.where(x < 1e100, self.beta / x, self.beta * math.exp(-math.log(x)))

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        reciprocals = variates.gamma(rng, self.alpha, self.beta, size)
        return np.where(reciprocals > variates.TINY, 1 / reciprocals, variates.HUGE)

    def _typical(self) -> Value:
        return self.beta / self.alpha
