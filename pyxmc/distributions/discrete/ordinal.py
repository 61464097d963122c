"""Ordered categories: the number of cutpoints below a continuous latent value."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pyxmc import graph, math
from pyxmc.distributions import constraints
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.discrete.categorical import pick
from pyxmc.distributions.formulas.chance import LOGIT, PROBIT, Link
from pyxmc.distributions.formulas.tails import log_normal_between
from pyxmc.distributions.registration import Registry
from pyxmc.graph import Shape
from pyxmc.math.tensor import Tensor, Value


class _Ordinal(Distribution):
    """A subclass gives the link, the latent scale, and the log mass between two cutpoints."""

    link: Link
    compute_p: bool
    eta: Value
    cutpoints: Value

    @property
    def support(self) -> constraints.Interval:
        return constraints.integer_interval(0, self.cutpoints.shape[-1])

    @property
    def _bounds(self) -> tuple[Value, Value]:
        """The cutpoints below and above each category."""
        infinity = Tensor(graph.full((*self.cutpoints.shape[:-1], 1), np.inf))
        return math.concatenate([-infinity, self.cutpoints], -1), math.concatenate(
            [self.cutpoints, infinity], -1
        )

    def _standardised(self, cutpoint: Value) -> Value:
        return cutpoint - self.eta

    def _logcdf(self, x: Tensor) -> Value:
        return self.link.logcdf(self._standardised(pick(self._bounds[1], x)))

    def _logccdf(self, x: Tensor) -> Value:
        return self.link.logcdf(-self._standardised(pick(self._bounds[1], x)))

    def _category(self, latent: Value) -> Value:
        return math.sum(self.cutpoints < latent[..., None], axis=-1)

    def _typical(self) -> Value:
        return self._category(self.eta)

    def _named(self, name: str, value: Tensor, model: Registry) -> Tensor:
        if self.compute_p:
            categories = np.arange(self.cutpoints.shape[-1] + 1).reshape(-1, *[1] * len(self.batch_shape))
            model.add_deterministic(f"{name}_probs", math.moveaxis(math.exp(self.logp(categories)), 0, -1))
        return value


class OrderedLogistic(_Ordinal):
    """One of the ordered categories 0 to K - 1, with `P(y <= k) = expit(cutpoints[k] - eta)`.

    Parameters
    ----------
    eta
        The linear predictor.
    cutpoints
        K - 1 increasing numbers along the last axis.
    compute_p
        Whether a named variable also stores the K probabilities of each row, as `{name}_probs`.

    Examples
    --------
    >>> round(float(px.OrderedLogistic.dist(0, [0, 1]).logp(0)), 4)
    -0.6931
    """

    arguments = {"eta": constraints.real, "cutpoints": constraints.ordered}
    link = LOGIT

    def _parameters(self, eta: Value, cutpoints: Value, compute_p: bool = False) -> Mapping[str, Value]:
        self.compute_p = compute_p
        return {"eta": eta, "cutpoints": cutpoints}

    def _logp(self, x: Tensor) -> Value:
        # expit(b) - expit(a) = expit(b) expit(-a) (1 - exp(a - b)), whose last factor is free of eta.
        below, above = self._bounds
        ends = math.log_expit(pick(above, x) - self.eta) + math.log_expit(self.eta - pick(below, x))
        return ends + pick(math.log1mexp(below - above), x)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return self._category(rng.logistic(self.eta, 1, size))


class OrderedProbit(_Ordinal):
    """One of the ordered categories 0 to K - 1, with `P(y <= k) = ndtr((cutpoints[k] - eta) / sigma)`.

    Parameters
    ----------
    eta
        The linear predictor.
    cutpoints
        K - 1 increasing numbers along the last axis.
    sigma
        The standard deviation of the latent value.
    compute_p
        Whether a named variable also stores the K probabilities of each row, as `{name}_probs`.

    Examples
    --------
    >>> round(float(px.OrderedProbit.dist(0, [0, 1]).logp(0)), 4)
    -0.6931
    """

    arguments = {"eta": constraints.real, "cutpoints": constraints.ordered, "sigma": constraints.positive}
    link = PROBIT
    sigma: Value

    def _parameters(
        self, eta: Value, cutpoints: Value, sigma: Value = 1, compute_p: bool = False
    ) -> Mapping[str, Value]:
        self.compute_p = compute_p
        return {"eta": eta, "cutpoints": cutpoints, "sigma": sigma}

    def _standardised(self, cutpoint: Value) -> Value:
        return (cutpoint - self.eta) * (1 / self.sigma)

    def _logp(self, x: Tensor) -> Value:
        below, above = (pick(bounds, x) for bounds in self._bounds)
        width = (above - below) * (1 / self.sigma)
        return log_normal_between(self._standardised(below), self._standardised(above), width)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return self._category(rng.normal(self.eta, self.sigma, size))
