"""The unconstrained coordinates of the continuous unknowns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pyxmc import graph
from pyxmc.distributions.arguments import offender, place, shown, without_last
from pyxmc.distributions.narrowing import bounds_of, element_of
from pyxmc.distributions.transforms import Transform, transform_for
from pyxmc.errors import ModelError
from pyxmc.graph import Node
from pyxmc.modelling.blame import blame
from pyxmc.modelling.factors import Factors
from pyxmc.modelling.missing import Unknown


@dataclass(frozen=True, eq=False)
class Parameter:
    """A continuous unknown and its stretch of the position. Its nodes may depend on earlier unknowns."""

    unknown: Unknown
    transform: Transform
    span: slice
    free: Node  # a placeholder for its unconstrained value
    value: Node  # of `free`
    log_jacobian: Node  # of `free`, for each event
    inverse: Node  # of the unknown


def parametrise(factors: Factors) -> list[Parameter]:
    parameters: list[Parameter] = []
    discrete = {unknown.node: unknown.name for unknown in factors.discrete}
    for unknown in factors.continuous:
        with blame(unknown.name, unknown.variable.line):
            for node in graph.placeholders(map(factors.resolve, bounds_of(unknown.support))):
                if node in discrete:
                    raise ModelError(
                        f"Its bounds depend on the discrete variable {discrete[node]!r}, which cannot be "
                        "marginalised. Give it fixed bounds and rescale it, or use px.Mixture."
                    )
            transform = transform_for(unknown.support, unknown.node.shape)
            batch = without_last(unknown.node.shape, len(transform.event_shape))
            free = graph.placeholder(batch + transform.free_shape, name=unknown.name)
            value, log_jacobian = transform.forward(free)
            nodes = (value, graph.broadcast(log_jacobian, batch), transform.inverse(unknown.node))
        first = parameters[-1].span.stop if parameters else 0
        span = slice(first, first + free.size)
        parameters.append(Parameter(unknown, transform, span, free, *map(factors.resolve, nodes)))
    return parameters


def membership(parameter: Parameter, factors: Factors) -> Node:
    """Whether each event of the unknown is in its support."""
    return factors.resolve(element_of(parameter.unknown.support).check(parameter.unknown.node))


def require_inside(parameter: Parameter, value: np.ndarray, inside: np.ndarray, free: np.ndarray) -> None:
    """Refuse a constrained value that no finite point maps to. All three may have more leading axes."""
    valid = np.asarray(inside & np.isfinite(free).all(axis=tuple(range(inside.ndim, free.ndim))))
    if not valid.all():
        support = element_of(parameter.unknown.support)
        bad, index = offender(value, valid, support.event_rank)
        with blame(parameter.unknown.name, parameter.unknown.variable.line):
            raise ModelError(
                f"It must be {support}, and not on the edge of that set, but the value given for it is "
                f"{shown(bad)}{place(index)}."
            )


def reject_unknown_names(given: Mapping[str, object] | list[str], names: tuple[str, ...]) -> None:
    if strangers := [name for name in given if name not in names]:
        raise ModelError(f"The model has no variable {strangers[0]!r} to be sampled. It has {list(names)}.")
