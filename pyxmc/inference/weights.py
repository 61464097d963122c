"""Importance weights: their effective number, Pareto smoothing, and resampling."""

from __future__ import annotations

import math

import numpy as np

_LEVEL = 1e-6  # log weights that are closer than this differ by rounding alone
_SHORTEST_TAIL = 5


def log_mean_exp(values: np.ndarray) -> float:
    return float(np.logaddexp.reduce(values)) - math.log(len(values))


def normalised(log_weights: np.ndarray) -> np.ndarray:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def effective_size(weights: np.ndarray) -> float:
    """Of weights that sum to 1."""
    return 1 / float(weights @ weights)


def resample(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Indices in rising order, by systematic resampling, which repeats as few as it can."""
    cumulative = np.cumsum(weights)
    return np.searchsorted(cumulative, (np.arange(1, count + 1) - rng.random()) / count * cumulative[-1])


def pareto_smoothed(log_weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Weights that sum to 1, and the shape k of their tail (Vehtari et al. 2024).

    ArviZ has this too, but takes longer to import than an approximation takes to fit. The largest weights of an
    exact approximation are equal, and have no tail to fit: k is then 0.
    """
    weights = normalised(log_weights)
    length = math.ceil(min(len(weights) / 5, 3 * math.sqrt(len(weights))))
    order = np.argsort(log_weights)
    tail, below = order[-length:], order[-length - 1]
    if log_weights[tail[-1]] - log_weights[below] < _LEVEL:
        return weights, 0.0
    tail = tail[weights[tail] > weights[below]]
    if len(tail) < _SHORTEST_TAIL:
        return weights, math.inf
    with np.errstate(all="ignore"):
        k, sigma = _generalised_pareto(weights[tail] - weights[below])
        quantiles = sigma * np.expm1(-k * np.log1p(-(np.arange(len(tail)) + 0.5) / len(tail))) / k
    if not np.isfinite(quantiles).all():
        return weights, math.inf
    weights[tail] = np.minimum(weights[below] + quantiles, weights[tail[-1]])
    return weights / weights.sum(), k


def _generalised_pareto(x: np.ndarray) -> tuple[float, float]:
    """The shape and scale of sorted excesses (Zhang and Stephens 2009), with the shape drawn towards 0.5."""
    n = len(x)
    m = 30 + math.isqrt(n)
    thetas = 1 / x[-1] + (1 - np.sqrt(m / (np.arange(m) + 0.5))) / (3 * x[int(n / 4 + 0.5) - 1])
    ks = np.log1p(-thetas[:, None] * x).mean(axis=1)
    theta = normalised(n * (np.log(-thetas / ks) - ks - 1)) @ thetas
    k = float(np.log1p(-theta * x).mean())
    return (n * k + 5) / (n + 10), float(-k / theta)
