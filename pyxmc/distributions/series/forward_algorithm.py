"""The likelihood of a hidden Markov model, with the states summed out.

The quick way carries probabilities and rescales them at each step. A state that is e^708 times less likely
than another then underflows and is lost. That cannot matter if every transition has probability at least d:
each state is refilled to at least d of the total at the next step, and what was lost is under 1e-307 / d² of
that. So the quick way is exact for d = 1e-100, and any smaller transition sends us to logarithms.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from pyxmc import graph
from pyxmc.distributions.arguments import holds
from pyxmc.distributions.constraints import all_of_last, sum_of_last
from pyxmc.distributions.series.on_demand import on_demand
from pyxmc.distributions.transforms.registry import with_last_axis
from pyxmc.graph import Node, ops
from pyxmc.math.normalising import log_sum_exp

_SMALLEST_SAFE_TRANSITION = 1e-100


def log_likelihood(initial: Node, transition: Node, log_emissions: Node) -> Node:
    """From weights (..., K), transitions (..., K, K) and emission log densities (..., T, K)."""
    length, states = log_emissions.shape[-2:]
    batch = graph.broadcast_shapes(initial.shape[:-1], transition.shape[:-2], log_emissions.shape[:-2])
    if length == 0:
        return graph.broadcast(ops.log(sum_of_last(initial)), batch)
    emissions, time = graph.broadcast(log_emissions, (*batch, length, states)), len(batch)
    first = ops.log(initial) + graph.index_axis(emissions, time, 0)
    later = graph.slice_axis(emissions, time, 1, length - 1)
    safe = all_of_last(transition >= _SMALLEST_SAFE_TRANSITION, transition.ndim)
    if transition.constant:
        return (_rescaled if holds(safe) else _in_logarithms)(first, transition, later)
    each = graph.broadcast(transition, (*batch, states, states))
    careful = on_demand(~safe, _in_logarithms, [first, each, later])
    return graph.where(safe, _rescaled(first, transition, later), careful)


def _less_largest(x: Node) -> tuple[Node, Node]:
    """`x` less its maximum over the states, and that maximum. It is added back, so needs no derivative."""
    largest = graph.reduce_max(ops.stop_gradient(x), [x.ndim - 1])
    shift = graph.where(ops.is_finite(largest), largest, 0.0)
    return x - with_last_axis(shift), shift


def _rescaled(first: Node, transition: Node, later: Node) -> Node:
    def step(carry: Sequence[Node], rows: Sequence[Node]) -> tuple[list[Node], list[Node]]:
        (weights,), (emitted,) = carry, rows
        # A power of two: it is exact, it needs no division, and its logarithm is its exponent.
        exponent = ops.exponent_field(ops.stop_gradient(sum_of_last(weights)))
        moved = graph.reduce_sum(with_last_axis(weights) * transition, [weights.ndim - 1])
        return [moved * emitted * with_last_axis(ops.power_of_two(-exponent))], [exponent]

    (first, first_shift), (later, shifts) = _less_largest(first), _less_largest(later)
    rows = graph.move_axis(ops.exp(later), -2, 0)
    (weights,), (exponents,) = graph.scan(step, [ops.exp(first)], [rows], rows.shape[0])
    removed = math.log(2) * graph.reduce_sum(exponents, [0]) + first_shift + sum_of_last(shifts)
    return ops.log(sum_of_last(weights)) + removed


def _in_logarithms(first: Node, transition: Node, later: Node) -> Node:
    log_transition, last = ops.log(transition), first.ndim - 1

    def step(carry: Sequence[Node], rows: Sequence[Node]) -> tuple[list[Node], list[Node]]:
        # Kept near zero, or a long series would round away the differences between states.
        weights, shift = _less_largest(carry[0])
        return [log_sum_exp(with_last_axis(weights) + log_transition, [last]) + rows[0]], [shift]

    rows = graph.move_axis(later, -2, 0)
    (weights,), (shifts,) = graph.scan(step, [first], [rows], rows.shape[0])
    return log_sum_exp(weights, [last]) + graph.reduce_sum(shifts, [0])
