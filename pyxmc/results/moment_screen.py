"""The first and quickest look at R-hat and ESS, for scalars whose draws are close to normal.

Such draws are nearly their own normal scores, so nothing need be sorted. A scalar of any other shape, or with
figures anywhere near the limits, is left to `screen`.
"""

import numpy as np

_LARGEST_SKEWNESS = 0.7
_KURTOSIS = (2.2, 5.0)
_MEAN_DEVIATION = (0.73, 0.85)  # in standard deviations; a normal's is 0.80
_RHAT_MARGIN = 0.004
FOLDED_MARGIN = 0.0055  # a chain that is stuck at the median has lower scores than roots show
# Means of batches that are 2.5 times the longest allowed autocorrelation time see about 80% of it, give or take 11%.
_BATCH_LENGTH = 2.5
_ESS_MARGIN = 2.0
_FEWEST_BATCHES = 100
_PARTS_A_HALF = 3


def plainly_healthy(halves: np.ndarray, max_rhat: float, min_ess: float) -> np.ndarray:
    """Which scalars are surely within the limits. `halves` is (scalar, half of a chain, draw)."""
    scalars, count, length = halves.shape
    size = count * length
    batch = int(_BATCH_LENGTH * size / min_ess)
    batches = length // batch if batch else 0
    if batches * count < _FEWEST_BATCHES:
        return np.zeros(scalars, bool)
    with np.errstate(all="ignore"):
        z, folded, normal = nearly_scores(halves)
        means = _sums(z[:, :, : batches * batch].reshape(scalars, count, batches, batch)) / batch
        time = batch * _longest_time(means)
        rhat = np.maximum(_rhat(z) + _RHAT_MARGIN, _rhat(folded) + FOLDED_MARGIN)
        return normal & (rhat < max_rhat) & (time * min_ess * _ESS_MARGIN < size)


def nearly_scores(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Stand-ins for the normal scores of each `draws[i]` and of its folded draws, and whether they may be used."""
    rows = draws.reshape(len(draws), -1)
    z, square, normal = _standardised(rows)
    if (others := np.flatnonzero(~normal)).size:
        z[others], square[others], normal[others] = _standardised(_straightened(rows[others], z[others]))
    # The root of a half-normal is close to normal.
    folded = np.sqrt(np.sqrt(square, out=square), out=square)
    return z.reshape(draws.shape), folded.reshape(draws.shape), normal


def _longest_time(means: np.ndarray) -> np.ndarray:
    """The autocorrelation time in batches. A faint, slow drift shows only in longer ones, up to a whole half."""
    scalars, count, batches = means.shape
    times = []
    for parts in {1, min(_PARTS_A_HALF, batches), batches}:
        each = batches // parts
        sums = _sums(means[:, :, : parts * each].reshape(scalars, count * parts, each))
        times.append(np.vecdot(sums, sums) / (count * parts * each))
    return np.max(times, axis=0)


def _straightened(rows: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Ranks are the same after any increasing function. These bring in most scales, and moderately heavy tails."""
    positive = rows.min(axis=1) >= 0
    straight = np.arcsinh(0.7 * z)
    straight[positive] = np.cbrt(rows[positive].astype(np.float32))
    return straight


def _sums(values: np.ndarray) -> np.ndarray:
    """Along the last axis. A product with ones is several times as quick as `sum`."""
    return values @ np.ones(values.shape[-1], values.dtype)


def _standardised(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row with mean 0 and variance 1, its squares, and whether it has a normal's shape."""
    size = rows.shape[1]
    z = np.subtract(
        rows, _sums(rows)[:, None] / size, out=np.empty(rows.shape, np.float32), casting="same_kind"
    )
    z *= np.sqrt(size / np.vecdot(z, z))[:, None]
    square = np.abs(z)
    deviation = _sums(square) / size
    np.square(square, out=square)
    skewness, kurtosis = np.vecdot(square, z) / size, np.vecdot(square, square) / size
    normal = (np.abs(skewness) < _LARGEST_SKEWNESS) & _within(kurtosis, _KURTOSIS)
    return z, square, normal & _within(deviation, _MEAN_DEVIATION)


def _within(values: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    return (limits[0] < values) & (values < limits[1])


def _rhat(halves: np.ndarray) -> np.ndarray:
    """For values of order 1, whose moments about zero do not cancel."""
    count, length = halves.shape[1:]
    means = _sums(halves) / length
    mean_square = np.vecdot(means, means) / count
    within = (_sums(np.vecdot(halves, halves)) / (count * length) - mean_square) * length / (length - 1)
    between = (mean_square - (_sums(means) / count) ** 2) * count / (count - 1)
    return np.sqrt(between / within + (length - 1) / length)
