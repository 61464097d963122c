"""L-BFGS, uphill.

SciPy's stops at the first point with no density, and keeps to itself the curvature that Pathfinder needs.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from pyxmc.inference.approximations.gaussian import Gaussian

type Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]

_HISTORY = 20
_TRIALS = 60  # of one line search
_ENOUGH_GAIN, _ENOUGH_FLATTENING = 1e-4, 0.9  # Wolfe's conditions
_ROUNDING = 1e-14  # of a log density, as a share of its size
_CALM_STEPS = 3


@dataclass(frozen=True, eq=False)
class Point:
    x: np.ndarray
    value: float
    gradient: np.ndarray


@dataclass(frozen=True, eq=False)
class Curvature:
    """An inverse of the negative Hessian: a diagonal, corrected by recent steps and the gradient's falls along them."""

    diagonal: np.ndarray
    steps: tuple[np.ndarray, ...] = ()
    falls: tuple[np.ndarray, ...] = ()  # each pair is scaled to a dot product of 1

    def updated(self, step: np.ndarray, fall: np.ndarray) -> Curvature:
        """The diagonal follows Gilbert and Lemaréchal (1989, eq. 4.9), which learns the scale of each coordinate."""
        if not (product := step @ fall) > 0:
            return self
        s, y, old = step / math.sqrt(product), fall / math.sqrt(product), self.diagonal
        a, c = y**2 @ old, s**2 @ (1 / old)
        diagonal = 1 / (a / old + y**2 - a / c * (s / old) ** 2)
        if not (np.isfinite(diagonal).all() and diagonal.min() > 0):
            return self
        return Curvature(diagonal, (*self.steps, s)[-_HISTORY:], (*self.falls, y)[-_HISTORY:])

    def times(self, gradient: np.ndarray) -> np.ndarray:
        vector, shares = gradient, []
        for s, y in zip(self.steps[::-1], self.falls[::-1], strict=True):
            shares.append(s @ vector)
            vector = vector - shares[-1] * y
        vector = self.diagonal * vector
        for s, y, share in zip(self.steps, self.falls, shares[::-1], strict=True):
            vector += (share - y @ vector) * s
        return vector

    def gaussian(self, point: Point) -> Gaussian:
        """The normal with this covariance and the point's gradient, by the compact form of Byrd et al. (1994)."""
        mean, scale = point.x + self.times(point.gradient), np.sqrt(self.diagonal)
        if not self.steps:
            return Gaussian.diagonal(mean, scale)
        basis, both = np.linalg.qr(np.vstack([self.steps / scale, self.falls * scale]).T)
        s, y = np.hsplit(both, 2)
        w = np.linalg.solve(np.triu(s.T @ y, 1) + np.eye(len(self.steps)), s.T).T
        rotation, stretches, _ = np.linalg.svd(np.hstack([np.eye(len(w)) - w @ y.T, w]), full_matrices=False)
        return Gaussian(mean, scale, basis @ rotation, stretches)


def ascend(
    objective: Objective, start: np.ndarray, iterations: int, tolerance: float
) -> Iterator[tuple[Point, Curvature]]:
    """The start and each later iterate, until a few steps in a row gain under `tolerance`, or none can gain."""
    point, curvature, calm = Point(start, *objective(start)), Curvature(np.ones(len(start))), 0
    yield point, curvature
    for _ in range(iterations):
        direction = curvature.times(point.gradient)
        if not curvature.steps:  # a long first step could leave the start's own hill
            direction /= max(1.0, np.abs(direction).max())
        if (reached := search_line(objective, point, direction)) is None:
            if not curvature.steps:
                return
            curvature = Curvature(curvature.diagonal)
            continue
        curvature = curvature.updated(reached.x - point.x, point.gradient - reached.gradient)
        calm = calm + 1 if reached.value - point.value < max(tolerance, _ROUNDING * abs(point.value)) else 0
        point = reached
        yield point, curvature
        if calm == _CALM_STEPS:
            return


def search_line(objective: Objective, origin: Point, direction: np.ndarray) -> Point | None:
    """A point that meets Wolfe's conditions, else the furthest that gains enough, if any does."""
    slope = float(origin.gradient @ direction)
    if not 0 < slope < math.inf:
        return None
    best, length, short, long = None, 1.0, 0.0, math.inf
    for _ in range(_TRIALS):
        x = origin.x + length * direction
        if np.array_equal(x, (best or origin).x):
            break
        trial = Point(x, *objective(x))
        gain, new_slope = trial.value - origin.value, float(trial.gradient @ direction)
        if math.isfinite(gain + new_slope) and gain >= _ENOUGH_GAIN * length * slope:
            if new_slope <= _ENOUGH_FLATTENING * slope:
                return trial
            best, short = trial, length
        else:
            long = length
        if long == math.inf:
            length *= 4
        elif best is not None:
            length = (short + long) / 2
        else:  # the top of a parabola, within limits
            shortfall = length * slope - gain
            length *= min(max(length * slope / (2 * shortfall), 0.1), 0.5) if shortfall > 0 else 0.1
    return best
