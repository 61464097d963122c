"""A model's terms as functions of one unconstrained vector."""

from __future__ import annotations

from dataclasses import dataclass

from pyxmc import graph
from pyxmc.graph import Node
from pyxmc.modelling.coordinates import Parameter, parametrise
from pyxmc.modelling.evaluation import Substitution
from pyxmc.modelling.factors import Factors, Term, factorise
from pyxmc.modelling.marginal import Marginal, marginalise
from pyxmc.modelling.trace import Trace


@dataclass(frozen=True, eq=False)
class Summand:
    """The sum of one term, or of those over which some discrete unknowns were marginalised."""

    terms: list[Term]
    total: Node


@dataclass(frozen=True, eq=False)
class Layout:
    position: Node
    factors: Factors
    parameters: list[Parameter]
    marginals: list[Marginal]
    of_position: Substitution  # makes a function of the continuous unknowns one of the position
    summands: list[Summand]
    log_jacobian: Node


def lay_out(trace: Trace) -> Layout:
    factors = factorise(trace)
    marginals, parameters = marginalise(factors), parametrise(factors)
    position = graph.placeholder((parameters[-1].span.stop if parameters else 0,), name="position")
    of_position = Substitution()
    for parameter in parameters:
        stretch = graph.slice_axis(position, 0, parameter.span.start, parameter.free.size)
        of_position.bind(parameter.free, graph.reshape(stretch, parameter.free.shape))
        of_position.bind(parameter.unknown.node, of_position(parameter.value))

    def total(nodes: list[Node]) -> Node:
        return sum((graph.total(of_position(node)) for node in nodes), graph.literal(0.0))

    replaced = {term for marginal in marginals for term in marginal.terms}
    summands = [
        Summand([term], total([term.node])) for term in factors.terms.values() if term not in replaced
    ]
    summands += [Summand(marginal.terms, total(marginal.summands)) for marginal in marginals]
    log_jacobian = total([parameter.log_jacobian for parameter in parameters])
    return Layout(position, factors, parameters, marginals, of_position, summands, log_jacobian)
