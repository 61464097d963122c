"""Vectors that are ordered, or whose sum is fixed."""

from __future__ import annotations

from dataclasses import dataclass

from pyxmc import graph
from pyxmc.distributions.constraints.base import TOLERANCE, Constraint, all_of_last, sum_of_last
from pyxmc.distributions.constraints.scalars import Interval, nonnegative_integer, positive, real, shown_bound
from pyxmc.graph import Node, ops
from pyxmc.math.tensor import Value, to_node


class Vector(Constraint):
    @property
    def event_rank(self) -> int:
        return 1


@dataclass(frozen=True, eq=False)
class Ordered(Vector):
    """Vectors that increase strictly, with every element in `element`."""

    element: Interval

    def check(self, x: Node) -> Node:
        return all_of_last(self.element.check(x), 1) & self._increases(x)

    def quick_check(self, x: Node) -> Node:
        return all_of_last(self.element.quick_check(x), 1) & self._increases(x)

    @staticmethod
    def _increases(x: Node) -> Node:
        earlier, later = (graph.slice_axis(x, x.ndim - 1, k, max(x.shape[-1] - 1, 0)) for k in (0, 1))
        return all_of_last(earlier < later, 1)

    def __str__(self) -> str:
        return f"an increasing vector whose every element is {self.element}"


class Simplex(Vector):
    def check(self, x: Node) -> Node:
        return all_of_last(x >= 0.0, 1) & (abs(sum_of_last(x) - 1.0) <= TOLERANCE)

    def __str__(self) -> str:
        return "a vector of non-negative numbers that sum to 1"


@dataclass(frozen=True, eq=False)
class Counts(Vector):
    """Vectors of counts with a given total."""

    total: Node

    @property
    def discrete(self) -> bool:
        return True

    def check(self, x: Node) -> Node:
        return all_of_last(nonnegative_integer.check(x), 1) & ops.equal(sum_of_last(x), self.total)

    def __str__(self) -> str:
        return f"a vector of counts whose sum is n ({shown_bound(self.total)})"


@dataclass(frozen=True, eq=False)
class SumToZero(Constraint):
    """Arrays that sum to zero along each of their last `axes` axes. Call it to change that number."""

    axes: int = 1

    def __call__(self, axes: int) -> SumToZero:
        return SumToZero(axes)

    @property
    def event_rank(self) -> int:
        return self.axes

    def check(self, x: Node) -> Node:
        valid = graph.literal(True)
        for axis in range(x.ndim - self.axes, x.ndim):
            scale = 1.0 + graph.reduce_sum(abs(x), [axis])
            valid &= all_of_last(abs(graph.reduce_sum(x, [axis])) < TOLERANCE * scale, self.axes - 1)
        return valid

    def __str__(self) -> str:
        return f"an array that sums to zero along each of its last {self.axes} axes"


def counts(total: Value) -> Counts:
    """Vectors of counts that sum to `total`."""
    return Counts(to_node(total))


ordered = Ordered(real)
positive_ordered = Ordered(positive)
simplex = Simplex()
sum_to_zero = SumToZero()
