"""Student's t distribution, the Cauchy distribution, and their positive halves."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pyxmc import math
from pyxmc.distributions import constraints
from pyxmc.distributions.base import Distribution, WithTails
from pyxmc.distributions.formulas import variates
from pyxmc.distributions.formulas.chance import Chance
from pyxmc.distributions.formulas.logarithms import LOG_2, LOG_PI, log1p_square
from pyxmc.distributions.formulas.parametrisations import sigma_or_precision
from pyxmc.distributions.formulas.tails import beta_logcdf, symmetric_logcdf
from pyxmc.graph import Shape
from pyxmc.math.tensor import Tensor, Value

_FAR = 1e8  # beyond it arctan(1 / z) is 1 / z
_NUDGE = 1e-150


def _student_logp(offset: Value, nu: Value, sigma: Value) -> Value:
    normaliser = math.log_poch(0.5 * nu, 0.5) - 0.5 * (math.log(nu) + LOG_PI)
    kernel = log1p_square(offset * (1 / (sigma * math.sqrt(nu))))
    return -0.5 * (nu + 1) * kernel - math.log(sigma) + normaliser


def _share(distance: Value, nu: Value) -> Chance:
    """`t**2 / (nu + t**2)` at a distance t, which has the distribution Beta(1/2, nu/2)."""
    w = distance / math.sqrt(nu)
    rest, log_rest = 1 / (1 + w * w), -log1p_square(w)
    return Chance(math.where(w < 1, w * w * rest, 1 - rest), rest, 2 * math.log(w) + log_rest, log_rest)


def _student_logcdf(z: Value, nu: Value) -> Value:
    def log_tail(distance: Value) -> Value:
        # At exactly zero the chain rule through the square would lose the slope.
        return beta_logcdf(0.5 * nu, 0.5, _share(distance + _NUDGE, nu).opposite) - LOG_2

    return symmetric_logcdf(z, log_tail)


def _draw_distance(rng: np.random.Generator, nu: np.ndarray, sigma: np.ndarray, size: Shape) -> np.ndarray:
    log_odds = variates.beta_log_odds(rng, np.array(0.5), 0.5 * nu, size)
    return variates.positive_exp(0.5 * (log_odds + np.log(nu)) + np.log(sigma))


def _cauchy_log_tail(distance: Value) -> Value:
    return math.where(distance < _FAR, math.log(math.arctan2(1, distance)), -math.log(distance)) - LOG_PI


class StudentT(Distribution):
    """Student's t distribution.

    Parameters
    ----------
    nu
        The degrees of freedom.
    mu
        The location.
    sigma, lam
        The scale, or else its inverse square. The default is 1.

    Examples
    --------
    >>> round(float(px.StudentT.dist(1e16).logp(1)), 4)
    -1.4189
    """

    arguments = {
        "nu": constraints.positive,
        "mu": constraints.real,
        "sigma": constraints.positive,
        "lam": constraints.positive,
    }
    support = constraints.real
    location_scale = ("mu", "sigma")
    nu: Value
    mu: Value
    sigma: Value

    def _parameters(
        self, nu: Value, mu: Value = 0, sigma: Value = None, lam: Value = None
    ) -> Mapping[str, Value]:
        return {"nu": nu, "mu": mu, **sigma_or_precision(self, sigma, lam=lam)}

    def _logp(self, x: Tensor) -> Value:
        return _student_logp(x - self.mu, self.nu, self.sigma)

    def _logcdf(self, x: Tensor) -> Value:
        return _student_logcdf((x - self.mu) / self.sigma, self.nu)

    def _logccdf(self, x: Tensor) -> Value:
        return _student_logcdf((self.mu - x) / self.sigma, self.nu)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return self.mu + rng.choice([-1.0, 1.0], size) * _draw_distance(rng, self.nu, self.sigma, size)

    def _typical(self) -> Value:
        return self.mu


class HalfStudentT(Distribution):
    """The absolute value of a Student's t variable centred on zero.

    Parameters
    ----------
    nu
        The degrees of freedom.
    sigma, lam
        The scale, or else its inverse square. The default is 1.

    Examples
    --------
    >>> round(float(px.HalfStudentT.dist(1, 2).logcdf(2)), 4)
    -0.6931
    """

    arguments = {"nu": constraints.positive, "sigma": constraints.positive, "lam": constraints.positive}
    support = constraints.nonnegative
    nu: Value
    sigma: Value

    def _parameters(self, nu: Value, sigma: Value = None, lam: Value = None) -> Mapping[str, Value]:
        return {"nu": nu, **sigma_or_precision(self, sigma, lam=lam)}

    def _logp(self, x: Tensor) -> Value:
        return _student_logp(x, self.nu, self.sigma) + LOG_2

    def _logcdf(self, x: Tensor) -> Value:
        return beta_logcdf(0.5, 0.5 * self.nu, _share(x / self.sigma, self.nu))

    def _logccdf(self, x: Tensor) -> Value:
        return beta_logcdf(0.5 * self.nu, 0.5, _share(x / self.sigma, self.nu).opposite)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return _draw_distance(rng, self.nu, self.sigma, size)

    def _typical(self) -> Value:
        return self.sigma


class Cauchy(Distribution):
    """The Cauchy distribution.

    Parameters
    ----------
    alpha
        The location.
    beta
        The scale.

    Examples
    --------
    >>> round(float(px.Cauchy.dist(0, 1).logcdf(-1e16)), 4)
    -37.9861
    """

    arguments = {"alpha": constraints.real, "beta": constraints.positive}
    support = constraints.real
    location_scale = ("alpha", "beta")
    alpha: Value
    beta: Value

    def _logp(self, x: Tensor) -> Value:
        return -log1p_square((x - self.alpha) * (1 / self.beta)) - math.log(self.beta) - LOG_PI

    def _logcdf(self, x: Tensor) -> Value:
        return symmetric_logcdf((x - self.alpha) / self.beta, _cauchy_log_tail)

    def _logccdf(self, x: Tensor) -> Value:
        return symmetric_logcdf((self.alpha - x) / self.beta, _cauchy_log_tail)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return self.alpha + self.beta * rng.standard_cauchy(size)

    def _typical(self) -> Value:
        return self.alpha


class HalfCauchy(WithTails):
    """The absolute value of a Cauchy variable centred on zero.

    Parameters
    ----------
    beta
        The scale.

    Examples
    --------
    >>> round(float(px.HalfCauchy.dist(5).logcdf(5)), 4)
    -0.6931
    """

    arguments = {"beta": constraints.positive}
    support = constraints.nonnegative
    beta: Value

    def _logp(self, x: Tensor) -> Value:
        return -log1p_square(x * (1 / self.beta)) - math.log(self.beta) + (LOG_2 - LOG_PI)

    def _tails(self, x: Tensor) -> tuple[Value, Value]:
        z = x / self.beta
        return math.log(math.arctan(z)) + (LOG_2 - LOG_PI), _cauchy_log_tail(z) + LOG_2

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return self.beta * np.abs(rng.standard_cauchy(size))

    def _typical(self) -> Value:
        return self.beta
