"""Newton's method near a mode, which also finds the normal with the mode's curvature.

The Hessian comes from differences of the gradient, since ODEs and users' own derivatives have no second one. Each
round takes them along the axes of the last round's normal, so they suit any scales and correlations.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pyxmc.inference.approximations.lbfgs import Point, search_line
from pyxmc.inference.approximations.surface import Surface

CLOSE = 1e-3  # to the mode, in standard deviations
_ROUNDS = 16
_DIFFERENCE, _PROBE = 1e-4, 0.03  # in standard deviations
_FLAT = 1e-6  # a curvature, in units of the last round's
_MOST_FLAT_ROUNDS = 4
_COLLINEAR = 1e-8  # the shortest axis of the correlations, below which only rounding gives a ridge its length


@dataclass(frozen=True, eq=False)
class Peak:
    point: Point
    factor: np.ndarray  # the inverse of the negative Hessian is factor @ factor.T
    distance: float  # that Newton's method has still to go, in standard deviations
    shapeless: np.ndarray  # the coordinates along which the density does not fall as a normal's does


def polish(surface: Surface, point: Point, factor: np.ndarray) -> Peak:
    """From a guess at the factor. The point moves only along its columns, which may be too few to span all."""
    flat_rounds = 0
    for _ in range(_ROUNDS):
        ahead, behind = np.split(surface.with_gradients(_either_side(point, _DIFFERENCE * factor))[1], 2)
        hessian = (behind - ahead) @ factor / (2 * _DIFFERENCE)
        if not np.isfinite(hessian).all():
            factor = factor / 100
            continue
        curvatures, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        factor = factor @ axes / np.sqrt(np.maximum(abs(curvatures), _FLAT))
        flat = abs(curvatures) < _FLAT
        slopes = np.where(flat, 0, point.gradient @ factor)
        if np.linalg.norm(slopes) > CLOSE:
            point = search_line(surface, point, factor @ slopes) or point
        elif (abs(curvatures - 1) < 0.1).all():
            x = point.x + factor @ slopes  # gains too little for a line search to see
            point = Point(x, *surface(x))
            break
        flat_rounds += bool(flat.any())
        if flat_rounds == _MOST_FLAT_ROUNDS:
            break
    distance = float(np.linalg.norm(point.gradient @ factor))
    return Peak(point, factor, distance, _not_quadratic(surface, point, factor))


def _either_side(point: Point, factor: np.ndarray) -> np.ndarray:
    return point.x + np.vstack([factor.T, -factor.T])


def _not_quadratic(surface: Surface, point: Point, factor: np.ndarray) -> np.ndarray:
    marked, moving = np.zeros(len(factor), bool), factor.any(axis=1)
    unit = factor[moving] / np.linalg.norm(factor[moving], axis=1, keepdims=True)
    if not np.isfinite(unit).all():
        return moving
    falls = (point.value - surface.values(_either_side(point, _PROBE * factor))) / (_PROBE**2 / 2)
    odd = ~((falls > 0.25) & (falls < 4)).reshape(2, -1).all(axis=0)
    directions, lengths, _ = np.linalg.svd(unit)
    if lengths[-1] < _COLLINEAR:
        marked[moving] = abs(directions[:, 0]) > 0.5 * abs(directions[:, 0]).max()
    elif odd.any():
        shares = np.sum(unit[:, odd] ** 2, axis=1)
        marked[moving] = shares > 0.5 * shares.max()
    return marked
