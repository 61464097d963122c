"""The normal with the highest evidence lower bound (ELBO): ADVI's objective (Kucukelbir et al. 2017).

Stochastic gradients need a step size, and give no sure sign of having arrived. Here each round fixes its draws, so
the ELBO is an ordinary function for L-BFGS to climb. Rounds take ever more draws, until new ones change little.
"""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from pyxmc.errors import SamplingError
from pyxmc.inference.approximations.gaussian import Gaussian
from pyxmc.inference.approximations.lbfgs import ascend
from pyxmc.inference.approximations.surface import Surface

_FIRST_DRAWS = 64
_GROWTH = 4
_ROUNDS = 5
_MOST_ELEMENTS = 1 << 24  # of a round's noise, beyond which it stops growing
_TOLERANCE = 1e-5  # of the ELBO
_SETTLED = 0.05  # the root mean square change of means, in standard deviations, and of log scales
_SHRINKINGS = 30


class _Family(Protocol):
    """Normals near one, by a vector that is 0 there and whose elements have about equal effect."""

    size: int

    def member(self, theta: np.ndarray) -> Gaussian: ...

    def points(self, theta: np.ndarray, z: np.ndarray) -> np.ndarray: ...

    def gradient(self, theta: np.ndarray, z: np.ndarray, gradients: np.ndarray) -> np.ndarray:
        """Of the mean log density, given its gradients at the points."""


class _MeanField:
    """The vector holds the logarithms of the scales' factors, then the mean's move along the axes of `guide`."""

    def __init__(self, origin: Gaussian, guide: Gaussian) -> None:
        self._origin, self._guide, self._dim = origin, guide, len(origin.mean)
        self.size = 2 * self._dim

    def member(self, theta: np.ndarray) -> Gaussian:
        mean = self._origin.mean + self._guide.offsets(theta[self._dim :])
        return Gaussian.diagonal(mean, self._origin.scale * np.exp(theta[: self._dim]))

    def points(self, theta: np.ndarray, z: np.ndarray) -> np.ndarray:
        member = self.member(theta)
        return member.mean + member.scale * z

    def gradient(self, theta: np.ndarray, z: np.ndarray, gradients: np.ndarray) -> np.ndarray:
        by_scale = self.member(theta).scale * np.mean(gradients * z, axis=0)
        return np.concatenate([by_scale, self._guide.slopes(gradients.mean(axis=0))])


class _FullRank:
    """The vector holds a triangular factor's log diagonal, the mean, and the factor's rest, all in `origin`'s units."""

    def __init__(self, origin: Gaussian) -> None:
        self._mean, self._dim = origin.mean, len(origin.mean)
        self._axes = origin.offsets(np.eye(self._dim)).T
        self._below = np.tril_indices(self._dim, -1)
        self.size = 2 * self._dim + len(self._below[0])

    def _mean_and_factor(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lower = np.diag(np.exp(theta[: self._dim]))
        lower[self._below] = theta[2 * self._dim :]
        return self._mean + self._axes @ theta[self._dim : 2 * self._dim], self._axes @ lower

    def member(self, theta: np.ndarray) -> Gaussian:
        return Gaussian.from_factor(*self._mean_and_factor(theta))

    def points(self, theta: np.ndarray, z: np.ndarray) -> np.ndarray:
        mean, factor = self._mean_and_factor(theta)
        return mean + z @ factor.T

    def gradient(self, theta: np.ndarray, z: np.ndarray, gradients: np.ndarray) -> np.ndarray:
        by_lower = self._axes.T @ (gradients.T @ z) / len(z)
        by_diagonal = np.diag(by_lower) * np.exp(theta[: self._dim])
        return np.concatenate([by_diagonal, gradients.mean(axis=0) @ self._axes, by_lower[self._below]])


@dataclass(frozen=True, eq=False)
class Optimum:
    gaussian: Gaussian
    converged: bool


@np.errstate(all="ignore")
def maximise_elbo(
    surface: Surface, guide: Gaussian, full_rank: bool, iterations: int, rng: np.random.Generator
) -> Optimum:
    """From `guide`, which is a rough approximation. `iterations` is the limit of each round."""
    best = guide if full_rank else Gaussian.diagonal(guide.mean, np.sqrt(guide.conditional_variances))
    # With fewer draws than dimensions, a full factor could grow without end where they do not reach.
    draws = max(_FIRST_DRAWS, 4 * surface.dim * full_rank)
    for number in range(_ROUNDS):
        z = _balanced_noise(draws, surface.dim, rng)
        origin = _shrunk_to_fit(surface, best, z)
        family = _FullRank(origin) if full_rank else _MeanField(origin, guide)
        theta, arrived = _climb(surface, family, z, iterations)
        previous, best = best, family.member(theta)
        if number and arrived and _change(previous, best) < _SETTLED:
            return Optimum(best, True)
        draws *= _GROWTH if _GROWTH * z.size <= _MOST_ELEMENTS else 1
    return Optimum(best, False)


def _balanced_noise(draws: int, dim: int, rng: np.random.Generator) -> np.ndarray:
    """With the exact mean and, if there are enough, the exact covariance: no chance is left in a normal's ELBO."""
    half = rng.standard_normal((draws // 2, dim))
    if len(half) >= dim:
        left, _, right = np.linalg.svd(half, full_matrices=False)
        half = left @ right
    half /= np.sqrt(np.mean(half**2, axis=0))
    return np.vstack([half, -half])


def _shrunk_to_fit(surface: Surface, gaussian: Gaussian, z: np.ndarray) -> Gaussian:
    """Narrowed until the density is finite at all its points."""
    for _ in range(_SHRINKINGS):
        points = gaussian.mean + gaussian.offsets(z)
        values, gradients = surface.with_gradients(points)
        if (usable := np.isfinite(values + gradients.sum(axis=1))).all():
            return gaussian
        gaussian = replace(gaussian, scale=gaussian.scale / 2)
    raise SamplingError(
        "ADVI needs a finite density at every draw of a normal, and found no such normal. Set limits with "
        f"constraint= and not with a Potential.\n{surface.joint.explain(points[np.argmin(usable)])}"
    )


def _climb(surface: Surface, family: _Family, z: np.ndarray, iterations: int) -> tuple[np.ndarray, bool]:
    def elbo(theta: np.ndarray) -> tuple[float, np.ndarray]:
        """Less a constant. The entropy is the sum of the logarithms with which `theta` begins."""
        values, gradients = surface.with_gradients(family.points(theta, z))
        gradient = family.gradient(theta, z, gradients)
        gradient[: surface.dim] += 1
        return float(values.mean() + theta[: surface.dim].sum()), gradient

    top, curvature = deque(ascend(elbo, np.zeros(family.size), iterations, _TOLERANCE), maxlen=1)[0]
    return top.x, top.gradient @ curvature.times(top.gradient) < _SETTLED**2 * surface.dim


def _change(old: Gaussian, new: Gaussian) -> float:
    shifts = (new.mean - old.mean) ** 2 / new.variances
    return math.sqrt(max(shifts.mean(), np.mean(np.log(new.variances / old.variances) ** 2) / 4))
