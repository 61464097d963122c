"""Finding the highest mode that some starts lead to, and saying why a point may not be one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyxmc.autodiff import value_and_gradient
from pyxmc.errors import SamplingError
from pyxmc.inference.approximations.hessian import CLOSE, polish
from pyxmc.inference.approximations.lbfgs import Curvature, Point, ascend
from pyxmc.inference.approximations.surface import Surface, owners
from pyxmc.modelling.evaluation import evaluate_at

ITERATIONS = 5000
_TOLERANCE = 1e-10
_LEVEL = 1e-6  # log densities that differ by less count as equal
_RESTARTS = 5
_PATIENCE = 200  # iterations between looks at whether the point has escaped
_OUTWARD, _INWARD = 10.0, 2.0 ** np.arange(10)  # moves on a log or logit scale
_AT_AN_EDGE = 20.0  # on such a scale
_RUN_AWAY = 1e15


@dataclass(frozen=True, eq=False)
class Mode:
    point: Point
    factor: np.ndarray | None  # of the inverse of the negative Hessian
    doubt: str | None
    unbounded: bool = False


@np.errstate(all="ignore")
def find_mode(surface: Surface, starts: Sequence[np.ndarray], iterations: int, newton: bool) -> Mode:
    """A true mode is preferred to a higher point on the way to infinity, as in a mixture or a funnel."""
    climbs = sorted((_climb(surface, x, iterations) for x in starts), key=lambda climb: -climb[0].value)
    modes: list[Mode] = []
    for point, curvature, edges in climbs:
        if modes and not modes[-1].unbounded and point.value < modes[-1].point.value - CLOSE:
            break
        modes.append(_judge(surface, point, curvature, edges, newton))
        if modes[-1].doubt is None:
            return modes[-1]
    if all(mode.unbounded for mode in modes):
        raise SamplingError(modes[0].doubt)
    return next(mode for mode in modes if not mode.unbounded)


def _climb(surface: Surface, x: np.ndarray, iterations: int) -> tuple[Point, Curvature, np.ndarray]:
    """Also the coordinates whose mode is at an edge of the support.

    With no Jacobian the density levels off towards an edge. A long step can land there although the mode is
    inside, so each such coordinate is tried further in.
    """
    for _ in range(_RESTARTS):
        point, curvature = _top(surface, x, iterations)
        edges, x = np.zeros(surface.dim, bool), point.x.copy()
        inward = np.sign(_jacobian_slopes(surface, point.x))
        for k in np.flatnonzero(inward):
            if abs(_gain(surface, point, k, -_OUTWARD * inward[k])) < _LEVEL:
                gains = np.nan_to_num([_gain(surface, point, k, d) for d in inward[k] * _INWARD], nan=-np.inf)
                gains[gains > _RUN_AWAY] = -np.inf
                edges[k] = gains.min() < -_LEVEL
                if gains.max() > _LEVEL:
                    x[k] += inward[k] * _INWARD[gains.argmax()]
        if not surface(x)[0] > point.value:
            break
    return point, curvature, edges


def _top(surface: Surface, x: np.ndarray, iterations: int) -> tuple[Point, Curvature]:
    for number, top in enumerate(ascend(surface, x, iterations, _TOLERANCE), 1):
        if number % _PATIENCE == 0 and _escaped(surface, top[0])[1].any():
            break
    return top


def _escaped(surface: Surface, point: Point) -> tuple[str, np.ndarray]:
    """Where to, and the coordinates that have gone so far and are still drawn on."""
    at_edge = point.x * _jacobian_slopes(surface, point.x) < -_AT_AN_EDGE
    if (at_edge := at_edge & (abs(point.gradient) > CLOSE)).any():
        return "the edge of the support", at_edge
    return "infinity", abs(point.x) > _RUN_AWAY


def _gain(surface: Surface, point: Point, coordinate: int | np.integer, move: float) -> float:
    x = point.x.copy()
    x[coordinate] += move
    return surface(x)[0] - point.value


def _jacobian_slopes(surface: Surface, x: np.ndarray) -> np.ndarray:
    """They point away from the nearest edge of the support, and are 0 where there is none."""
    joint = surface.joint
    return evaluate_at(value_and_gradient(joint.log_jacobian, [joint.position])[1], {joint.position: x})[0]


def _judge(surface: Surface, point: Point, curvature: Curvature, edges: np.ndarray, newton: bool) -> Mode:
    factor, shapeless = None, np.zeros(surface.dim, bool)
    if newton and not edges.all():
        peak = polish(surface, point, np.diag(np.sqrt(curvature.diagonal))[:, ~edges])
        point, factor, distance, shapeless = peak.point, peak.factor, peak.distance, peak.shapeless
    else:
        distance = np.sqrt(point.gradient @ curvature.times(point.gradient))
    if distance <= CLOSE and not shapeless.any():
        return Mode(point, factor, None)

    where, escaped = _escaped(surface, point)
    if escaped.any():
        doubt = (
            f"The density is unbounded, so it has no mode: it keeps rising towards {where} of "
            f"{owners(surface.joint, escaped)}. This is usual for the scale of a centred hierarchical model. "
            "Non-centre it, give it a prior that vanishes there, or use px.sample."
        )
        return Mode(point, factor, doubt, unbounded=True)
    if distance <= CLOSE:
        doubt = (
            f"The density has no smooth peak in {owners(surface.joint, shapeless)}: it is flat there, levels off "
            "without end, or has a corner. The mode may not be unique or finite. Look for parameters that the "
            "data do not identify, and give them priors."
        )
    else:
        pulls = abs(point.gradient) * np.sqrt(curvature.diagonal)
        names = owners(surface.joint, pulls >= 0.5 * pulls.max())
        doubt = (
            f"The search for the mode did not converge: the density still rises along {names}. Give init= or "
            "more iterations, or look for a corner or a jump in the density, such as a Laplace prior has."
        )
    return Mode(point, factor, doubt)
