"""What these methods share: checking their arguments, and making a fit of unconstrained draws."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from pyxmc.api.assembling import assemble_fit
from pyxmc.api.runs.starts import is_fit
from pyxmc.errors import ConvergenceWarning, ModelError, SamplingError
from pyxmc.inference.blas import one_blas_thread
from pyxmc.modelling import JointDensity, Model, joint_density
from pyxmc.results.problems import PACKAGE_FOLDER

if TYPE_CHECKING:
    import xarray as xr


def continuous_density(model: Model, rewrites: bool, init: Any = None) -> JointDensity:
    if is_fit(init) or not (init is None or isinstance(init, Mapping)):
        raise SamplingError(f"init must be a dict of values by name, but it is a {type(init).__name__}.")
    with one_blas_thread():
        joint = joint_density(model, rewrites)
    if not joint.dim:
        raise ModelError("The model has no continuous parameter. px.sample draws its unknowns exactly.")
    return joint


def warn(message: str) -> None:
    warnings.warn(message, ConvergenceWarning, skip_file_prefixes=(PACKAGE_FOLDER,))


def warn_of_faults(method: str, faults: Iterable[str], advice: str) -> dict[str, str]:
    """Returns the attrs that keep them for `px.diagnose`."""
    if not (reasons := "; ".join(faults)):
        return {}
    warn(f"The draws of px.{method} may be far from the posterior: {reasons}. {advice}")
    return {"faults": reasons}


def fit_of(
    joint: JointDensity,
    positions: np.ndarray,
    statistics: Mapping[str, np.ndarray],
    seed: int,
    attrs: Mapping[str, str | int | float],
) -> xr.DataTree:
    """`positions` has the shape (chain, draw, dim)."""
    shared: dict[str, str | int] = {"seed": seed, "rewrites": ", ".join(joint.rewrites)}
    return assemble_fit(joint, joint.posterior_draws(positions, seed), statistics, {**attrs, **shared})
