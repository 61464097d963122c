"""What these methods share: checking their arguments, and making a fit of unconstrained draws."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from pyxmc.api.assembling import assemble_fit
from pyxmc.api.runs.starts import is_fit, warn_of_ignored_values
from pyxmc.errors import ConvergenceWarning, ModelError, SamplingError
from pyxmc.host_memory import describe_bytes, machine_bytes
from pyxmc.inference.blas import one_blas_thread
from pyxmc.inference.options import require_flag
from pyxmc.modelling import JointDensity, Model, joint_density
from pyxmc.results.problems import PACKAGE_FOLDER

if TYPE_CHECKING:
    import xarray as xr


def continuous_density(model: Model, rewrites: bool, init: Any = None) -> JointDensity:
    if is_fit(init) or not (init is None or isinstance(init, Mapping)):
        raise SamplingError(f"init must be a dict of values by name, but it is a {type(init).__name__}.")
    with one_blas_thread():
        joint = joint_density(model, require_flag("rewrites", rewrites))
    if not joint.dim:
        raise ModelError("The model has no continuous parameter. px.sample draws its unknowns exactly.")
    warn_of_ignored_values(joint, init or {})
    return joint


def require_room_for_draws(joint: JointDensity, kept: int, points: int) -> None:
    """`points` are the unconstrained vectors that a method holds at once."""
    needed = 8 * (kept * sum(node.size for node in joint.outputs.values()) + points * joint.dim)
    if needed > machine_bytes():
        raise SamplingError(
            f"{kept:,} draws of {joint.dim:,} parameters and their Deterministics would take over "
            f"{describe_bytes(needed)} to make, but this machine has {describe_bytes(machine_bytes())}. "
            "Lower draws, give large Deterministics store=False, or use px.sample with var_names."
        )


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
    draws = joint.posterior_draws(positions, seed)
    if broken := [repr(name) for name, values in draws.items() if not np.isfinite(values).all()]:
        warn(
            f"Some draws are NaN or infinite in {', '.join(broken)}. Look for an overflow, or a function used "
            "outside its domain."
        )
    return assemble_fit(joint, draws, statistics, {**attrs, **shared})
