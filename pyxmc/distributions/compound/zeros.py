"""Distributions with a mass of their own at zero. In each, `psi` is the probability of the other part."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from pyxmc import math
from pyxmc.distributions import constraints
from pyxmc.distributions.arguments import Component
from pyxmc.distributions.compound.interval_mass import mass_between
from pyxmc.distributions.compound.truncated import Truncated
from pyxmc.distributions.compound.wrapper import Wrapper
from pyxmc.distributions.continuous.gamma import Gamma
from pyxmc.distributions.continuous.normal import LogNormal
from pyxmc.distributions.discrete.binomial import Binomial
from pyxmc.distributions.discrete.counts import NegativeBinomial, Poisson
from pyxmc.distributions.formulas.logarithms import LOG_2
from pyxmc.distributions.formulas.weights import absent_part, log_blend
from pyxmc.graph import Shape
from pyxmc.math.tensor import Tensor, Value, as_tensor


class _ExtraZeros(Wrapper):
    """Zero with probability `1 - psi`, and otherwise a draw from `base`."""

    arguments = {"psi": constraints.unit_interval, "base": Component()}
    psi: Value
    base: Any

    def _logcdf(self, x: Tensor) -> Value:
        below, above = log_blend(self.psi, self.base.logcdf(x), 0.0), self._logccdf(x)
        rest = math.log1mexp(above) - absent_part(self.psi, math.log(self.psi), self.base.logccdf(x))
        return math.where(above < -LOG_2, rest, below)

    def _logccdf(self, x: Tensor) -> Value:
        return math.log(self.psi) + self.base.logccdf(x)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return np.where(rng.random(size) < self.psi, self.base.draw_batch(rng, size), 0)


@mass_between.register
def _(distribution: _ExtraZeros, above: Tensor, up_to: Tensor) -> Value:
    extra = math.where((above < 0) & (up_to >= 0), 0.0, -np.inf)
    return log_blend(distribution.psi, mass_between(distribution.base, above, up_to), extra)


class _ZeroInflated(_ExtraZeros):
    @property
    def support(self) -> constraints.Constraint:
        return self.base.support

    def _logp(self, x: Tensor) -> Value:
        logp = self.base.logp(x)
        # With shared parameters the mass at zero is computed once, and otherwise it is already at hand.
        at_zero = logp if np.prod(self.base.batch_shape) >= x.size else self.base.logp(as_tensor(0))
        return math.where(x == 0, log_blend(self.psi, at_zero, 0.0), math.log(self.psi) + logp)


class _Hurdle(_ExtraZeros):
    support: Any = constraints.nonnegative
    has_atoms = True

    def _positive_logp(self, x: Tensor) -> Value:
        return self.base.logp(x)

    def _logp(self, x: Tensor) -> Value:
        return math.where(x == 0, math.log1p(-self.psi), math.log(self.psi) + self._positive_logp(x))


class ZeroInflatedPoisson(_ZeroInflated):
    """A `Poisson` count with probability `psi`, and otherwise zero.

    Examples
    --------
    >>> round(float(np.exp(px.ZeroInflatedPoisson.dist(0.5, mu=2).logp(0))), 4)
    0.5677
    """

    def _parameters(self, psi: Value, mu: Value = None, *, log_mu: Value = None) -> Mapping[str, Any]:
        return {"psi": psi, "base": Poisson.dist(mu, log_mu=log_mu)}


class ZeroInflatedBinomial(_ZeroInflated):
    """A `Binomial` count with probability `psi`, and otherwise zero.

    Examples
    --------
    >>> round(float(np.exp(px.ZeroInflatedBinomial.dist(0.5, n=2, p=0.5).logp(0))), 4)
    0.625
    """

    def _parameters(
        self, psi: Value, n: Value, p: Value = None, *, logit_p: Value = None
    ) -> Mapping[str, Any]:
        return {"psi": psi, "base": Binomial.dist(n, p, logit_p=logit_p)}


class ZeroInflatedNegativeBinomial(_ZeroInflated):
    """A `NegativeBinomial` count with probability `psi`, and otherwise zero.

    Examples
    --------
    >>> round(float(np.exp(px.ZeroInflatedNegativeBinomial.dist(0.5, mu=1, alpha=1).logp(0))), 4)
    0.75
    """

    def _parameters(
        self,
        psi: Value,
        mu: Value = None,
        alpha: Value = None,
        p: Value = None,
        n: Value = None,
        *,
        log_mu: Value = None,
    ) -> Mapping[str, Any]:
        return {"psi": psi, "base": NegativeBinomial.dist(mu, alpha, p, n, log_mu=log_mu)}


class HurdlePoisson(_Hurdle):
    """A positive `Poisson` count with probability `psi`, and otherwise zero.

    Examples
    --------
    >>> np.exp(px.HurdlePoisson.dist(0.8, mu=1).logp([0, 1])).round(4).tolist()
    [0.2, 0.4656]
    """

    support = constraints.nonnegative_integer
    has_atoms = False

    def _parameters(self, psi: Value, mu: Value = None, *, log_mu: Value = None) -> Mapping[str, Any]:
        return {"psi": psi, "base": Truncated.dist(Poisson.dist(mu, log_mu=log_mu), lower=1)}

    def _positive_logp(self, x: Tensor) -> Value:
        # The truncation's own normaliser is an incomplete gamma function, which is far slower.
        poisson = self.base.base
        at_zero = poisson.logp(as_tensor(0))
        # When the mean underflows, the mass above zero is the mass at one.
        above_zero = math.where(at_zero < -1e-20, math.log1mexp(at_zero), poisson.logp(as_tensor(1)))
        return poisson.logp(x) - math.where(above_zero > -np.inf, above_zero, np.inf)


class HurdleGamma(_Hurdle):
    """A `Gamma` value with probability `psi`, and otherwise zero. It cannot be a parameter.

    Examples
    --------
    >>> np.exp(px.HurdleGamma.dist(0.8, alpha=1, beta=1).logp([0, 1])).round(4).tolist()
    [0.2, 0.2943]
    """

    def _parameters(
        self, psi: Value, alpha: Value = None, beta: Value = None, mu: Value = None, sigma: Value = None
    ) -> Mapping[str, Any]:
        return {"psi": psi, "base": Gamma.dist(alpha, beta, mu, sigma)}


class HurdleLogNormal(_Hurdle):
    """A `LogNormal` value with probability `psi`, and otherwise zero. It cannot be a parameter.

    Examples
    --------
    >>> np.exp(px.HurdleLogNormal.dist(0.8, mu=0, sigma=1).logp([0, 1])).round(4).tolist()
    [0.2, 0.3192]
    """

    def _parameters(
        self, psi: Value, mu: Value = 0, sigma: Value = None, tau: Value = None
    ) -> Mapping[str, Any]:
        return {"psi": psi, "base": LogNormal.dist(mu, sigma, tau)}
