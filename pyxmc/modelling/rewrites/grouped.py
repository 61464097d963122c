"""A normal likelihood, from the count, mean and spread of the outcomes in rows with the same predictors.

Within such a group, Σ (y - μ)² = n (ȳ - μ)² + Σ (y - ȳ)², whatever functions of the unknowns μ and σ are.
"""

from __future__ import annotations

import math

import numpy as np

from pyxmc import graph
from pyxmc.graph import Node, ops
from pyxmc.graph.rows import find_rows
from pyxmc.graph.structure import unbroadcast
from pyxmc.modelling.rewrites.cost import operations, pays
from pyxmc.modelling.rewrites.kinds import SORTING, Kinds, find_kinds


def by_group(
    outcomes: np.ndarray, mu: Node, sigma: Node, valid: Node, density: Node, most: float
) -> Node | None:
    """The total of -½ ((y - μ) / σ)² - log σ over the outcomes that are not NaN, or -inf unless all is `valid`.

    None unless that beats the `density` of each row, and takes fewer than `most` operations.
    """
    rows = find_rows([graph.broadcast(node, outcomes.shape) for node in (mu, sigma, valid)])
    if rows is None or (kinds := find_kinds(rows)) is None or kinds.bucket >= rows.length:
        return None
    with np.errstate(all="ignore"):
        counts, means, spreads, total_spread = _statistics(kinds, outcomes)
    if not (np.isfinite(means).all() and np.isfinite(total_spread)):
        return None
    mu, sigma, valid = kinds.outputs()
    # With `scale`, the padding and groups that are all missing add nothing, whatever their μ and σ.
    between = graph.reduce_sum(ops.scale(counts, ops.square((graph.data(means) - mu) * (1 / sigma))))
    if (single := unbroadcast(sigma)).size == 1:
        sigma, counts, spreads = single, counts.sum(), total_spread
    within = graph.reduce_sum(ops.square(ops.scale(spreads, 1 / sigma)))
    value = -0.5 * (between + within) - graph.reduce_sum(ops.scale(counts, ops.log(sigma)))
    total = ops.select(ops.equal(graph.reduce_sum(~unbroadcast(valid)), 0.0), value, -math.inf)
    before, after = (operations([node], rows.shared()) for node in (graph.total(density), total))
    return total if after < most and pays(before, after, SORTING * rows.length) else None


def _statistics(kinds: Kinds, outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """n, ȳ and the root of Σ (y - ȳ)² for each group, and the root of that sum over all groups."""
    present = ~np.isnan(outcomes)
    counts = kinds.sums(present)
    means, deviations = np.zeros(counts.shape), np.where(present, outcomes, 0.0)
    for _ in range(2):  # the second pass restores the digits that a large offset cost the first
        means += kinds.sums(deviations) / np.maximum(counts, 1)
        deviations = np.where(present, outcomes - means[kinds.of_row], 0.0)
    # In each group's own unit, so that no square overflows or underflows.
    units = kinds.sums(np.abs(deviations))
    scaled = deviations / np.where(units > 0, units, 1.0)[kinds.of_row]
    spreads = units * np.sqrt(kinds.sums(scaled**2))
    return counts, means, spreads, np.hypot.reduce(spreads.ravel())
