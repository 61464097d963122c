"""What a constraint is, and how one extends over more axes."""

from __future__ import annotations

from dataclasses import dataclass

from pyxmc import graph
from pyxmc.graph import Node, ops
from pyxmc.math.tensor import Value, apply

TOLERANCE = 1e-6  # for equalities; wide enough for data that were once f32


class Constraint:
    """A set of scalars, or of arrays with `event_rank` axes."""

    @property
    def event_rank(self) -> int:
        return 0

    @property
    def discrete(self) -> bool:
        return False

    def contains(self, x: Value) -> Value:
        """Whether each event of `x` is in the set.

        Examples
        --------
        >>> px.constraints.ordered.contains([[1, 2], [2, 1]]).tolist()
        [True, False]
        """
        return apply(self.check, x)

    def check(self, x: Node) -> Node:
        """`contains`, on a node."""
        raise NotImplementedError

    def quick_check(self, x: Node) -> Node:
        """The check of a symbolic argument. It may let NaN and infinity by, which spoil a density anyway."""
        return self.check(x)


def all_of_last(condition: Node, rank: int) -> Node:
    """Whether the condition holds throughout the last `rank` axes."""
    if rank == 0:
        return condition
    return ops.equal(sum_of_last(~condition, rank), 0.0)


def sum_of_last(x: Node, rank: int = 1) -> Node:
    return graph.reduce_sum(x, range(max(x.ndim - rank, 0), x.ndim))


@dataclass(frozen=True, eq=False)
class Array(Constraint):
    """Members of `element`, with `rank` more axes counted as part of the event."""

    element: Constraint
    rank: int

    @property
    def event_rank(self) -> int:
        return self.element.event_rank + self.rank

    @property
    def discrete(self) -> bool:
        return self.element.discrete

    def check(self, x: Node) -> Node:
        return all_of_last(self.element.check(x), self.rank)

    def quick_check(self, x: Node) -> Node:
        return all_of_last(self.element.quick_check(x), self.rank)

    def __str__(self) -> str:
        return f"an array whose every element is {self.element}"


def array(element: Constraint, rank: int = 1) -> Constraint:
    """`element`, with `rank` more axes in its event: `array(positive)` is a vector of positive numbers."""
    return Array(element, rank) if rank else element
