"""What distributions that hold other distributions share."""

from __future__ import annotations

import copy
from typing import Any

from pyxmc import graph
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.constraints import Interval, all_of_last
from pyxmc.errors import ModelError
from pyxmc.graph import Node
from pyxmc.math.tensor import Tensor


class Wrapper(Distribution):
    """A distribution that is valid only where all that it holds are.

    Otherwise a mixture would treat a component with a negative scale as merely improbable.
    """

    def valid(self) -> Node:
        valid = super().valid()
        for _, part, rank in self._parts():
            if isinstance(part, Distribution) and not graph.is_literal(inner := part.valid(), True):
                valid &= all_of_last(inner, min(rank, inner.ndim))
        return valid


def require_distribution(owner: Distribution, name: str, part: Any) -> Distribution:
    if not isinstance(part, Distribution):
        raise ModelError(
            f"{type(owner).__name__}'s {name} takes an unnamed distribution, such as px.Normal.dist(0, 1), "
            f"not {part!r}."
        )
    return part


def require_scalar(owner: Distribution, name: str, part: Any) -> Interval:
    """The support of an argument that must be a distribution of scalars."""
    support = require_distribution(owner, name, part).support
    if not isinstance(support, Interval):
        raise ModelError(
            f"{type(owner).__name__}'s {name} must be a distribution of scalars, "
            f"which {type(part).__name__} is not."
        )
    return support


def require_scalar_density(owner: Distribution, name: str, part: Any) -> Interval:
    """The same, for one that must also be continuous."""
    support = require_scalar(owner, name, part)
    if support.discrete or part.has_atoms:
        raise ModelError(
            f"{type(owner).__name__}'s {name} must be continuous, but {type(part).__name__} has point masses."
        )
    return support


def marks_censoring(distribution: Distribution) -> bool:
    """Whether some of its `logp` are tail probabilities, because it or a part of it has `censored=` flags."""
    parts = (part for _, part, _ in distribution._parts() if isinstance(part, Distribution))
    return "censored" in distribution.values or any(map(marks_censoring, parts))


def component(distribution: Distribution, position: int, kept: int = 0) -> Distribution:
    """The distribution at one position of its last batch axis, not counting the last `kept` of those."""

    def picked(part: Any, own: int) -> Any:
        if isinstance(part, list):
            return [picked(item, own) for item in part]
        if isinstance(part, Distribution):
            return component(part, position, own)
        if (axis := part.ndim - own - 1) < 0:
            return part
        return Tensor(graph.index_axis(part.node, axis, position if part.shape[axis] > 1 else 0))

    declared, other, batch = distribution.arguments, copy.copy(distribution), distribution.batch_shape
    other._set({k: picked(part, kept + declared[k].event_rank) for k, part in distribution.values.items()})
    other.batch_shape = tuple(n for axis, n in enumerate(batch) if axis != len(batch) - kept - 1)
    return other


def components(distribution: Distribution, count: int) -> list[Distribution]:
    return [component(distribution, position) for position in range(count)]
