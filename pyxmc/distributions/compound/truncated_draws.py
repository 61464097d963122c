"""Exact draws from a truncated distribution: by rejection while that is quick, then by inverting the CDF."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from pyxmc import graph
from pyxmc.distributions.compound.normal_tail import draw_normal_between
from pyxmc.distributions.compound.roots import Increasing, first_root
from pyxmc.distributions.compound.supports import just_below
from pyxmc.distributions.continuous.normal import Normal
from pyxmc.distributions.formulas import variates
from pyxmc.errors import ModelError
from pyxmc.graph import Node, Shape
from pyxmc.math.tensor import Tensor, to_node

if TYPE_CHECKING:
    from pyxmc.distributions.compound.truncated import Truncated

_SMALLEST_ACCEPTANCE = 0.03  # an inversion costs about as much as 30 proposals


def draw_truncated(rng: np.random.Generator, truncated: Truncated, size: Shape) -> np.ndarray:
    base, support = truncated.base, truncated.support

    def flat(*nodes: Node) -> list[np.ndarray]:
        return [np.broadcast_to(array, size).ravel() for array in graph.evaluate(nodes)]

    above, lower, up_to = flat(just_below(base, Tensor(support.lower)).node, support.lower, support.upper)
    draws, pending = np.empty(above.shape), np.arange(above.size)
    # A continuous proposal exactly on the bound may have been held there from beyond it, as Beta's are below 1.
    within = np.less_equal if support.discrete or base.has_atoms else np.less
    # Whether to go on depends on which proposals fell inside, and not on their values, so it biases none.
    for done in range(truncated.max_n_steps if base.can_draw else 0):
        proposals = (
            base.select(pending, size).draw_batch(rng, pending.shape) if done else base.draw_batch(rng, size)
        )
        draws[pending] = proposals = proposals.ravel()
        inside = (proposals > above[pending]) & within(proposals, up_to[pending])
        pending = pending[~inside]
        if type(base) is Normal or not pending.size or inside.mean() < _SMALLEST_ACCEPTANCE:
            break
    if pending.size and type(base) is Normal:
        mu, sigma = flat(base.mu.node, base.sigma.node)
        draws[pending] = draw_normal_between(rng, *(each[pending] for each in (mu, sigma, above, up_to)))
    elif pending.size:
        draws[pending] = _invert(rng, truncated.select(pending, size), above[pending], up_to[pending])
    draws = np.maximum(draws, lower)  # beside a point mass, a float can lie between that and `above`
    return (variates.as_counts(base, draws) if support.discrete else draws).reshape(size)


def _invert(rng: np.random.Generator, part: Truncated, above: np.ndarray, up_to: np.ndarray) -> np.ndarray:
    (log_share,) = graph.evaluate([to_node(part._share(*part._ends()))])
    for empty in np.flatnonzero(~(np.broadcast_to(log_share, above.shape) > -np.inf)):
        raise ModelError(
            f"{type(part.base).__name__} has no mass in ({above[empty]:g}, {up_to[empty]:g}], "
            "so its truncation cannot be drawn from."
        )
    # Each draw is found in its smaller tail, whose probability keeps its digits.
    levels = (rng.integers(1 << 52, size=above.shape) + 0.5) * 2.0**-53  # in (0, 1/2)
    sides, draws = rng.integers(2, size=above.shape), np.empty(above.shape)
    for side in (0, 1):
        rows = np.flatnonzero(sides == side)
        level = levels[rows]
        ends = (-level, 1 - level) if side == 0 else (level - 1, level)
        excess = _excess(part.select(rows), side, level)
        draws[rows] = first_root(excess, (above[rows], up_to[rows]), ends, part.support.discrete)
    return draws


def _excess(part: Truncated, side: int, levels: np.ndarray) -> Callable[[np.ndarray], Increasing]:
    """For some rows, how far the lower tail is above its level, or the upper tail below."""

    def of_rows(rows: np.ndarray) -> Increasing:
        x = graph.placeholder(rows.shape)
        tail = part.select(rows)._tails(Tensor(x))[side].node
        function = graph.Interpreter(graph.optimise(graph.Function((x,), (tail,))))
        return lambda at: (1 - 2 * side) * (np.exp(function(at)[0]) - levels[rows])

    return of_rows
