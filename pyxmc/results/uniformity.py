"""Exact tests of whether ranks are uniform on 0 to `top`. Ranks are arrays (fit, quantity)."""

from __future__ import annotations

import numpy as np

from pyxmc.results.ranks import sorted_scores

SMALLEST_P = 1e-10  # below which the sums here are mostly rounding
_SCORE_UNIT = 1 / 32  # scores are whole numbers of this, so that the law of their sum is a convolution


def shift_test(ranks: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """By how many of its sds the posterior lies above the truth, and the p-value of that."""
    scores = sorted_scores(top + 1)
    return -scores[ranks].mean(axis=0) / scores.std(), _p_of_sum(ranks, scores)


def width_test(ranks: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """The posterior's sd over the truth's root mean square distance from it, and the p-value of that."""
    squares = sorted_scores(top + 1) ** 2
    with np.errstate(divide="ignore"):  # every rank may be the median
        return np.sqrt(squares.mean() / squares[ranks].mean(axis=0)), _p_of_sum(ranks, squares)


def shape_test(ranks: np.ndarray, top: int) -> np.ndarray:
    """The level at which the ECDF touches the simultaneous band of Sailynoja et al. (arXiv:2103.10522)."""
    from scipy.stats import binom

    counts, shares = np.arange(len(ranks) + 1), np.arange(1, top + 1)[:, None] / (top + 1)
    # For each rank but the last, the nearer tail's chance of each count of ranks up to it.
    tails = np.minimum(binom.cdf(counts, len(ranks), shares), binom.sf(counts - 1, len(ranks), shares))
    steps = np.arange(top)
    least = [tails[steps, np.bincount(row, minlength=top).cumsum()[:top]].min() for row in ranks.T]
    levels, places = np.unique(least, return_inverse=True)
    # The mirror image of a count has the same chance, but for rounding.
    escapes = [1 - _chance_of_staying(tails > level * (1 + 1e-9)) for level in levels]
    return np.clip(escapes, SMALLEST_P, 1.0)[places]


def _p_of_sum(ranks: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Twice the nearer tail of the sum of the ranks' scores."""
    whole = np.rint((scores - scores.min()) / _SCORE_UNIT).astype(int)
    length = 1 << (len(ranks) * int(whole.max())).bit_length()
    law = np.fft.irfft(np.fft.rfft(np.bincount(whole) / len(whole), length) ** len(ranks), length)
    tails = np.minimum(law.cumsum(), law[::-1].cumsum()[::-1])
    return np.clip(2 * tails[whole[ranks].sum(axis=0)], SMALLEST_P, 1.0)


def _chance_of_staying(band: np.ndarray) -> float:
    """That the cumulative counts of uniform ranks are all in `band`, a mask (rank, count).

    The counts of the ranks are independent Poisson variables, given that they add up to the number of fits.
    """
    from scipy.stats import poisson

    fits = band.shape[1] - 1
    step = poisson.pmf(np.arange(fits + 1), fits / (len(band) + 1))
    step = step[: np.flatnonzero(step > 1e-20)[-1] + 1]
    chances = step
    for allowed in band:
        chances = np.convolve(chances[: fits + 1] * allowed[: len(chances)], step)
    return float(chances[fits] / poisson.pmf(fits, fits))
