"""A normal distribution on an interval far from its mean, measured from the interval's nearer end.

There the log density and the log mass are both about -z² / 2, which would cancel.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pyxmc import math
from pyxmc.distributions.continuous.normal import Normal
from pyxmc.math.tensor import Tensor, Value

# In standard deviations. Nearer than this the cancellation costs under 1e-12; beyond it the series is exact.
_FAR = 50.0
# log(z P(Z > z) / phi(z)) in powers of 1 / z², from the first.
_MILLS = (-1.0, 5 / 2, -37 / 3, 353 / 4)


def _series(u: Value, v: Value) -> Value:
    """(P(u) - P(v)) / (u - v) for the polynomial P of `_MILLS`."""
    value, difference = 0.0, 0.0
    for coefficient in reversed(_MILLS):
        value = value * u + coefficient
        difference = difference * v + value
    return difference


@dataclass(frozen=True, eq=False)
class NormalTail:
    """The part of `normal` beyond `start`. Its logarithms are less the log density at `start`."""

    normal: Normal
    start: Value
    unit: Value  # 1 / sigma, with the sign that leads away from the mean

    @classmethod
    def between(cls, normal: Normal, above: Tensor | None, up_to: Tensor | None) -> NormalTail:
        """The tail that holds an interval, if that is to one side of the mean. None is no bound."""
        right = up_to is None or (above is not None and above > normal.mu)
        if isinstance(right, bool):
            return cls(normal, above if right else up_to, (1 if right else -1) / normal.sigma)
        return cls(normal, math.where(right, above, up_to), math.where(right, 1, -1) * (1 / normal.sigma))

    @property
    def _distance(self) -> Value:
        return (self.start - self.normal.mu) * self.unit

    @property
    def is_far(self) -> Value:
        return self._distance > _FAR

    def logp(self, x: Value) -> Value:
        offset = (x - self.start) * self.unit
        return -offset * (self._distance + 0.5 * offset)

    def log_mass(self, above: Tensor | None, up_to: Tensor | None) -> Value:
        """That of an interval within the tail."""
        if above is None or up_to is None:
            first = up_to if above is None else above
        else:
            first = math.where(self.unit > 0, above, up_to)
        z = (first - self.normal.mu) * self.unit
        u = math.square(1 / z)
        beyond = self.logp(first) + math.log(self.normal.sigma / z) + u * _series(u, 0.0)
        if above is None or up_to is None:
            return beyond
        width = (up_to - above) * (1 / self.normal.sigma)
        v, fall = math.square(1 / (z + width)), width * (z + 0.5 * width)
        # The log of the share of that tail that lies beyond the other end; u - v is 2 fall u v.
        rest = -fall * (1 + 2 * u * v * _series(u, v)) - math.log1p(width / z)
        return beyond + math.where(fall < np.inf, math.log1mexp(rest), 0.0)


def draw_normal_between(
    rng: np.random.Generator, mu: np.ndarray, sigma: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> np.ndarray:
    """Exact draws, for vectors of one length. At least a third of the proposals are accepted.

    In a tail they are exponential, at the rate in Robert's "Simulation of truncated normal variables" (1995).
    """
    draws, rows = np.empty(mu.shape), np.arange(mu.size)
    right = mu - lower <= upper - mu
    start, step = np.where(right, lower, upper), np.where(right, sigma, -sigma)
    with np.errstate(all="ignore"):
        columns = np.stack([mu, start, step, (start - mu) / step, (upper - lower) / sigma])
        while rows.size:
            mu, start, step, distance, width = columns
            lead = 2 / (distance + np.hypot(distance, 2))  # of the rate over the distance
            offset = -np.log1p(rng.random(rows.size) * np.expm1(-width / lead)) * lead
            z, central = rng.standard_normal(rows.size), distance < -0.5
            draws[rows] = np.where(central, mu + step * z, start + step * offset)
            rejected = np.where(
                central,
                (z < distance) | (z > distance + width),
                2 * rng.standard_exponential(rows.size) < np.square(offset - lead),
            )
            rows, columns = rows[rejected], columns[:, rejected]
    return np.clip(draws, lower, upper)
