"""Which data a compound distribution could explain, as far as is known before sampling."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pyxmc import graph
from pyxmc.distributions.constraints import Constraint
from pyxmc.graph import Node, ops


@dataclass(frozen=True, eq=False)
class Observable(Constraint):
    """The values that pass a test for some values of the variables."""

    test: Callable[[Node], Node]
    wording: str
    rank: int = 0

    @property
    def event_rank(self) -> int:
        return self.rank

    def check(self, x: Node) -> Node:
        return _if_variables_allow(self.test(x), set(graph.placeholders([x])))

    def __str__(self) -> str:
        return self.wording


def _if_variables_allow(condition: Node, known: set[Node]) -> Node:
    if known.issuperset(graph.placeholders([condition])):
        return condition
    if condition.op in (ops.logical_and, ops.logical_or):
        return condition.rebuilt(tuple(_if_variables_allow(arg, known) for arg in condition.args))
    return graph.literal(True)


def any_of(sets: Sequence[Constraint]) -> Observable:
    def test(x: Node) -> Node:
        # One by one, so that a long chain of alternatives is never walked.
        checks = (Observable(each.check, "").check(x) for each in sets)
        return functools.reduce(ops.logical_or, dict.fromkeys(checks))

    return Observable(test, ", or ".join(dict.fromkeys(map(str, sets))), sets[0].event_rank)
