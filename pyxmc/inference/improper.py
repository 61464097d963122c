"""Looking far from a fit's draws for a line along which the density never falls.

Chains and approximations can stay near a peak of an improper posterior, and look healthy there. Only parameters with
improper priors are followed: along each one's own axis, along the ray from the start, and along their flattest ridge.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from pyxmc import graph
from pyxmc.backends import Backend
from pyxmc.graph import control
from pyxmc.loops.costs import operation_count
from pyxmc.loops.prepare import python_calls
from pyxmc.modelling import JointDensity
from pyxmc.modelling.centring import Centring, Form
from pyxmc.modelling.coordinates import Parameter

type Density = Callable[[np.ndarray], list[np.ndarray]]  # the log density, and its gradient

_MOST_COORDINATES = 64
_MOST_OPERATIONS = 3e7  # of a gradient, times the coordinates
_FAR, _FAR_LOG = (1e48, 1e96), (128.0, 256.0)  # pairs of distances, further out than any posterior lies
_OVERFLOW = 750.0  # of an exponential
_LEVEL = 1e-6  # a smaller change of the log density is none
_DEEPEST = 1000.0  # a plateau further below the draws has no mass within the range of f64
_ALONG_A_RIDGE = 1e10  # conditional standard deviations. Further out, rounding would lead off it.
_NUDGE = 1e-4
_INVOLVED = 0.01  # the least share of a direction for which a parameter is named


@np.errstate(all="ignore")
def impropriety(
    joint: JointDensity,
    backend: Backend,
    draw: np.ndarray,
    centring: Centring | None,
    form: Form[np.ndarray] | None = None,
) -> str | None:
    """A warning's message, if the density is level along a line from a draw, which is in `form` or natural."""
    parameters = [p for p in joint.layout.parameters if not p.unknown.variable.distribution.can_draw]
    if not parameters:
        return None
    function = centring.function if centring else joint.function
    if not (parameters := _within_reach(parameters, function)):
        return None
    vectors: tuple[np.ndarray, ...] = ()
    if centring:  # only when non-centred can a scale shrink to nothing while all else is held
        form = form or centring.natural_form()
        vectors = non_centred = form._replace(weights=np.zeros(joint.dim))
        non_centred.weights[centring.elements] = 1.0
        (draw,), _ = centring.convert(draw[None], form, non_centred)
    density = backend.compile(function)
    probe = _Probe(lambda point: density(point, *vectors), draw)
    moving = next(_level_lines(probe, parameters, joint.start), None) if math.isfinite(probe.logp) else None
    if not moving:
        return None
    names, variable = " and ".join(repr(each.unknown.name) for each in moving), moving[0].unknown.variable
    return (
        f"The posterior is improper, so the draws show only a part of it: the density does not fall far out in "
        f"{names}, and the {type(variable.distribution).__name__} prior of {variable.name!r} does not confine it. "
        f"Give it a proper prior, or check that the data bound it.\n  at {variable.line}"
    )


def _within_reach(parameters: list[Parameter], function: graph.Function) -> list[Parameter]:
    """The smallest first, as far as they can be probed quickly and safely."""
    # A user's Python could raise so far out, and an ODE's solver would take all its steps.
    if python_calls(function) or any(node.op is control.WHILE for node in function.order):
        return []
    found = sorted(parameters, key=lambda parameter: parameter.free.size)
    most = min(_MOST_COORDINATES, _MOST_OPERATIONS / max(operation_count(function), 1))
    totals = itertools.accumulate(parameter.free.size for parameter in found)
    return [parameter for parameter, total in zip(found, totals, strict=True) if total <= most]


def _level_lines(
    probe: _Probe, parameters: Sequence[Parameter], start: np.ndarray
) -> Iterator[list[Parameter]]:
    """The parameters that move along each."""
    for parameter in parameters:
        for coordinate, sign in itertools.product(_coordinates([parameter]), (1.0, -1.0)):
            if probe.is_level_along_axis(coordinate, sign, parameter.log_jacobian.constant):
                yield [parameter]
    plain = [parameter for parameter in parameters if parameter.log_jacobian.constant]
    if len(coordinates := _coordinates(plain)) > 1:
        for shares in (probe.level_ray(coordinates, start), probe.level_ridge(coordinates)):
            if shares is not None:
                moving = set(coordinates[abs(shares) >= _INVOLVED * abs(shares).max()])
                yield [parameter for parameter in plain if moving.intersection(_coordinates([parameter]))]


def _coordinates(parameters: Sequence[Parameter]) -> np.ndarray:
    return np.array([k for each in parameters for k in range(each.span.start, each.span.stop)], int)


class _Probe:
    """The density at moves of some coordinates of one point."""

    def __init__(self, density: Density, point: np.ndarray) -> None:
        self._density, self._point = density, point
        logp, gradient = density(point)
        self.logp, self._gradient = float(logp), gradient

    def is_level_along_axis(self, coordinate: int, sign: float, is_plain: bool) -> bool:
        furthest = self._at(coordinate, sign * _FAR[1])
        if math.isfinite(furthest):
            return self._holds_up(coordinate, sign, furthest)
        # A logarithm has overflowed there. Nearer, it is level or, with its Jacobian, rises by 1 a unit.
        if not (further := self._at(coordinate, sign * _FAR_LOG[1])) > self.logp - _DEEPEST:
            return False
        if is_plain and (further == self.logp or math.isfinite(self._at(coordinate, sign * _OVERFLOW))):
            return False  # it is no logarithm, and has met a wall
        rise = further - self._at(coordinate, sign * _FAR_LOG[0])
        return abs(rise) < _LEVEL or abs(rise - (_FAR_LOG[1] - _FAR_LOG[0])) < _LEVEL

    def level_ray(self, coordinates: np.ndarray, start: np.ndarray) -> np.ndarray | None:
        """Its direction. Where a line separates the outcomes of a regression, every draw lies on such a ray."""
        direction = (self._point - start)[coordinates]
        direction /= abs(direction).max()
        furthest = self._at(coordinates, _FAR[1] * direction)
        return direction if self._holds_up(coordinates, direction, furthest) else None

    def level_ridge(self, coordinates: np.ndarray) -> np.ndarray | None:
        """Its direction, in conditional standard deviations. Every gradient is at right angles to it."""
        nudges = _NUDGE * (1 + abs(self._point[coordinates]))
        rows = [self._moved(k, nudge)[1] for k, nudge in zip(coordinates, nudges, strict=True)]
        hessian = (np.array(rows) - self._gradient)[:, coordinates] / nudges[:, None]
        scales = abs(hessian.diagonal()) ** -0.5
        if not np.isfinite(scaled := hessian * scales * scales[:, None]).all():
            return None
        direction = np.linalg.svd(scaled)[2][-1]
        moves = (sign * _ALONG_A_RIDGE * scales * direction for sign in (1, -1))
        return direction if all(self._at(coordinates, move) > self.logp - 1 for move in moves) else None

    def _holds_up(
        self, coordinates: np.ndarray | int, direction: np.ndarray | float, furthest: float
    ) -> bool:
        return self.logp - _DEEPEST < furthest < math.inf and (
            furthest > self._at(coordinates, _FAR[0] * direction) - _LEVEL
        )

    def _at(self, coordinates: np.ndarray | int, move: np.ndarray | float) -> float:
        return float(self._moved(coordinates, move)[0])

    def _moved(self, coordinates: np.ndarray | int, move: np.ndarray | float) -> list[np.ndarray]:
        point = self._point.copy()
        point[coordinates] += move
        return self._density(point)
