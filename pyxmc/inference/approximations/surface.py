"""A model's log density as optimisers and approximations use it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from pyxmc.autodiff.recent import with_gradient
from pyxmc.backends import Backend
from pyxmc.errors import SamplingError
from pyxmc.inference.batches import Batched
from pyxmc.modelling import JointDensity

type Init = Mapping[str, Any] | None

_ATTEMPTS = 100
_SPREADS = (2.0, 2.0, 1.0, 0.3, 4.0, 0.03, 8.0)  # after failures, look both nearer and further
_BATCH = 64


class Surface:
    """The log density of the position, at one point or at many. Each form is compiled when first used."""

    def __init__(self, joint: JointDensity, backend: Backend, jacobian: bool = True) -> None:
        self.joint, self.dim, self._backend = joint, joint.dim, backend
        logp = joint.logp if jacobian else sum(joint.totals[1:], joint.totals[0])
        self._function = with_gradient((joint.position,), logp)
        self._at_one = backend.compile(self._function)

    def __call__(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = self._at_one(x)
        return float(value), gradient

    def values(self, points: np.ndarray) -> np.ndarray:
        """With -inf where the density is undefined."""
        (values,) = self._values(points)
        return np.where(np.isfinite(values), values, -math.inf)

    @cached_property
    def _values(self) -> Batched:
        return Batched(self._backend, self._function.inputs[0], self._function.outputs[:1], most=_BATCH)

    @cached_property
    def with_gradients(self) -> Batched:
        return Batched(self._backend, self._function.inputs[0], self._function.outputs, most=_BATCH)

    def starts(self, count: int, rng: np.random.Generator, init: Init = None) -> list[np.ndarray]:
        """Points with a finite density and gradient. They form a Latin hypercube, so that few reach all sides."""
        centre, jitter = (
            (self.joint.start, self.joint.jitter) if init is None else self.joint.start_from(init)
        )
        strata = rng.permuted(np.broadcast_to(np.arange(count)[:, None], (count, self.dim)), axis=0)
        points = []
        for offset in 2 * (strata + rng.random(strata.shape)) / count - 1:
            for attempt in range(_ATTEMPTS if jitter.any() else 1):
                point = centre + jitter * offset * _SPREADS[attempt % len(_SPREADS)]
                value, gradient = self(point)
                if math.isfinite(value) and np.isfinite(gradient).all():
                    points.append(point)
                    break
                offset = rng.uniform(-1, 1, self.dim)
            else:
                raise SamplingError(
                    "Found no starting point at which the density and its gradient are finite. If the model "
                    f"is right, give init= or initval=.\n{self.joint.explain(centre)}"
                )
        return points


def owners(joint: JointDensity, marked: np.ndarray) -> str:
    """The names of the variables that own the marked coordinates, for a message."""
    return ", ".join(repr(each.unknown.name) for each in joint.layout.parameters if marked[each.span].any())
