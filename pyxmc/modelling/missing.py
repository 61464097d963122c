"""What is unknown in a model, and what becomes of observations that are missing."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from pyxmc import graph
from pyxmc.distributions.arguments import first_failure, place, take_members
from pyxmc.distributions.constraints import Constraint, Interval
from pyxmc.distributions.narrowing import bounds_of, element_of
from pyxmc.errors import DataError, ModelError
from pyxmc.graph import Node
from pyxmc.modelling.observations import missing_events
from pyxmc.modelling.trace import unobserved_name
from pyxmc.modelling.variables import Variable


@dataclass(frozen=True, eq=False)
class Unknown:
    """A variable that is not observed, or the missing part of one that is.

    A missing part has one row for each of `positions`. They count, in C order, blocks of the variable's last
    `rank` axes: its elements, or its events where those are missing whole.
    """

    name: str
    node: Node
    variable: Variable
    support: Constraint
    positions: np.ndarray | None = None
    rank: int = 0

    def part_of(self, whole: Node) -> Node:
        """This unknown's share of a value that has the variable's shape."""
        if self.positions is None:
            return whole
        batch = whole.shape[: whole.ndim - self.rank]
        return graph.broadcast(take_members(whole, batch, self.positions, self.rank), self.node.shape)

    def filled(self) -> Node:
        """The variable's value: its observations, with this unknown in the gaps."""
        observed = self.variable.observed
        assert observed is not None and self.positions is not None
        rows = np.nan_to_num(observed).reshape(-1, *self.node.shape[1:])
        index = np.arange(len(rows))
        index[self.positions] = len(rows) + np.arange(len(self.positions))
        joined = graph.concatenate(graph.data(rows), self.node, axis=0)
        return graph.reshape(graph.take(joined, graph.data(index)), observed.shape)


def missing_part(variable: Variable) -> Unknown | None:
    """The unknown that stands for a variable's missing observations, if it has any."""
    observed = variable.observed
    assert observed is not None
    if not (missing := np.isnan(observed)).any():
        return None
    rank = max(variable.distribution.event_rank, variable.support.event_rank)
    support = element_of(variable.support)
    events = missing_events(observed, rank)
    whole = missing.all(axis=tuple(range(observed.ndim - rank, observed.ndim))) == events
    if not whole.all():
        if support.event_rank:
            raise DataError(
                f"Only part of the observation{place(first_failure(whole))} is missing. It is {support}, "
                "so its elements cannot be imputed one by one. Fill it in, or mark all of it as missing."
            )
        rank, events = 0, missing
    positions = np.flatnonzero(events)
    batch, event = observed.shape[: observed.ndim - rank], observed.shape[observed.ndim - rank :]
    if isinstance(support, Interval):
        lower, upper = (
            take_members(
                graph.broadcast(bound, observed.shape) if bound.shape else bound, batch, positions, rank
            )
            for bound in (support.lower, support.upper)
        )
        support = replace(support, lower=lower, upper=upper)
    elif any(bound.shape for bound in bounds_of(support)):
        raise ModelError("Its missing rows cannot be imputed, since their bounds vary. Leave them out.")
    name = unobserved_name(variable.name)
    return Unknown(
        name, graph.placeholder((len(positions), *event), name=name), variable, support, positions, rank
    )


def can_be_drawn_afterwards(part: Unknown) -> bool:
    """Whether a missing part integrates to 1 and is independent of the rest of its variable."""
    variable = part.variable
    whole_events = part.rank == variable.distribution.event_rank
    return whole_events and not variable.narrowed and variable.distribution.can_draw


def density_of_the_rest(part: Unknown, density: Node) -> Node:
    """The log density of each event of a variable, with 0 for those that are missing."""
    observed, distribution = part.variable.observed, part.variable.distribution
    assert observed is not None
    missing = missing_events(observed, part.rank)
    # A missing event still needs valid arguments: without them it has no density to integrate.
    integrated = graph.ops.select(distribution.valid(), 0.0, -math.inf)
    if missing.all():
        return graph.broadcast(integrated, missing.shape)
    stand_in = observed[first_failure(missing)]
    values = np.where(missing.reshape(missing.shape + (1,) * part.rank), stand_in, observed)
    (density,) = graph.substitute([density], {part.variable.node: graph.data(values)})
    return graph.ops.select(missing, integrated, density)
