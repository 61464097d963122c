"""Random walks and autoregressions with normal innovations. Time is the last axis."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from pyxmc import math
from pyxmc.distributions import constraints
from pyxmc.distributions.arguments import Component, whole_setting
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.compound.wrapper import Wrapper, require_distribution, require_scalar_density
from pyxmc.distributions.continuous.normal import Normal
from pyxmc.distributions.formulas.logarithms import HALF_LOG_TWO_PI
from pyxmc.distributions.formulas.parametrisations import sigma_or_precision
from pyxmc.errors import ModelError
from pyxmc.graph import Shape
from pyxmc.math.tensor import Tensor, Value, as_tensor


def _wide_normal() -> Distribution:
    return Normal.dist(0, 100)


class _Series(Wrapper):
    """`order` first values from `init_dist`, and then a normal innovation at each step."""

    support = constraints.array(constraints.real)
    order: int
    steps: int | None
    sigma: Value
    init_dist: Distribution

    def _event_shape(self) -> Shape | None:
        return None if self.steps is None else (self.order + whole_setting(self, "steps", self.steps, 0),)

    def _count_steps(self) -> int:
        if (steps := self.event_shape[0] - self.order) < 0:
            raise ModelError(
                f"{type(self).__name__} needs at least {self.order} values, but has {self.event_shape[0]}."
            )
        return steps

    def _innovations_logp(self, innovations: Value) -> Value:
        log_scale = self._count_steps() * (math.log(self.sigma) + HALF_LOG_TWO_PI)
        return -0.5 * math.sum(math.square(innovations * (1 / self.sigma)[..., None]), -1) - log_scale


class GaussianRandomWalk(_Series):
    """A first value followed by independent normal steps.

    Parameters
    ----------
    mu, sigma
        The mean and standard deviation of a step. They are the same at all times; their axes are of series.
    init_dist
        An unnamed distribution of the first value. The default is `Normal(0, 100)`.
    steps
        One less than the length, if `shape`, `dims` or `observed` does not give that.

    Examples
    --------
    >>> px.GaussianRandomWalk.dist(sigma=0.1, init_dist=px.Normal.dist(0, 1), steps=9).draw(seed=1).shape
    (10,)
    """

    arguments = {"mu": constraints.real, "sigma": constraints.positive, "init_dist": Component()}
    order = 1
    mu: Value

    def _parameters(
        self,
        mu: Value = 0.0,
        sigma: Value = 1.0,
        *,
        init_dist: Distribution | None = None,
        steps: int | None = None,
    ) -> Mapping[str, Any]:
        self.steps, init_dist = steps, _wide_normal() if init_dist is None else init_dist
        require_scalar_density(self, "init_dist", init_dist)
        return {"mu": mu, "sigma": sigma, "init_dist": init_dist}

    def _logp(self, x: Tensor) -> Value:
        innovations = x[..., 1:] - x[..., :-1] - self.mu[..., None]
        return self._innovations_logp(innovations) + self.init_dist.logp(x[..., 0])

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        first = self.init_dist.draw_batch(rng, size)[..., None]
        steps = rng.normal(self.mu[..., None], self.sigma[..., None], (*size, self._count_steps()))
        return np.concatenate([first, steps], axis=-1).cumsum(axis=-1)

    def _typical(self) -> Value:
        first = self.init_dist.typical()
        return None if first is None else first[..., None] + self.mu[..., None] * np.arange(*self.event_shape)


class AR(_Series):
    """An autoregression: `x[t] = rho[0] * x[t - 1] + rho[1] * x[t - 2] + ... + noise`.

    Parameters
    ----------
    rho
        The coefficients of the lags, along the last axis.
    sigma, tau
        The standard deviation of the noise, or else its precision. The default is 1.
    init_dist
        An unnamed distribution of the first values, of scalars or of one vector. The default is
        `Normal(0, 100)`.
    steps
        The length less the order, if `shape`, `dims` or `observed` does not give the length.
    constant
        Whether `rho` starts with an intercept.
    ar_order
        The number of lags, if `rho` is to be broadcast to it.

    Examples
    --------
    >>> series = px.AR.dist([0.5], sigma=1, init_dist=px.Normal.dist(0, 1))
    >>> round(float(series.logp([0, 1, 0.5])), 4)
    -3.2568
    """

    rho: Value

    def _parameters(
        self,
        rho: Value,
        sigma: Value = None,
        tau: Value = None,
        *,
        init_dist: Distribution | None = None,
        steps: int | None = None,
        constant: bool = False,
        ar_order: int | None = None,
    ) -> Mapping[str, Any]:
        rho = math.atleast_1d(as_tensor(rho))
        self.steps, self.constant = steps, bool(constant)
        lags = rho.shape[-1] - self.constant
        self.order = lags if ar_order is None else whole_setting(self, "ar_order", ar_order, 1)
        if self.order < 1 or rho.shape[-1] not in (1, self.order + self.constant):
            raise ModelError(
                f"AR's rho has shape {rho.shape}, which does not suit an order of {self.order} with "
                f"constant={self.constant}. It needs one coefficient for each lag, and at least one lag."
            )
        init_dist = self._checked_start(_wide_normal() if init_dist is None else init_dist)
        self.arguments = {
            "rho": constraints.array(constraints.real),
            "tau": constraints.positive,
            "sigma": constraints.positive,
            "init_dist": Component(1 - init_dist.event_rank),
        }
        rho = math.broadcast_to(rho, (*rho.shape[:-1], self.order + self.constant))
        return {"rho": rho, **sigma_or_precision(self, sigma, tau=tau), "init_dist": init_dist}

    def _checked_start(self, start: Distribution) -> Distribution:
        if require_distribution(self, "init_dist", start).event_rank == 0:
            require_scalar_density(self, "init_dist", start)
            suits = start.shape[-1:] in ((), (1,), (self.order,))
        else:
            suits = start.event_shape == (self.order,) and not start.support.discrete
        if not suits:
            raise ModelError(
                f"AR's init_dist must give its first {self.order} real values, but it is {start!r}."
            )
        return start

    def _mean(self, series: Value, start: int, stop: int) -> Value:
        """The means at some times, given the values before them."""
        mean = self.rho[..., :1] if self.constant else 0
        for lag in range(1, self.order + 1):
            position = lag - 1 + self.constant
            mean = mean + self.rho[..., position, None] * series[..., start - lag : stop - lag]
        return mean

    def _logp(self, x: Tensor) -> Value:
        mean = self._mean(x, self.order, self.order + self._count_steps())
        first = self.init_dist.logp(x[..., : self.order])
        first = first if self.init_dist.event_rank else math.sum(first, -1)
        return self._innovations_logp(x[..., self.order :] - mean) + first

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        first = self.init_dist.draw_batch(rng, size if self.init_dist.event_rank else (*size, self.order))
        noise = rng.normal(0, self.sigma[..., None], (*size, self._count_steps()))
        series = np.concatenate([first, noise], axis=-1)
        for time in range(self.order, series.shape[-1]):
            series[..., time : time + 1] += self._mean(series, time, time + 1)
        return series

    def _typical(self) -> Value:
        # Level, because an explosive start of rho would carry the expected path to infinity.
        first = self.init_dist.typical()
        return None if first is None else math.atleast_1d(first)[..., -1:]
