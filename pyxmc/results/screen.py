"""A quick estimate of R-hat and ESS, which leaves only the doubtful scalars to the exact computation.

It is the same rank-based statistic, so heavy tails and unequal scales cannot slip past it. It saves the
argsort and the handling of ties: each draw is rounded, its position is written into the bits that this frees,
and the keys are sorted as plain numbers. A scalar whose ranks the rounding could have disturbed is doubtful.
"""

import numpy as np

from pyxmc.results.diagnostics import plain_ess, plain_rhat
from pyxmc.results.moment_screen import plainly_healthy
from pyxmc.results.ranks import sorted_scores

# Up to this many draws, a position and 10 bits of mantissa fit in an f32.
NARROW_KEYS_UP_TO = 2**13
# Equal keys are ranked by position. A run of them that spans a step of this share of the draws is too long.
TIED_SHARE = 1 / 200
# The margins cover what shorter runs can do to the figures.
RHAT_MARGIN = 0.003
ESS_MARGIN = 1.25


def doubtful(halves: np.ndarray, max_rhat: float, min_ess: float) -> np.ndarray:
    """Which scalars may have an R-hat above `max_rhat` or a bulk ESS under `min_ess`."""
    if (suspect := ~plainly_healthy(halves, max_rhat, min_ess)).any():
        suspect[suspect] = _doubtful_by_rank(halves[suspect], max_rhat, min_ess)
    return suspect


def _doubtful_by_rank(halves: np.ndarray, max_rhat: float, min_ess: float) -> np.ndarray:
    rows = halves.reshape(len(halves), -1)
    count = rows.shape[1]
    with np.errstate(all="ignore"):
        # Rounding is relative, so measure from inside the distribution.
        keys = np.empty(rows.shape, np.float32 if count <= NARROW_KEYS_UP_TO else np.float64)
        np.subtract(rows, rows[:, -1:], out=keys, casting="same_kind")
        folded = keys.copy()
        scores, clear = _rough_scores(keys)
        folded -= (keys[:, count // 2 - 1, None] + keys[:, count // 2, None]) / 2
        folded_scores, folded_clear = _rough_scores(np.abs(folded, out=folded))
        scores, folded_scores = scores.reshape(halves.shape), folded_scores.reshape(halves.shape)
        clear &= folded_clear
        clear &= np.maximum(plain_rhat(scores), plain_rhat(folded_scores)) < max_rhat - RHAT_MARGIN
        return ~(clear & (plain_ess(scores) > min_ess * ESS_MARGIN))


def _rough_scores(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Normal scores of each row, and whether they can be trusted. Leaves `keys` rounded and sorted."""
    count = keys.shape[1]
    position_mask = (1 << (count - 1).bit_length()) - 1
    bits = keys.view(f"i{keys.itemsize}")
    bits &= ~position_mask
    bits |= np.arange(count, dtype=bits.dtype)
    keys.sort()
    steps = bits[:, :: max(1, int(count * TIED_SHARE))] & ~position_mask
    # An infinity became NaN when it took its position, and NaN sorts last.
    trusted = (steps[:, 1:] != steps[:, :-1]).all(axis=1) & np.isfinite(keys[:, 0] + keys[:, -1])
    scores = np.zeros_like(keys)
    table = sorted_scores(count).astype(keys.dtype)
    for row in np.flatnonzero(trusted):
        scores[row][(bits[row] & position_mask).astype(np.intp)] = table
    return scores, trusted
