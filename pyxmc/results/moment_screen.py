"""The first and quickest look at R-hat and ESS, for scalars whose draws are close to normal.

Such draws are nearly their own normal scores, so nothing need be sorted. A scalar of any other shape, or with
figures anywhere near the limits, is left to `screen`.
"""

import numpy as np

_LARGEST_SKEWNESS = 0.7
_LEAST_KURTOSIS, _LARGEST_KURTOSIS = 2.2, 5.0
_MEAN_DEVIATION = (0.73, 0.85)  # in standard deviations; a normal's is 0.80
_RHAT_MARGIN = 0.004
_FOLDED_MARGIN = 0.006  # stand-ins for the folded draws are the rougher
_TIED_MARGIN = 0.0075  # and rougher still where a discrete scalar has many draws at its median
_CORE = 0.6  # the root of a distance from the median, in standard deviations
# Means of batches that are 2.5 times the longest allowed autocorrelation time see about 80% of it, give or take 11%.
_BATCH_LENGTH = 2.5
_ESS_MARGIN = 2.4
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
        (z, *spreads), normal = nearly_scores(halves)
        means = _sums(z[:, :, : batches * batch].reshape(scalars, count, batches, batch)) / batch
        time = batch * _longest_time(means)
        tied = np.array([np.count_nonzero(row) for row in spreads[0] == 0]) > size / 50
        margin = np.where(tied, _TIED_MARGIN, _FOLDED_MARGIN)
        rhat = np.maximum(_rhat(z) + _RHAT_MARGIN, np.maximum(*map(_rhat, spreads)) + margin)
        return normal & (rhat < max_rhat) & (time * min_ess * _ESS_MARGIN < size)


def nearly_scores(draws: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """A stand-in for the normal scores of each `draws[i]`, two for its folded draws, and whether they may be used.

    In the first of the two, a chain's wide tails can make up for a crowd of its draws at the median, where in
    ranks they do not. So the second sees only the core.
    """
    rows = draws.reshape(len(draws), -1)
    z, normal = _standardised(rows)
    folded = _folded(z)
    # A row whose variance is beyond f32 has become zeros, infinities or NaN.
    if (others := np.flatnonzero(~normal & _within(np.abs(z[:, 0]), (0, np.inf)))).size:
        z[others], normal[others] = _standardised(_straightened(rows[others], z[others]))
    return [x.reshape(draws.shape) for x in (z, folded, np.minimum(folded, _CORE))], normal


def _folded(z: np.ndarray) -> np.ndarray:
    """Roots of the distances from the median. That of a half-normal is close to normal.

    Neither the mean nor straightened draws will do, since they put the distances in another order.
    """
    middle = z.shape[1] // 2
    folded = np.partition(z, middle)
    np.subtract(z, folded[:, middle, None].copy(), out=folded)
    return np.sqrt(np.abs(folded, out=folded), out=folded)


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
    """Ranks are the same after any increasing function. These bring in most scales, and moderately heavy tails.

    They take only square roots, since `cbrt` or `arcsinh` costs more than ranking on a CPU without AVX-512.
    """
    positive = rows.min(axis=1) >= 0
    straight = z / np.sqrt(np.sqrt(1 + np.square(z)))
    fourth_root = np.sqrt(np.sqrt(rows[positive].astype(np.float32)))
    straight[positive] = fourth_root * np.sqrt(fourth_root)
    return straight


def _sums(values: np.ndarray) -> np.ndarray:
    """Along the last axis. A product with ones is several times as quick as `sum`."""
    return values @ np.ones(values.shape[-1], values.dtype)


def _standardised(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row with mean 0 and variance 1, and whether it has a normal's shape."""
    size = rows.shape[1]
    z = np.subtract(
        rows, _sums(rows)[:, None] / size, out=np.empty(rows.shape, np.float32), casting="same_kind"
    )
    z *= np.sqrt(size / np.vecdot(z, z))[:, None]
    square = np.abs(z)
    deviation = _sums(square) / size
    np.square(square, out=square)
    skewness, kurtosis = np.vecdot(square, z) / size, np.vecdot(square, square) / size
    normal = (np.abs(skewness) < _LARGEST_SKEWNESS) & (kurtosis < _LARGEST_KURTOSIS)
    # Skewness with little kurtosis means a short tail. A chain that is caught in it is far out in ranks only.
    normal &= kurtosis - 2 * skewness**2 > _LEAST_KURTOSIS
    return z, normal & _within(deviation, _MEAN_DEVIATION)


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
