"""A model as unknowns and the terms of their log density, before any change of coordinates."""

from __future__ import annotations

from dataclasses import dataclass

from pyxmc import graph
from pyxmc.distributions.narrowing import bounds_of
from pyxmc.errors import ModelError, PyxmcError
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
    trace.require_variables()
    factors = Factors([], [], [], {}, Substitution())
    used: set[Node] | None = None
    for variable in trace.variables.values():
        with blame(variable.name, variable.line):
            if isinstance(density := variable.density, PyxmcError):
                raise type(density)(*density.args)
            if variable.observed is None:
                _add_unknown(factors, Unknown(variable.name, variable.node, variable, variable.support))
            elif (part := missing_part(variable)) is None:
                factors.resolve.bind(variable.node, graph.data(variable.observed, copy=False))
            else:
                used = _used_by_others(trace) if used is None else used
                factors.resolve.bind(variable.node, part.filled())
                if variable.node not in used and can_be_drawn_afterwards(part):
                    factors.postponed.append(part)
                    density = density_of_the_rest(part, density)
                else:
                    _add_unknown(factors, part)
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


def _used_by_others(trace: Trace) -> set[Node]:
    """The variables on which some term other than their own depends."""
    used = set(graph.placeholders(potential.node for potential in trace.potentials.values()))
    for variable in trace.variables.values():
        nodes = [*variable.distribution.symbolic_arguments(), *bounds_of(variable.support)]
        if isinstance(variable.density, Node):  # a user's density may close over more than its arguments
            nodes.append(variable.density)
        used |= set(graph.placeholders(nodes)) - {variable.node}
    return used
