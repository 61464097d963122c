"""Reading `observed=`, and checking it against the support."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.distributions import constraints
from pyxmc.distributions.arguments import offender, place, shown
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.constraints import Constraint, Interval, all_of_last
from pyxmc.distributions.narrowing import bounds_of, element_of
from pyxmc.errors import DataError, ModelError
from pyxmc.graph import Node
from pyxmc.graph.leaves import private_array
from pyxmc.math.tensor import is_symbolic, to_node


def as_observations(value: Any) -> np.ndarray:
    """A read-only f64 copy, with NaN for whatever is masked, None or NA."""
    if is_symbolic(value):
        if not (node := to_node(value)).constant:
            raise ModelError(
                "observed= takes data, but this depends on a variable. Move that part into the "
                "arguments, or use px.Potential with the Jacobian that the change needs."
            )
        value = graph.evaluate([node])[0]
    values = private_array(graph.as_array(value).astype(np.float64, copy=False))
    values.flags.writeable = False
    return values


def missing_events(values: np.ndarray, rank: int) -> np.ndarray:
    """Whether each event has a missing element."""
    return np.asarray(np.isnan(values).any(axis=tuple(range(values.ndim - rank, values.ndim))))


def density_of_observed(distribution: Distribution, support: Constraint, narrowed: bool, value: Node) -> Node:
    """The log density of data that have passed `check_support`, with what that could not check."""
    support = element_of(support)
    checked = isinstance(support, Interval) and all(bound.constant for bound in bounds_of(support))
    density = distribution.log_density(value, in_support=checked)
    if checked or not narrowed:
        return density
    inside = all_of_last(support.check(value), max(distribution.event_rank - support.event_rank, 0))
    inside = graph.reshape(inside, inside.shape + (1,) * (density.ndim - inside.ndim))
    return graph.ops.select(inside, density, -np.inf)


def check_support(values: np.ndarray, support: Constraint, family: str) -> None:
    """Refuse data that no values of the parameters could explain."""
    support = element_of(support)
    if isinstance(support, Interval) and not (support.lower.constant and support.upper.constant):
        lower = support.lower if support.lower.constant else constraints.real.lower
        upper = support.upper if support.upper.constant else constraints.real.upper
        closed = (support.closed[0] and support.lower.constant, support.closed[1] and support.upper.constant)
        support = replace(support, lower=lower, upper=upper, closed=closed)
    value = graph.placeholder(values.shape)
    check = support.check(value)
    if graph.placeholders([check]) != [value]:
        return
    valid = np.asarray(
        graph.evaluate([check], {value: values})[0] | missing_events(values, support.event_rank)
    )
    if not valid.all():
        bad, index = offender(values, valid, support.event_rank)
        others = f", and {more} more are outside too" if (more := np.count_nonzero(~valid) - 1) else ""
        raise DataError(
            f"Each {family} observation must be {_at(support, index, values.shape)}, but it is {shown(bad)}"
            f"{place(index)}{others}. Correct the data, mark it as missing with NaN, or choose another distribution."
            + _advice_on_codes(values, support)
        )


def _at(support: Constraint, index: tuple[int, ...], shape: tuple[int, ...]) -> Constraint:
    """With the bounds of one observation."""
    if not isinstance(support, Interval):
        return support
    bounds = graph.evaluate([support.lower, support.upper])
    lower, upper = (graph.literal(float(np.broadcast_to(bound, shape)[index])) for bound in bounds)
    return replace(support, lower=lower, upper=upper)


def _advice_on_codes(values: np.ndarray, support: Constraint) -> str:
    if isinstance(support, Interval) and support.discrete and support.upper.shape == ():
        low, high, (last,) = np.nanmin(values), np.nanmax(values), graph.evaluate([support.upper])
        if low >= 1 and high == last + 1:
            return " If they are codes that start at 1, subtract 1 to make them 0-based, or use px.index."
        if low == -1 and high <= last < np.inf:
            return " pandas codes a missing label as -1."
    return ""
