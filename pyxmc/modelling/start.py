"""Where sampling starts: each prior's typical point, given those of its parents, and a spread round it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.distributions.arguments import broadcasts_to
from pyxmc.errors import ModelError
from pyxmc.graph import Node
from pyxmc.modelling.blame import blame
from pyxmc.modelling.coordinates import Parameter, membership, require_inside
from pyxmc.modelling.evaluation import evaluate_at
from pyxmc.modelling.factors import Factors
from pyxmc.modelling.marginal import Marginal

_FAR = 12.0  # a coordinate beyond this, on a log or logit scale, may be the median of a very vague prior
_SHRINKING_ROUNDS = 12


@dataclass(frozen=True, eq=False)
class Start:
    centre: np.ndarray
    jitter: np.ndarray
    values: dict[Node, np.ndarray]  # of every unknown in the density, at the centre


def middle_values(marginals: list[Marginal]) -> dict[Node, np.ndarray]:
    """A value in range for each discrete unknown."""
    return {
        unknown.node: np.resize(table[(len(table) - 1) // 2], unknown.node.shape)
        for marginal in marginals
        for unknown, table in zip(marginal.unknowns, marginal.values, strict=True)
    }


def find_start(
    factors: Factors, parameters: list[Parameter], marginals: list[Marginal], given: Mapping[str, Any]
) -> Start:
    known = middle_values(marginals)
    dim = parameters[-1].span.stop if parameters else 0
    centre, jitter = np.zeros(dim), np.zeros(dim)
    for parameter in parameters:
        unknown = parameter.unknown
        if (value := given.get(unknown.name, unknown.variable.initval)) is not None:
            free = _given_point(parameter, factors, known, value)
        else:
            with blame(unknown.name, unknown.variable.line):
                free, spread = _typical_point(parameter, factors, known)
            jitter[parameter.span] = spread.ravel()
        centre[parameter.span] = free.ravel()
        place_parameter(parameter, free, known)
    return Start(centre, jitter, known)


def place_parameter(parameter: Parameter, free: np.ndarray, known: dict[Node, np.ndarray]) -> None:
    known[parameter.free] = np.asarray(free)
    (known[parameter.unknown.node],) = evaluate_at([parameter.value], known)


def _given_point(
    parameter: Parameter, factors: Factors, known: dict[Node, np.ndarray], given: Any
) -> np.ndarray:
    unknown, value = parameter.unknown, graph.as_array(given).astype(np.float64)
    if not broadcasts_to(value.shape, unknown.node.shape):
        raise ModelError(
            f"{unknown.name!r} has shape {unknown.node.shape}, but its start has shape {value.shape}."
        )
    known[unknown.node] = np.broadcast_to(value, unknown.node.shape)
    inside, free = evaluate_at([membership(parameter, factors), parameter.inverse], known)
    require_inside(parameter, known[unknown.node], inside, free)
    return free


def _typical_point(
    parameter: Parameter, factors: Factors, known: dict[Node, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    unknown = parameter.unknown
    free = np.zeros(parameter.free.shape)
    if (typical := unknown.variable.distribution.typical()) is not None:
        (known[unknown.node],) = evaluate_at([factors.resolve(unknown.part_of(typical.node))], known)
        (free,) = evaluate_at([parameter.inverse], known)
        free = np.where(np.isfinite(free), free, 0.0)  # where `constraint=` has cut the typical point off
    if unknown.positions is not None or free.size == 0:
        return free, np.ones(free.shape)

    density = factors.terms[unknown.name].node
    rank = min(density.ndim, parameter.log_jacobian.ndim)

    def log_prior(point: np.ndarray) -> np.ndarray:
        """For each event, with axes of length 1 that let it broadcast against the point."""
        place_parameter(parameter, point, known)
        parts = evaluate_at([density, parameter.log_jacobian], known)
        events = sum(part.sum(axis=tuple(range(rank, part.ndim))) for part in parts)
        return np.reshape(events, np.shape(events) + (1,) * (point.ndim - rank))

    with np.errstate(all="ignore"):
        if parameter.value is not parameter.free and (far := np.abs(free) > _FAR).any():
            nearer = np.where(far, 0.0, free)
            free = np.where(log_prior(nearer) > log_prior(free) - 3.0, nearer, free)
        return free, _spread(log_prior, free)


def _spread(log_prior: Callable[[np.ndarray], np.ndarray], centre: np.ndarray) -> np.ndarray:
    """1, or about the prior's standard deviation if that is less, from its second differences."""
    at_centre = log_prior(centre)
    elements = centre.size // at_centre.size
    direction = 1.0 - 2.0 * (np.arange(centre.size).reshape(centre.shape) % 2)
    width = np.ones(at_centre.shape)
    for _ in range(_SHRINKING_ROUNDS):
        sides = log_prior(centre + width * direction) + log_prior(centre - width * direction)
        drop = (at_centre - sides / 2) / elements  # for a normal, half the square of width / sigma
        wide = np.isfinite(at_centre) & ~(drop <= 1.0)
        if not wide.any():
            break
        factor = np.where(np.isfinite(drop), np.maximum(np.sqrt(0.5 / drop), 1e-3), 0.5)
        width = np.where(wide, width * factor, width)
    return np.broadcast_to(width, centre.shape)
