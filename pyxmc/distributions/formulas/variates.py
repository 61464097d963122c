"""Random variates that stay inside their support, however extreme the parameters."""

from __future__ import annotations

import warnings

import numpy as np

from pyxmc.errors import PyxmcWarning
from pyxmc.graph import Shape

TINY, HUGE = np.finfo(float).tiny, np.finfo(float).max
_LARGEST_COUNT = 2.0**62
# NumPy's rejection tests lose their digits in proportion to the mean of a Poisson and the trials of a binomial.
# Beyond these, the limiting laws are closer: within about 1e-6 in any probability.
_LARGE_MEAN, _MANY_TRIALS, _RARE = 1e8, 1e11, 1e-6


def positive_exp(logarithm: np.ndarray) -> np.ndarray:
    """`exp`, held between the smallest and the largest positive number."""
    with np.errstate(over="ignore", under="ignore"):
        return np.clip(np.exp(logarithm), TINY, HUGE)


def log_gamma(rng: np.random.Generator, shape: np.ndarray, size: Shape) -> np.ndarray:
    """The logarithms of standard gamma variates, which for a tiny shape would themselves underflow."""
    return np.log(rng.standard_gamma(shape + 1, size)) - rng.standard_exponential(size) / shape


def gamma(rng: np.random.Generator, shape: np.ndarray, rate: np.ndarray, size: Shape) -> np.ndarray:
    """Gamma variates. Those of a large shape avoid a logarithm, whose rounding could exceed their spread."""
    small = shape < 1
    with np.errstate(over="ignore", under="ignore"):
        draws = rng.standard_gamma(shape + small, size)
        if not np.any(small):
            return np.clip(draws / rate, TINY, HUGE)
        lowered = positive_exp(np.log(draws) - rng.standard_exponential(size) / shape - np.log(rate))
        return np.where(small, lowered, np.clip(draws / rate, TINY, HUGE))


def log_exponential(rng: np.random.Generator, size: Shape) -> np.ndarray:
    return -rng.gumbel(size=size)


def beta_log_odds(rng: np.random.Generator, alpha: np.ndarray, beta: np.ndarray, size: Shape) -> np.ndarray:
    return log_gamma(rng, alpha, size) - log_gamma(rng, beta, size)


def as_counts(owner: object, draws: np.ndarray) -> np.ndarray:
    """Whole numbers that fit 64 bits."""
    if np.any(draws > _LARGEST_COUNT):
        warnings.warn(
            f"{type(owner).__name__} drew counts as large as {np.max(draws):.3g}, which are stored as 2**62. "
            "Narrow the priors of its arguments.",
            PyxmcWarning,
            stacklevel=2,
        )
    return np.minimum(draws, _LARGEST_COUNT)


def _nearly_normal(
    rng: np.random.Generator, mean: np.ndarray, variance: np.ndarray, lean: np.ndarray | float, size: Shape
) -> np.ndarray:
    """Counts by the Cornish-Fisher expansion. `lean` is the third cumulant over the variance."""
    z = rng.standard_normal(size)
    return np.rint(mean + (np.sqrt(variance) * z + lean * (z * z - 1) / 6))


def poisson(rng: np.random.Generator, mean: np.ndarray, size: Shape) -> np.ndarray:
    """Poisson variates as floats, for any mean."""
    large = mean > _LARGE_MEAN
    draws = np.asarray(rng.poisson(np.where(large, 0, mean), size), float)
    if np.any(large):
        mean = np.minimum(mean, HUGE)
        return np.where(large, _nearly_normal(rng, mean, mean, 1, size), draws)
    return draws


def binomial(
    rng: np.random.Generator, n: np.ndarray, p: np.ndarray, q: np.ndarray, size: Shape
) -> np.ndarray:
    """Binomial variates, counting the rarer outcome, whose probability has all its digits."""
    trials, chance = np.asarray(n).astype(np.int64), np.minimum(p, q)
    many = trials > _MANY_TRIALS
    rarer = rng.binomial(np.where(many, 0, trials), chance, size)
    if np.any(many):
        mean = trials * chance
        usual = _nearly_normal(rng, mean, mean * (1 - chance), 1 - 2 * chance, size)
        rarer = np.where(
            many, np.where(chance < _RARE, poisson(rng, mean, size), usual).astype(np.int64), rarer
        )
    return np.where(p <= q, rarer, trials - rarer)
