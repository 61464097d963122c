"""Drawing a variable whose `constraint=` cuts its distribution's support."""

from __future__ import annotations

import numpy as np

from pyxmc import graph
from pyxmc.distributions import Flat, HalfFlat, Truncated
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.constraints import Interval, Ordered, is_infinite
from pyxmc.distributions.narrowing import bounds_of, element_of
from pyxmc.errors import ModelError
from pyxmc.graph import Node
from pyxmc.graph.structure import BROADCAST
from pyxmc.math.tensor import Tensor
from pyxmc.modelling.axes import batched_arguments
from pyxmc.modelling.variables import Variable
from pyxmc.prediction.tiles import Tile

_MOST_ROUNDS = 100  # of rejection
_PROPOSALS = 1 << 17  # elements in a round


class Constrained:
    """Draws from the distribution given the constraint.

    A constraint does not renormalise. If the mass that it keeps varies with the variable's parents, it changes
    their prior too, and drawing them first would be wrong. So `from_prior` requires that mass to be fixed.
    """

    def __init__(self, variable: Variable, from_prior: bool) -> None:
        self._variable, distribution = variable, variable.distribution
        support, self._family = element_of(variable.support), type(distribution).__name__
        if not isinstance(support, Interval | Ordered):
            raise ModelError(
                f"A {self._family} that is constrained to be {support} cannot be drawn from. Use a distribution "
                "with that support, such as px.Dirichlet, px.ZeroSumNormal or px.LKJCholeskyCorr."
            )
        self._ordered, self._bounds = isinstance(support, Ordered), bounds_of(support)
        random = distribution.symbolic_arguments() or not all(bound.constant for bound in self._bounds)
        self._needs_fixed_mass = from_prior and bool(random)
        self._log_mass: np.ndarray | None = None
        # Sorting exchangeable elements gives their law given the order, whose chance is always 1 / n!.
        self._by_element = distribution.event_rank == 0 and (not self._ordered or is_exchangeable(variable))

    def draw(self, given: Distribution, tile: Tile, rng: np.random.Generator) -> np.ndarray:
        lower, upper = (self._at(bound, tile) for bound in self._bounds)
        if not np.all(lower <= upper):
            raise ModelError("Its constraint leaves no values at some draws of its bounds.")
        if self._by_element and (found := self._between(given, lower, upper, rng)) is not None:
            draws, log_mass = found
            if self._needs_fixed_mass:
                self._require_fixed(
                    np.broadcast_to(log_mass, draws.shape).reshape(len(draws), -1).sum(axis=1)
                )
            return np.sort(draws) if self._ordered else draws
        if self._needs_fixed_mass:
            raise self._shifts_its_parents()
        return self._by_rejection(given, lower, upper, rng)

    def _at(self, bound: Node, tile: Tile) -> np.ndarray:
        if bound.constant:
            return graph.evaluate([bound])[0]
        return np.expand_dims(tile.values[bound], tuple(range(1, 1 + self._variable.node.ndim - bound.ndim)))

    def _between(
        self, given: Distribution, lower: np.ndarray, upper: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray | float] | None:
        """Draws within the bounds and the log of the mass there, or None if there is no CDF to give that."""
        if isinstance(given, Flat | HalfFlat) and np.isfinite(upper - lower).all():
            return rng.uniform(lower, upper, given.shape), np.log(upper - lower)
        whole = bounds_of(self._variable.distribution.support)
        if isinstance(given, Flat | HalfFlat) or all(
            is_infinite(own) or own is other for own, other in zip(self._bounds, whole, strict=True)
        ):
            return given.draw_batch(rng, given.batch_shape), 0.0
        try:
            self._variable.distribution.logcdf(Tensor(self._variable.node))
        except ModelError:
            return None
        cut = Truncated.dist(given, lower, upper)
        draws = cut.draw_batch(rng, given.batch_shape)
        return draws, given.logp(draws) - cut.logp(draws) if self._needs_fixed_mass else 0.0

    def _require_fixed(self, log_mass: np.ndarray) -> None:
        if self._log_mass is None:
            self._log_mass = log_mass[0]
        if not np.allclose(log_mass, self._log_mass, rtol=0, atol=1e-6):
            raise self._shifts_its_parents()

    def _shifts_its_parents(self) -> ModelError:
        return ModelError(
            f"Its constraint keeps a share of its {self._family} that varies with other variables. That changes "
            "their prior, which then cannot be drawn forwards. Use px.Truncated or px.Uniform, which renormalise, "
            "or draw from the prior with px.sample on the model without its outcomes."
        )

    def _by_rejection(
        self, given: Distribution, lower: np.ndarray, upper: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        rank = max(given.event_rank, self._ordered)
        block = given.shape[len(given.shape) - rank :]
        members = np.arange(np.prod(given.batch_shape)).reshape(-1, *block[: rank - given.event_rank])
        lower, upper = (np.broadcast_to(bound, given.shape).reshape(-1, *block) for bound in (lower, upper))
        draws, pending = np.empty(lower.shape), np.arange(len(members))
        for attempt in range(_MOST_ROUNDS):
            tries = min(2**attempt, max(_PROPOSALS // max(draws[pending].size, 1), 1))
            part = given.select(members[pending].ravel())
            proposals = part.draw_batch(rng, (tries, *part.batch_shape)).reshape(tries, len(pending), *block)
            inside = (lower[pending] <= proposals) & (proposals <= upper[pending])
            if self._ordered:
                inside[..., 1:] &= np.diff(proposals) > 0
            inside = inside.all(axis=tuple(range(2, inside.ndim)))
            accepted = inside.any(axis=0)
            draws[pending[accepted]] = proposals[inside.argmax(axis=0)[accepted], accepted]
            if not (pending := pending[~accepted]).size:
                return draws.reshape(given.shape)
        raise ModelError(
            f"Too few draws of its {self._family} are {self._variable.support} for it to be drawn by rejection. "
            "Give it arguments that suit the constraint, or the same arguments for every element."
        )


def is_exchangeable(variable: Variable) -> bool:
    """Whether its arguments and bounds are the same along its last axis."""
    bounds = [(bound, bound.ndim) for bound in bounds_of(variable.support)]
    return all(
        _is_level(node, rank - 1) for node, rank in (*batched_arguments(variable.distribution), *bounds)
    )


def _is_level(node: Node, axis: int) -> bool:
    if axis < 0 or node.shape[axis] == 1:
        return True
    if node.op is BROADCAST:
        return _is_level(node.args[0], axis - node.ndim + node.args[0].ndim)
    return node.constant and not np.diff(graph.evaluate([node])[0], axis=axis).any()
