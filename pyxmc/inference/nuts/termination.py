"""When a trajectory ends: at a divergence or a U-turn.

A span is a run of 2**level consecutive leaves. Leaf number n closes one span for each trailing 1 bit of n, so
at most one span of each level waits for its other half. The trajectory so far is the one that waits at the level
of its depth. "First" and "last" are in the order of growth, in which the test is the same in both directions.
"""

import numpy as np

from pyxmc.inference.nuts.state import Chain
from pyxmc.kernels import inv_mass_apply

MAX_ENERGY_ERROR = 1000.0


def is_divergent(energy_error: float) -> bool:
    """A gradient that is not finite has reached the energy through the momentum."""
    return not np.isfinite(energy_error) or energy_error > MAX_ENERGY_ERROR


def _turned(chain: Chain, first: np.ndarray, last: np.ndarray, total: np.ndarray) -> bool:
    along = inv_mass_apply(total, chain.inverse_metric)
    return np.dot(first, along) <= 0.0 or np.dot(last, along) <= 0.0


def merge_span(chain: Chain, level: int) -> bool:
    """Join the newest span to the one that waits for it. True if the two together have turned."""
    first, last, total = chain.waiting_first[level], chain.waiting_last[level], chain.waiting_sum[level]
    whole = _turned(chain, first, chain.momentum, total + chain.span_sum)
    left_and_one = _turned(chain, first, chain.span_first, total + chain.span_first)
    right_and_one = _turned(chain, last, chain.momentum, last + chain.span_sum)
    chain.span_first[:] = first
    chain.span_sum += total
    return whole or left_and_one or right_and_one


def begin_span(chain: Chain) -> None:
    """The newest leaf, as a span by itself."""
    chain.span_first[:] = chain.momentum
    chain.span_sum[:] = chain.momentum


def leave_span_waiting(chain: Chain, level: int) -> None:
    chain.waiting_first[level] = chain.span_first
    chain.waiting_last[level] = chain.momentum
    chain.waiting_sum[level] = chain.span_sum
