"""A model as unknowns and the terms of their log density, before any change of coordinates.

Model rewrites go from one `Factors` to another, or, as marginalising does, replace some of its terms.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

from pyxmc import graph
from pyxmc.distributions.constraints import Interval, all_of_last
from pyxmc.distributions.narrowing import bounds_of, element_of
from pyxmc.errors import DataError, ModelError
from pyxmc.graph import Node, ops
from pyxmc.graph.reductions import SUM
from pyxmc.modelling.blame import blame
from pyxmc.modelling.evaluation import Substitution
from pyxmc.modelling.missing import Unknown, can_be_drawn_afterwards, density_of_the_rest, missing_part
from pyxmc.modelling.trace import Trace
from pyxmc.modelling.variables import Quantity, Variable


@dataclass(frozen=True, eq=False)
class Term:
    """A log density for each event of a variable, or a Potential, as a function of the unknowns."""

    source: Variable | Quantity
    node: Node


@dataclass(frozen=True, eq=False)
class Factors:
    continuous: list[Unknown]
    discrete: list[Unknown]
    postponed: list[Unknown]  # missing observations that are left out of the terms and drawn afterwards
    terms: dict[str, Term]
    resolve: Substitution  # makes a node of the trace a function of the unknowns


def factorise(trace: Trace) -> Factors:
    if not trace.variables:
        raise ModelError('The model has no variables. Declare some, such as px.Normal("mu", 0, 1).')
    factors = Factors([], [], [], {}, Substitution())
    used: set[Node] | None = None
    for variable in trace.variables.values():
        with blame(variable.name, variable.line):
            if not variable.outcome:
                density = variable.distribution.log_density(variable.node, in_support=True)
                _add_unknown(factors, Unknown(variable.name, variable.node, variable, variable.support))
            elif variable.observed is None:
                raise DataError("It is an outcome, but observed=None. Pass its data to fit the model.")
            elif (part := missing_part(variable)) is None:
                factors.resolve.bind(variable.node, value := graph.data(variable.observed, copy=False))
                density = _density_of_observed(variable, value)
            else:
                used = set(graph.placeholders(_uses(trace))) if used is None else used
                factors.resolve.bind(variable.node, value := part.filled())
                if variable.node not in used and can_be_drawn_afterwards(part):
                    factors.postponed.append(part)
                    density = density_of_the_rest(part)
                else:
                    _add_unknown(factors, part)
                    density = _density_of_observed(variable, value)
            factors.terms[variable.name] = Term(variable, factors.resolve(density))
    for potential in trace.potentials.values():
        factors.terms[potential.name] = Term(potential, _unsummed(factors.resolve(potential.node)))
    return factors


def _unsummed(node: Node) -> Node:
    """What a Potential is the sum of. Apart, its elements show which unknowns each depends on."""
    if node.op is SUM:
        return node.args[0]
    # The graph moves a sum's scalar factors outside it.
    if node.shape == () and node.op in (ops.multiply, ops.negative) and node.args[-1].op is SUM:
        return node.rebuilt((*node.args[:-1], node.args[-1].args[0]))
    return node


def _add_unknown(factors: Factors, unknown: Unknown) -> None:
    distribution = unknown.variable.distribution
    if distribution.why_not_parameter:
        raise ModelError(
            f"Values of this {type(distribution).__name__} that are not observed cannot be sampled, because "
            f"{distribution.why_not_parameter}. Use it for observed data only."
        )
    if unknown.support.discrete:
        factors.discrete.append(unknown)
    elif distribution.has_atoms:
        raise ModelError(
            f"This {type(distribution).__name__} has point masses as well as a density, so values of "
            "it that are not observed cannot be sampled. Model the uncensored or continuous part instead."
        )
    else:
        factors.continuous.append(unknown)


def _density_of_observed(variable: Variable, value: Node) -> Node:
    support, distribution = element_of(variable.support), variable.distribution
    checked = isinstance(support, Interval) and all(bound.constant for bound in bounds_of(support))
    density = distribution.log_density(value, in_support=checked)
    if variable.narrowed and not checked:
        inside = all_of_last(support.check(value), max(distribution.event_rank - support.event_rank, 0))
        inside = graph.reshape(inside, inside.shape + (1,) * (density.ndim - inside.ndim))
        return ops.select(inside, density, -math.inf)
    return density


def _uses(trace: Trace) -> Iterator[Node]:
    """Nodes that between them depend on every variable that some term other than its own depends on."""
    for variable in trace.variables.values():
        # The density, and not only the arguments, since a user's function may close over a variable.
        with blame(variable.name, variable.line):
            yield variable.distribution.log_density(graph.placeholder(variable.node.shape))
        yield from bounds_of(variable.support)
    yield from (potential.node for potential in trace.potentials.values())
