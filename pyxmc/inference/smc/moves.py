"""Hamiltonian moves of all particles at once, repeated until they forget where they were."""

from __future__ import annotations

import math

import numpy as np

from pyxmc.inference.approximations.gaussian import Gaussian
from pyxmc.inference.smc.particles import Bridge, Particles

_TARGET_ACCEPT = 0.85
_BEST_SHARE = 0.1  # of the particles, by likelihood
_LENGTH = 2.0  # of a trajectory at the longest step; a quarter of a normal's period is 1.57
_MOST_STEPS, _MOST_MOVES = 32, 24
_SHORTEST_SHARE = 0.4  # of the step size, which varies by particle, to suit both wide and narrow regions
_FORGOTTEN, _STALLED = 0.1, 0.01  # a correlation with the start, and its fall in one move
_PARTICLES_A_DIMENSION = 4  # that a dense metric needs
_WIDEST = 2.0  # the metric, beside the particles' spread, where their gradients hardly vary
_RIDGE = 1e-8


class Mover:
    """It carries the step size from one temperature to the next."""

    def __init__(self, bridge: Bridge, rng: np.random.Generator) -> None:
        self._bridge, self._rng, self._step = bridge, rng, 0.5

    def mix(self, particles: Particles, beta: float) -> Particles:
        """Copies of one particle must be neighbours.

        A metric that is fitted to the particles that it moves biases the marginal likelihood. So each half of
        them takes the other's.
        """
        half = len(particles.x) // 2
        halves = slice(0, half), slice(half, None)
        metrics = [
            (own, _metric(particles.x[other], particles.gradient[other]))
            for own, other in (halves, halves[::-1])
        ]
        start = _sides(particles)
        limit = _FORGOTTEN + 3 / math.sqrt(len(start))
        before = np.ones(start.shape[1])
        for _ in range(_MOST_MOVES):
            particles, acceptance = self._move(particles, beta, metrics)
            self._step *= math.exp(2 * (acceptance - _TARGET_ACCEPT))
            correlations = np.mean(start * _sides(particles), axis=0)
            slow = correlations > limit
            # Between separate modes they never forget. A low acceptance only means that the step is too long.
            if not slow.any() or (acceptance > 0.5 and np.mean((before - correlations)[slow]) < _STALLED):
                break
            before = correlations
        return particles

    def _move(
        self, old: Particles, beta: float, metrics: list[tuple[slice, Gaussian]]
    ) -> tuple[Particles, float]:
        def slopes(particles: Particles) -> np.ndarray:
            return np.concatenate([metric.slopes(particles.gradient[rows]) for rows, metric in metrics])

        count = len(old.x)
        step = self._step * self._rng.uniform(_SHORTEST_SHARE, 1, (count, 1))
        momentum = self._rng.standard_normal(old.x.shape)
        energy = np.sum(momentum**2, axis=1) / 2 - old.tempered(beta)
        new, force = old, slopes(old)
        for _ in range(min(math.ceil(_LENGTH / self._step), _MOST_STEPS)):
            momentum += step / 2 * force
            velocity = np.concatenate([metric.offsets(momentum[rows]) for rows, metric in metrics])
            x = new.x + step * velocity
            # A diverged trajectory is rejected by its momentum. The model need not see where it went.
            lost = ~np.isfinite(x).all(axis=1)
            x[lost], momentum[lost] = old.x[lost], math.nan
            new = self._bridge.at(x, beta)
            force = slopes(new)
            momentum += step / 2 * force
        gain = energy - (np.sum(momentum**2, axis=1) / 2 - new.tempered(beta))
        rejected = ~(-self._rng.exponential(size=count) < gain)
        for proposed, kept in zip(new, old, strict=True):
            proposed[rejected] = kept[rejected]
        # The next stages descend from the best particles, which may be in a funnel's neck. A step that suits only
        # the others keeps particles out of it, and all runs then underestimate the marginal likelihood.
        best = old.log_likelihood >= np.quantile(old.log_likelihood, 1 - _BEST_SHARE)
        return new, 1 - float(max(rejected.mean(), rejected[best].mean()))


def _sides(particles: Particles) -> np.ndarray:
    """On which side of the median each lies, in each coordinate and in likelihood. Heavy tails do not sway that."""
    values = np.column_stack([particles.x, particles.log_likelihood])
    return np.sign(values - np.median(values, axis=0))


def _metric(x: np.ndarray, gradient: np.ndarray) -> Gaussian:
    """The geometric mean of the points' covariance and the inverse of the gradients'.

    It is exact for a normal. With separate modes it is nearer to the shape of each than the covariance is.
    """
    dim, gradient = x.shape[1], np.where(np.isfinite(gradient), gradient, 0.0)
    x, gradient = (values - np.median(values, axis=0) for values in (x, gradient))
    spread = np.quantile(abs(x), 0.75, axis=0)
    scale = np.fmin(np.sqrt(spread / np.quantile(abs(gradient), 0.75, axis=0)), _WIDEST * spread)
    scale[~(scale > 0)] = 1.0
    x, gradient = x / scale, gradient * scale
    sizes = np.hypot(np.linalg.norm(x, axis=1), np.linalg.norm(gradient, axis=1))
    if len(np.unique(sizes)) < _PARTICLES_A_DIMENSION * dim or not np.isfinite(sizes).all():
        return Gaussian.diagonal(np.zeros(dim), scale)
    weights = 1 / np.maximum(sizes / (2 * np.quantile(sizes, 0.75)), 1)  # so that no outlier rules
    of_x, of_gradient = (_root(values, weights) for values in (x, gradient))
    _, products, axes = np.linalg.svd(of_gradient @ of_x.T)
    factor = scale[:, None] * (of_x.T @ axes.T) * np.fmin(products**-0.5, _WIDEST)
    return Gaussian.from_factor(np.zeros(dim), factor)


def _root(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """R, where R.T @ R is the weighted covariance."""
    centred = values - np.average(values, axis=0, weights=weights**2)
    rows = centred * (weights / np.linalg.norm(weights))[:, None]
    return np.linalg.qr(np.vstack([rows, _RIDGE * np.eye(values.shape[1])]), mode="r")
