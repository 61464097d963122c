"""`px.compile`: a model's log density as a function."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.backends import Backend, get_backend
from pyxmc.errors import ModelError
from pyxmc.inference.options import require_flag
from pyxmc.modelling import JointDensity, Model, joint_density


class Density:
    """A model's compiled log density over `dim` unconstrained numbers. `px.compile` makes one."""

    def __init__(self, joint: JointDensity, backend: Backend) -> None:
        self._joint = joint
        self._executable = backend.compile(joint.function)
        self.dim = joint.dim

    def logp_and_grad(self, x: Any) -> tuple[float, np.ndarray]:
        """The log density, with Jacobians and constants, and its gradient."""
        x = graph.as_array(x).astype(np.float64, copy=False)
        if x.shape != (self.dim,):
            raise ModelError(f"A position of this model has shape ({self.dim},), but x has shape {x.shape}.")
        value, gradient = self._executable(x)
        return float(value), gradient

    def constrain(self, x: Any) -> dict[str, np.ndarray]:
        """The variables and Deterministics at `x`, which may have leading axes."""
        return self._joint.constrain(x)

    def unconstrain(self, values: Mapping[str, Any]) -> np.ndarray:
        """The `x` at which the variables have these values."""
        return self._joint.unconstrain(values)

    def source(self) -> str:
        """The generated code: a listing of the graph, LLVM IR or GLSL."""
        return self._executable.source()


def compile(model: Model, backend: str | Backend | None = None, rewrites: bool = True) -> Density:
    """Compile a model's log density and its gradient.

    Parameters
    ----------
    model
        The model, with its data.
    backend, rewrites
        As for `px.sample`.

    Examples
    --------
    >>> with px.Model() as model:
    ...     mu = px.Normal("mu", 0, 1)
    >>> value, gradient = px.compile(model).logp_and_grad([2.0])
    >>> round(float(value), 4), gradient
    (-2.9189, array([-2.]))
    """
    return Density(joint_density(model, require_flag("rewrites", rewrites)), get_backend(backend))
