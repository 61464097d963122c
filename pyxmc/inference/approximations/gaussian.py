"""A normal distribution whose covariance is diagonal, diagonal plus low rank, or dense."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Gaussian:
    """The law of `mean + A z` for a standard normal z. A stretches z along some directions, then scales it."""

    mean: np.ndarray
    scale: np.ndarray
    directions: np.ndarray  # orthonormal columns
    stretches: np.ndarray  # one for each

    @classmethod
    def diagonal(cls, mean: np.ndarray, scale: np.ndarray) -> Gaussian:
        return cls(mean, scale, np.zeros((len(mean), 0)), np.zeros(0))

    @classmethod
    def from_factor(cls, mean: np.ndarray, factor: np.ndarray) -> Gaussian:
        """With the covariance `factor @ factor.T`, which is not formed, as that would square its condition."""
        scale = np.linalg.norm(factor, axis=1)
        directions, stretches, _ = np.linalg.svd(factor / scale[:, None])
        return cls(mean, scale, directions, stretches)

    def _stretched(self, z: np.ndarray, power: int) -> np.ndarray:
        return z + (z @ self.directions * (self.stretches**power - 1)) @ self.directions.T

    def offsets(self, z: np.ndarray) -> np.ndarray:
        """A z, for each row."""
        return self.scale * self._stretched(z, 1)

    def slopes(self, gradient: np.ndarray) -> np.ndarray:
        """The gradient by z, from that by the point."""
        return self._stretched(self.scale * gradient, 1)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.mean + self.offsets(rng.standard_normal((count, len(self.mean))))

    def log_density(self, points: np.ndarray) -> np.ndarray:
        return self.log_density_of_noise(self._stretched((points - self.mean) / self.scale, -1))

    def log_density_of_noise(self, z: np.ndarray) -> np.ndarray:
        """At the points that these rows of z give."""
        log_determinant = np.log(self.scale).sum() + np.log(self.stretches).sum()
        return -0.5 * (np.sum(z**2, axis=-1) + len(self.mean) * math.log(math.tau)) - log_determinant

    @property
    def variances(self) -> np.ndarray:
        return self.scale**2 * self._diagonal(2)

    @property
    def conditional_variances(self) -> np.ndarray:
        """Of each coordinate, given all the others."""
        return self.scale**2 / self._diagonal(-2)

    def _diagonal(self, power: int) -> np.ndarray:
        shares = self.directions**2
        return np.maximum(1 - shares.sum(axis=1), 0) + shares @ self.stretches**power
