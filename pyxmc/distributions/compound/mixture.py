"""Finite mixtures, with the component of each value summed out."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from pyxmc import math
from pyxmc.distributions import constraints
from pyxmc.distributions.arguments import Component
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.compound.observations import any_of
from pyxmc.distributions.compound.supports import hull, same, supports_along_last_axis
from pyxmc.distributions.compound.wrapper import Wrapper, components, require_distribution
from pyxmc.distributions.continuous.normal import Normal
from pyxmc.distributions.formulas.constants import usually
from pyxmc.distributions.formulas.tails import from_smaller
from pyxmc.distributions.formulas.weights import absent_part
from pyxmc.errors import ModelError
from pyxmc.graph import Shape
from pyxmc.math.tensor import Tensor, Value, as_tensor

# Up to this many components are written out one by one, which leaves a single flat loop over the rows.
_LARGEST_UNROLLED = 4


def choose(rng: np.random.Generator, weights: np.ndarray, size: Shape) -> np.ndarray:
    """Positions along the last axis, drawn in proportion to the weights."""
    totals = np.cumsum(weights, axis=-1)
    return (totals[..., :-1] <= rng.random((*size, 1)) * totals[..., -1:]).sum(axis=-1)


def pick(draws: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """From draws with an axis of components after the axes of `chosen`, those that it names."""
    index = np.reshape(chosen, np.shape(chosen) + (1,) * (draws.ndim - np.ndim(chosen)))
    return np.take_along_axis(draws, index, np.ndim(chosen)).squeeze(np.ndim(chosen))


def _weighted(log_weight: Tensor, logarithm: Value) -> Value:
    """A constant weight of zero removes its component, even where the density of that is infinite."""
    if not log_weight.node.constant:
        return log_weight + logarithm
    return usually(log_weight > -np.inf, log_weight + logarithm, -np.inf)


def _log_sum(terms: Sequence[Value]) -> Value:
    if len(terms) <= 2:
        return functools.reduce(math.logaddexp, terms)
    largest = math.stop_gradient(functools.reduce(math.maximum, terms))
    shift = math.where(math.isfinite(largest), largest, 0.0)
    return math.log(sum(math.exp(term - shift) for term in terms)) + shift


def _below(part: Distribution, x: Tensor) -> Value:
    return part.logcdf(x)


def _above(part: Distribution, x: Tensor) -> Value:
    return part.logccdf(x)


class Mixture(Wrapper):
    """A weighted mixture of distributions, all discrete or all continuous.

    Parameters
    ----------
    w
        The weights, along the last axis. They sum to 1, and some may be 0.
    comp_dists
        A list of unnamed distributions, or one whose last batch axis runs over the components.

    Examples
    --------
    >>> round(float(px.Mixture.dist([0.5, 0.5], px.Normal.dist([-1, 1], 1)).logp(0)), 4)
    -1.4189
    """

    w: Value
    comp_dists: Any

    def _parameters(self, w: Value, comp_dists: Any) -> Mapping[str, Any]:
        listed = isinstance(comp_dists, list | tuple)
        self.arguments = {"w": constraints.simplex, "comp_dists": Component(0 if listed else 1)}
        parts = [
            require_distribution(self, "comp_dists", p) for p in (comp_dists if listed else [comp_dists])
        ]
        w = as_tensor(w)
        counted = (len(parts),) if listed else comp_dists.batch_shape[-1:]
        if not counted or counted == (0,) or w.shape[-1:] != counted:
            found = f"{len(parts)} distributions" if listed else f"batch shape {comp_dists.batch_shape}"
            raise ModelError(
                f"A mixture's weights have shape {w.shape}, but its comp_dists has {found}. "
                "The last axis of each runs over the components."
            )
        if len(events := {part.event_shape for part in parts}) > 1:
            raise ModelError(f"A mixture's components have values of different shapes: {sorted(events)}.")
        self.count, self._component_event = counted[0], events.pop()
        self._check_measures(parts, self._supports(comp_dists))
        return {"w": w, "comp_dists": comp_dists}

    def _check_measures(self, parts: Sequence[Distribution], supports: Sequence[Any]) -> None:
        whole = hull(self, supports)
        alike = all(same(supports[0], support) for support in supports)
        self.has_atoms = any(part.has_atoms for part in parts)
        self.why_not_parameter = next(filter(None, (part.why_not_parameter for part in parts)), None)
        if self.has_atoms and not (alike and all(part.has_atoms for part in parts)):
            raise ModelError(
                "A mixture's components must have their point masses in the same places, since a mass and a "
                "density do not add. To censor a mixture, put Censored outside it."
            )
        if not (whole.discrete or any(same(whole, support) for support in supports)):
            self.why_not_parameter = (
                "its components have different supports, and a sampler cannot cross a gap between them"
            )

    def _supports(self, comp_dists: Any) -> list[Any]:
        if isinstance(comp_dists, Distribution):
            return supports_along_last_axis(comp_dists, self.count)
        return [part.support for part in comp_dists]

    @property
    def support(self) -> constraints.Constraint:
        return hull(self, self._supports(self.comp_dists))

    def _event_shape(self) -> Shape:
        return self._component_event

    @property
    def observable(self) -> constraints.Constraint:
        return any_of([part.observable for part in self._components()])

    def read_observations(self, values: np.ndarray) -> np.ndarray:
        for part in self._components() if self.has_atoms else ():
            values = part.read_observations(values)
        return values

    def _components(self) -> list[Distribution]:
        parts = self.comp_dists
        return components(parts, self.count) if isinstance(parts, Distribution) else parts

    def _terms(self, logarithm: Callable[..., Value], *points: Tensor) -> list[tuple[Value, Value, Value]]:
        """The weight, its logarithm and the `logarithm` of each component, or of all along a last axis."""
        w, log_w = self.w, math.log(self.w)
        if self._is_stacked:
            spread = [math.expand_dims(x, -1 - len(self.event_shape)) for x in points]
            return [(w, log_w, logarithm(self.comp_dists, *spread))]
        return [
            (w[..., k], log_w[..., k], logarithm(part, *points)) for k, part in enumerate(self._components())
        ]

    @property
    def _is_stacked(self) -> bool:
        return isinstance(self.comp_dists, Distribution) and self.count > _LARGEST_UNROLLED

    def _absent_parts(self, terms: Sequence[tuple[Value, Value, Value]], log_total: Tensor) -> Value:
        if self._is_stacked:
            ((w, log_w, logarithms),) = terms
            return math.sum(absent_part(w, log_w, logarithms - log_total[..., None]), -1)
        return sum(absent_part(w, log_w, logarithm - log_total) for w, log_w, logarithm in terms)

    def average(self, logarithm: Callable[..., Value], *points: Tensor) -> Value:
        """The log of the weighted mean of `exp(logarithm(component, *points))`."""
        terms = self._terms(logarithm, *points)
        weighted = [_weighted(log_w, each) for _, log_w, each in terms]
        total = math.logsumexp(weighted[0], -1) if self._is_stacked else _log_sum(weighted)
        return total + self._absent_parts(terms, total)

    def _logp(self, x: Tensor) -> Value:
        return self.average(lambda part, at: part.logp(at), x)

    def _logcdf(self, x: Tensor) -> Value:
        return self._from_smaller(_below, _above, x)

    def _logccdf(self, x: Tensor) -> Value:
        return self._from_smaller(_above, _below, x)

    def _from_smaller(self, wanted: Callable[..., Value], other: Callable[..., Value], x: Tensor) -> Value:
        beyond = self.average(other, x)
        # If only absent components reach the other tail, its logarithm has no slope to pass on.
        unseen = math.where(beyond > -np.inf, 0.0, self._absent_parts(self._terms(other, x), as_tensor(0.0)))
        return from_smaller(self.average(wanted, x), beyond) - unseen

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        if isinstance(self.comp_dists, Distribution):
            draws = self.comp_dists.draw_batch(rng, (*size, self.count))
        else:
            draws = np.stack([part.draw_batch(rng, size) for part in self.comp_dists], axis=len(size))
        return pick(draws, choose(rng, self.w, size))

    def _typical(self) -> Value:
        points = [part.typical() for part in self._components()]
        if self.support.discrete or self.event_rank > 1 or any(point is None for point in points):
            return None
        weights = math.moveaxis(self.w[..., None] if self.event_rank else self.w, self.w.ndim - 1, 0)
        return sum(weight * point for weight, point in zip(weights, points, strict=True))


class NormalMixture(Mixture):
    """A mixture of normal distributions, with the components along the last axis of each argument.

    Examples
    --------
    >>> round(float(px.NormalMixture.dist([0.5, 0.5], mu=[-1, 1], sigma=1).logp(0)), 4)
    -1.4189
    """

    def _parameters(self, w: Value, mu: Value, sigma: Value = None, tau: Value = None) -> Mapping[str, Any]:
        return super()._parameters(w, Normal.dist(mu, sigma, tau))
