"""Random variates that stay inside their support, however extreme the parameters."""

from __future__ import annotations

import warnings

import numpy as np

from pyxmc.errors import PyxmcWarning
from pyxmc.graph import Shape

TINY, HUGE = np.finfo(float).tiny, np.finfo(float).max
_LARGEST_COUNT = 2.0**62
# Beyond this mean a Poisson's skewness is under 1e-6, and a rejection test would be lost in rounding.
_NORMAL_MEAN = 1e12


def positive_exp(logarithm: np.ndarray) -> np.ndarray:
    """`exp`, held between the smallest and the largest positive number."""
    with np.errstate(over="ignore", under="ignore"):
        return np.clip(np.exp(logarithm), TINY, HUGE)


def log_gamma(rng: np.random.Generator, shape: np.ndarray, size: Shape) -> np.ndarray:
    """The logarithms of standard gamma variates, which for a tiny shape would themselves underflow."""
    return np.log(rng.standard_gamma(shape + 1, size)) - rng.standard_exponential(size) / shape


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


def poisson(rng: np.random.Generator, mean: np.ndarray, size: Shape) -> np.ndarray:
    """Poisson variates as floats, for any mean."""
    large = mean > _NORMAL_MEAN
    draws = np.asarray(rng.poisson(np.where(large, 0, mean), size), float)
    if np.any(large):
        mean = np.minimum(mean, HUGE)
        return np.where(large, np.rint(mean + np.sqrt(mean) * rng.standard_normal(size)), draws)
    return draws


def binomial(
    rng: np.random.Generator, n: np.ndarray, p: np.ndarray, q: np.ndarray, size: Shape
) -> np.ndarray:
    """Binomial variates, counting the rarer outcome, whose probability has all its digits."""
    trials = np.asarray(n).astype(np.int64)
    rarer = rng.binomial(trials, np.minimum(p, q), size)
    return np.where(p <= q, rarer, trials - rarer)
