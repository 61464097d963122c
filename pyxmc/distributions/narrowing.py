"""The intersection of a distribution's support with a variable's `constraint=`."""

from __future__ import annotations

from pyxmc import graph
from pyxmc.distributions import constraints
from pyxmc.distributions.arguments import holds
from pyxmc.distributions.constraints import Array, Constraint, IntegerInterval, Interval, Ordered, SumToZero
from pyxmc.errors import ModelError
from pyxmc.graph import Node, ops

# The interval in which the elements of each kind of structured value lie, where it is not the real line.
_RANGES: dict[type[Constraint], Interval] = {
    constraints.Simplex: constraints.open_unit_interval,
    constraints.CholeskyCorr: constraints.interval(-1, 1),
    constraints.Correlation: constraints.interval(-1, 1),
}


def element_of(constraint: Constraint) -> Constraint:
    """The constraint without the axes that only group independent members into one event."""
    while isinstance(constraint, Array):
        constraint = constraint.element
    return constraint


def bounds_of(constraint: Constraint) -> tuple[Node, ...]:
    inner = element_of(constraint)
    inner = inner.element if isinstance(inner, Ordered) else inner
    return (inner.lower, inner.upper) if isinstance(inner, Interval) else ()


def narrow(support: Constraint, constraint: Constraint) -> tuple[Constraint, bool]:
    """The values in both sets, and whether that may be fewer than the support has."""
    if not isinstance(constraint, Constraint):
        raise ModelError(
            f"constraint= takes one of px.constraints, such as interval(0, 1), not {constraint!r}."
        )
    outer, inner = element_of(support), element_of(constraint)
    if outer.discrete != inner.discrete:
        advice = " Use px.constraints.integer_interval." if outer.discrete else ""
        raise ModelError(f"Its value is {support}, so it cannot be constrained to be {constraint}.{advice}")
    if _includes(inner, outer):
        return support, False
    if _includes(outer, inner) and (
        inner is constraints.circular or not isinstance(inner, Interval | Ordered)
    ):
        return inner, True
    first, second = (part.element if isinstance(part, Ordered) else part for part in (outer, inner))
    if isinstance(first, Interval) and isinstance(second, Interval):
        both = _intersect(first, second)
        return (both if first is outer and second is inner else Ordered(both)), True
    raise ModelError(
        f"Its value is {support}, and no transform keeps that while making it {constraint}. "
        "Give the constraint to px.Flat, and add the density with px.Potential if it is valid there."
    )


def _includes(outer: Constraint, inner: Constraint) -> bool:
    """Whether `inner` surely lies within `outer`, but perhaps for the ends of a continuous interval."""
    if isinstance(outer, Ordered):
        return isinstance(inner, Ordered) and _includes(outer.element, inner.element)
    if isinstance(outer, SumToZero):
        return isinstance(inner, SumToZero) and inner.axes >= outer.axes
    if not isinstance(outer, Interval):
        return type(outer) is type(inner)
    inner = inner.element if isinstance(inner, Ordered) else inner
    span = inner if isinstance(inner, Interval) else _RANGES.get(type(inner), constraints.real)
    return _at_most(outer.lower, span.lower) and _at_most(span.upper, outer.upper)


def _at_most(a: Node, b: Node) -> bool:
    if a is b or graph.is_literal(a, -float("inf")) or graph.is_literal(b, float("inf")):
        return True
    return a.constant and b.constant and holds(a <= b)


def _intersect(a: Interval, b: Interval) -> Interval:
    if _at_most(a.lower, b.lower) or _at_most(b.lower, a.lower):
        lower = b.lower if _at_most(a.lower, b.lower) else a.lower
    else:
        lower = ops.maximum(a.lower, b.lower)
    if _at_most(a.upper, b.upper) or _at_most(b.upper, a.upper):
        upper = a.upper if _at_most(a.upper, b.upper) else b.upper
    else:
        upper = ops.minimum(a.upper, b.upper)
    room = lower <= upper if a.discrete else lower < upper
    if room.constant and not holds(room):
        raise ModelError(f"Its constraint leaves no values: it must be {a} and {b}.")
    closed = (not constraints.is_infinite(lower), not constraints.is_infinite(upper))
    return (IntegerInterval if a.discrete else Interval)(lower, upper, closed)
