"""Rank-normalised split R-hat and bulk ESS, as ArviZ computes them, for many scalars at once.

Inside, draws are *halves*: an array (scalar, half of a chain, draw).
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyxmc.results.ranks import normal_scores

MIN_DRAWS = 4
MIN_ESS_CAP = 400  # no fit is asked for more effective draws
# Numbers handled at once: few enough to stay in the cache, and to bound memory whatever the model's size.
BLOCK_SIZE = 2**17
# The autocorrelation of a good chain is gone by this lag, and so few dot products are cheaper than an FFT.
DIRECT_LAGS = 16


@dataclass(frozen=True)
class Figures:
    """What a check found, with one entry a scalar. A figure that is not needed or has no meaning is NaN."""

    rhat: np.ndarray
    ess: np.ndarray
    not_finite: np.ndarray
    constant: np.ndarray
    nested_rhat: np.ndarray | None = None


def rhat_and_ess(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rank-normalised split R-hat, with folding, and bulk effective sample size.

    Both are NaN for a scalar that has a NaN or fewer than 4 draws a chain. A constant has an R-hat of NaN and
    an ESS equal to its number of draws. Unlike ArviZ, a single chain has an R-hat: that of its two halves.

    Parameters
    ----------
    draws
        Shape (chain, draw, ...).

    Returns
    -------
    rhat, ess
        Each of shape ``draws.shape[2:]``.

    Examples
    --------
    >>> from pyxmc.results import rhat_and_ess
    >>> rhat, ess = rhat_and_ess(np.random.default_rng(1).normal(size=(4, 1000, 3)))
    >>> bool(rhat.max() < 1.01 and ess.min() > 3000)
    True
    """
    draws = np.asarray(draws)
    if draws.ndim < 2:
        raise ValueError(f"draws must have shape (chain, draw, ...), not {draws.shape}.")
    rhats, sizes = np.full((2, math.prod(draws.shape[2:])), np.nan)
    if draws.size and draws.shape[1] >= MIN_DRAWS:
        for place, block in blocks([draws]):
            valid = ~np.isnan(block).any(axis=(1, 2))
            rhats[place], sizes[place] = np.where(valid, exact_figures(split_chains(block)), np.nan)
    return rhats.reshape(draws.shape[2:]), sizes.reshape(draws.shape[2:])


def rhat(draws: np.ndarray) -> np.ndarray:
    """The first result of `rhat_and_ess`."""
    return rhat_and_ess(draws)[0]


def bulk_ess(draws: np.ndarray) -> np.ndarray:
    """The second result of `rhat_and_ess`."""
    return rhat_and_ess(draws)[1]


def blocks(variables: Sequence[np.ndarray]) -> Iterator[tuple[slice, np.ndarray]]:
    """All the scalars of `variables` as f64 blocks (scalar, chain, draw), each with its place among them."""
    chains, draws = variables[0].shape[:2]
    total = sum(math.prod(values.shape[2:]) for values in variables)
    capacity = max(1, BLOCK_SIZE // (chains * draws))
    block = np.empty((min(capacity, total), chains, draws))
    done = filled = 0
    for values in variables:
        start, size = 0, math.prod(values.shape[2:])
        while start < size:
            taken = min(size - start, capacity - filled)
            block[filled : filled + taken] = _scalars(values, start, start + taken).transpose(2, 0, 1)
            start, filled = start + taken, filled + taken
            if filled == capacity or done + filled == total:
                yield slice(done, done + filled), block[:filled]
                done, filled = done + filled, 0


def _scalars(values: np.ndarray, start: int, stop: int) -> np.ndarray:
    if values.ndim <= 3 or values.flags.c_contiguous:
        return values.reshape(*values.shape[:2], -1)[:, :, start:stop]
    # Reshaping a strided view could copy all of it.
    index = np.unravel_index(np.arange(start, stop), values.shape[2:])
    return np.moveaxis(values, (0, 1), (-2, -1))[index].transpose(1, 2, 0)


def split_chains(block: np.ndarray) -> np.ndarray:
    """The halves of a block. The middle draw of an odd number is dropped."""
    scalars, chains, draws = block.shape
    if draws % 2:
        block = np.delete(block, draws // 2, axis=2)
    return block.reshape(scalars, 2 * chains, draws // 2)


def exact_figures(halves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """R-hat and bulk ESS of each scalar."""
    with np.errstate(all="ignore"):
        scores = normal_scores(halves)
        folded = normal_scores(np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True)))
        rhats = np.fmax(plain_rhat(scores), plain_rhat(folded))
        constant = (halves == halves[:, :1, :1]).all(axis=(1, 2))
        return np.where(constant, np.nan, rhats), np.where(constant, halves[0].size, plain_ess(scores))


def dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`np.vecdot` without BLAS, which wakes its threads for each long row: 100 times as slow on a busy machine."""
    return np.einsum("...i,...i->...", first, second)


def plain_rhat(halves: np.ndarray) -> np.ndarray:
    """The square root of the total variance over that within halves."""
    length = halves.shape[2]
    means = halves @ np.full(length, 1 / length, halves.dtype)
    deviations = (halves - means[:, :, None]).reshape(len(halves), -1)
    within = dots(deviations, deviations) / (halves.shape[1] * (length - 1))
    return np.sqrt(means.var(axis=1, ddof=1) / within + (length - 1) / length)


def plain_ess(halves: np.ndarray) -> np.ndarray:
    """The effective sample size, from autocorrelations pooled over halves."""
    scalars, count, length = halves.shape
    size = count * length
    means = halves.mean(axis=2)
    between = means.var(axis=1, ddof=1)
    lags = min(DIRECT_LAGS, length)
    # With zeros after each half, one dot product of a row with its shifted self sums over all of them.
    padded = np.zeros((scalars, count, length + lags), halves.dtype)
    deviations = np.subtract(halves, means[:, :, None], out=padded[:, :, :length])
    rows = padded.reshape(scalars, -1)
    shifted = sliding_window_view(rows, rows.shape[1] - lags + 1, axis=1)
    time, ended = _autocorrelation_time(dots(shifted, shifted[:, :1]) / size, between, length)
    if not ended.all():
        padded_length = 1 << (2 * length - 1).bit_length()
        spectrum = np.fft.rfft(deviations[~ended], padded_length)
        power = (spectrum.real**2 + spectrum.imag**2).sum(axis=1)
        autocovariance = np.fft.irfft(power, padded_length)[:, :length] / size
        time[~ended] = _autocorrelation_time(autocovariance, between[~ended], length)[0]
    return size / np.maximum(time, 1 / math.log10(size))


def _autocorrelation_time(
    autocovariance: np.ndarray, between: np.ndarray, length: int
) -> tuple[np.ndarray, np.ndarray]:
    """Geyer's initial monotone sequence estimate, and whether the lags given reached the sequence's end."""
    variance = autocovariance[:, :1]
    rho = 1 - (variance * length / (length - 1) - autocovariance) / (variance + between[:, None])
    rho[:, 0] = 1
    last = max((length - 3) // 2, 0)
    available = min(rho.shape[1] // 2, last + 1)
    pairs = rho[:, 0 : 2 * available : 2] + rho[:, 1 : 2 * available : 2]
    stops = ~(pairs > 0)
    stops[:, last:] = True
    end, row = stops.argmax(axis=1), np.arange(len(rho))
    total = np.sum(np.minimum.accumulate(pairs, axis=1), axis=1, where=np.arange(available) < end[:, None])
    # Keeping half of the closing pair lowers the estimate's variance for antithetic chains.
    closing = rho[row, 2 * end]
    closing = np.where((closing > 0) | (pairs[row, end] >= 0), closing, 0)
    return 2 * total - 1 + closing, stops[row, end]
