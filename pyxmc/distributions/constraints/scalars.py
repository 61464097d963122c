"""Intervals of real numbers, whole numbers and angles."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from pyxmc import graph
from pyxmc.distributions.constraints.base import Constraint
from pyxmc.graph import Node, ops
from pyxmc.math.tensor import Value, to_node


def is_infinite(bound: Node) -> bool:
    """Whether a bound is written as infinite, and so is no bound."""
    return graph.is_literal(bound, math.inf) or graph.is_literal(bound, -math.inf)


def shown_bound(bound: Node) -> str:
    if not bound.constant:
        return "a variable"
    value = graph.evaluate([bound])[0]
    return f"{value.flat[0]:g}" if value.size and (value == value.flat[0]).all() else "an array"


@dataclass(frozen=True, eq=False)
class Interval(Constraint):
    """The numbers between two bounds, which may be arrays, symbolic or infinite."""

    lower: Node
    upper: Node
    closed: tuple[bool, bool] = (False, False)

    def above_lower(self, x: Node) -> Node:
        return x >= self.lower if self.closed[0] else x > self.lower

    def below_upper(self, x: Node) -> Node:
        return x <= self.upper if self.closed[1] else x < self.upper

    def check(self, x: Node) -> Node:
        return self.above_lower(x) & self.below_upper(x)

    def quick_check(self, x: Node) -> Node:
        implied = x.op is ops.exp and self.closed[0] and graph.is_literal(self.lower, 0)
        above = graph.literal(True) if implied or is_infinite(self.lower) else self.above_lower(x)
        return above if is_infinite(self.upper) else above & self.below_upper(x)

    def __str__(self) -> str:
        left, right = "[" if self.closed[0] else "(", "]" if self.closed[1] else ")"
        return f"a number in {left}{shown_bound(self.lower)}, {shown_bound(self.upper)}{right}"


class IntegerInterval(Interval):
    """The whole numbers between two bounds, which are included."""

    @property
    def discrete(self) -> bool:
        return True

    def check(self, x: Node) -> Node:
        return super().check(x) & ops.equal(x, ops.floor(x))

    def quick_check(self, x: Node) -> Node:
        return super().quick_check(x) & ops.equal(x, ops.floor(x))

    def __str__(self) -> str:
        return super().__str__().replace("a number", "a whole number")


class Circular(Interval):
    """Angles from -pi to pi, where the two ends meet."""


def _bound(value: Value, missing: float) -> Node:
    node = graph.cast(to_node(missing if value is None else value), graph.FLOAT)
    if node.constant and node.args + node.shape == () and np.isinf(number := graph.evaluate([node])[0]):
        return graph.literal(float(number))
    return node


def interval(lower: Value, upper: Value, *, closed: bool | tuple[bool, bool] = False) -> Interval:
    """The numbers between two bounds. Each may be an array, symbolic, infinite or None.

    Examples
    --------
    >>> px.constraints.interval(0, 1).contains([0.5, 1.0]).tolist()
    [True, False]
    """
    low, high = _bound(lower, -math.inf), _bound(upper, math.inf)
    left, right = (closed, closed) if isinstance(closed, bool) else closed
    return Interval(low, high, (left and not is_infinite(low), right and not is_infinite(high)))


def greater_than(lower: Value, *, closed: bool = False) -> Interval:
    """The numbers above a bound."""
    return interval(lower, None, closed=closed)


def less_than(upper: Value, *, closed: bool = False) -> Interval:
    """The numbers below a bound."""
    return interval(None, upper, closed=closed)


def integer_interval(lower: Value, upper: Value) -> IntegerInterval:
    """The whole numbers from `lower` to `upper`, both included. None is no bound."""
    bounds = interval(lower, upper, closed=True)
    return IntegerInterval(bounds.lower, bounds.upper, bounds.closed)


real = interval(None, None)
extended_real = Interval(real.lower, real.upper, (True, True))
positive = greater_than(0)
nonnegative = greater_than(0, closed=True)
unit_interval = interval(0, 1, closed=True)
open_unit_interval = interval(0, 1)
circular = Circular(graph.literal(-math.pi), graph.literal(math.pi), (True, True))
integer = integer_interval(None, None)
nonnegative_integer = integer_interval(0, None)
positive_integer = integer_interval(1, None)
boolean = integer_interval(0, 1)
