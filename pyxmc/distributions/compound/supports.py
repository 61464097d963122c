"""The supports of compound distributions, from those of their parts."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence

from pyxmc import graph
from pyxmc.distributions import constraints
from pyxmc.distributions.arguments import holds
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.compound.wrapper import component, components
from pyxmc.distributions.constraints import Constraint, IntegerInterval, Interval, is_infinite
from pyxmc.errors import ModelError
from pyxmc.graph import Node, ops
from pyxmc.math.tensor import Tensor, Value


def clipped(support: Interval, lower: Value, upper: Value) -> Interval:
    """The part of a support between two bounds, which are included. None is no bound."""
    bounds = constraints.interval(lower, upper, closed=True)
    low, high = bounds.lower, bounds.upper
    if support.discrete:
        low, high = -ops.floor(-low), ops.floor(high)
    kind = IntegerInterval if support.discrete else Interval
    closed = (support.closed[0] or bounds.closed[0], support.closed[1] or bounds.closed[1])
    return kind(_tighter(ops.maximum, support.lower, low), _tighter(ops.minimum, support.upper, high), closed)


def _tighter(choose: Callable[[Node, Node], Node], own: Node, given: Node) -> Node:
    if is_infinite(given):
        return own
    return given if is_infinite(own) else choose(own, given)


def _equal(a: object, b: object) -> bool:
    if isinstance(a, Node) and isinstance(b, Node):
        return a is b or (a.constant and b.constant and holds(ops.equal(a, b)))
    if isinstance(a, Constraint) and isinstance(b, Constraint):
        return same(a, b)
    return a == b


def same(a: Constraint, b: Constraint) -> bool:
    """Whether two sets are known to be equal, but for the ends of an interval."""
    fields = (name for name in vars(a) if name != "closed")
    return type(a) is type(b) and all(_equal(getattr(a, name), getattr(b, name)) for name in fields)


def supports_along_last_axis(distribution: Distribution, count: int) -> list[Constraint]:
    """The supports at each position of the last batch axis, or just one if it is the same at all."""
    first = component(distribution, 0).support
    if first is distribution.support:
        return [first]
    return [part.support for part in components(distribution, count)]


def hull(owner: Distribution, supports: Sequence[Constraint]) -> Constraint:
    """The smallest interval that holds some intervals, or the one support that other distributions share."""
    first, name = supports[0], type(owner).__name__
    if any(support.discrete != first.discrete for support in supports):
        raise ModelError(
            f"{name} cannot mix discrete and continuous distributions: a mass and a density do not add. "
            "For extra zeros, use a Hurdle distribution."
        )
    intervals = [support for support in supports if isinstance(support, Interval)]
    if len(intervals) < len(supports):
        for support in supports:
            if not same(first, support):
                raise ModelError(f"{name} cannot mix {first} with {support}; their supports must be equal.")
        return first
    closed = (any(each.closed[0] for each in intervals), any(each.closed[1] for each in intervals))
    if all(same(first, support) for support in supports):
        return dataclasses.replace(intervals[0], closed=closed)
    lower = functools.reduce(functools.partial(_looser, ops.minimum), [each.lower for each in intervals])
    upper = functools.reduce(functools.partial(_looser, ops.maximum), [each.upper for each in intervals])
    if first.discrete:
        return constraints.integer_interval(Tensor(lower), Tensor(upper))
    return constraints.interval(Tensor(lower), Tensor(upper), closed=closed)


def _looser(choose: Callable[[Node, Node], Node], a: Node, b: Node) -> Node:
    if a is b or is_infinite(a):
        return a
    return b if is_infinite(b) else choose(a, b)


def just_below(distribution: Distribution, x: Value) -> Value:
    """A point at which the CDF is P(X < x)."""
    if distribution.support.discrete:
        return Tensor(-ops.floor(-x.node) - 1.0)
    if distribution.has_atoms:
        return x - Tensor(
            ops.stop_gradient(graph.where(x.node < 1e308, abs(x.node) * 2.0**-52 + 1e-300, 0.0))
        )
    return x
