"""Saying which of a distribution's arguments are not valid, at one point or at many draws."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from pyxmc import graph
from pyxmc.distributions.arguments import first_failure, offender, place, shown
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.constraints import Constraint
from pyxmc.distributions.formulas.variates import HUGE, TINY
from pyxmc.graph import Node, ops
from pyxmc.graph.leaves import DATA, LITERAL
from pyxmc.graph.structure import viewed
from pyxmc.math.tensor import to_node

type Evaluate = Callable[[Node], np.ndarray]


def invalid_arguments(
    distribution: Distribution, value_of: Evaluate, where: Callable[[tuple[int, ...]], str] = place
) -> Iterator[str]:
    """Unlike the density's own checks, these let neither NaN nor infinity by."""
    family = type(distribution).__name__
    for name, part, rank in distribution._parts():
        if isinstance(part, Distribution):
            yield from invalid_arguments(part, value_of, where)
            continue
        constraint = distribution.arguments[name]
        if isinstance(constraint, Constraint) and not (valid := value_of(constraint.check(part.node))).all():
            bad, index = offender(value_of(part.node), valid, rank)
            yield f"{family}'s {name} must be {constraint}, but it is {shown(bad)}{where(index)}"
    for wording, condition in distribution._conditions().items():
        if not (valid := value_of(to_node(condition))).all():
            yield f"{family} needs {wording}, which fails{where(first_failure(valid))}"


def fault_at_draws(given: Distribution, draws: np.ndarray) -> str | None:
    """The first fault of a distribution that `at_draws` made. `draws` has their numbers."""

    def where(index: tuple[int, ...]) -> str:
        return f"{place(index[1:])} at draw {draws[index[0]]}" if index else ""

    return next(invalid_arguments(given, lambda node: graph.evaluate([node])[0], where), None)


def within_floats(distribution: Distribution, values: Mapping[Node, np.ndarray]) -> dict[Node, np.ndarray]:
    """The values of its arguments, with those that overflowed or underflowed at the nearest that f64 has."""
    held = {node: values[node] for node in distribution.symbolic_arguments()}
    for node, array in held.items():
        if array.dtype.kind == "f" and not any(map(_is_infinite_leaf, graph.topological_order([node]))):
            held[node] = np.clip(array, TINY if viewed(node).op is ops.exp else -HUGE, HUGE)
    return held


def _is_infinite_leaf(node: Node) -> bool:
    """Infinity from one is no overflow."""
    return node.op in (DATA, LITERAL) and bool(np.isinf(graph.evaluate([node])[0]).any())
