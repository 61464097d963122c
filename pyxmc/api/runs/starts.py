"""What `init=` means."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from pyxmc.api.runs.adaptation import parameters_of
from pyxmc.api.runs.posterior import Posterior
from pyxmc.api.runs.request import Init
from pyxmc.api.runs.superchains import grouped, wanted_starts
from pyxmc.api.runs.warm_start import warm_start
from pyxmc.backends import Backend
from pyxmc.errors import SamplingError
from pyxmc.inference.blas import one_blas_thread
from pyxmc.inference.options import Options
from pyxmc.inference.starting import Starts
from pyxmc.modelling import JointDensity
from pyxmc.modelling.blame import warn
from pyxmc.results.nested import superchain_of_each

if TYPE_CHECKING:
    import xarray as xr


def is_fit(init: Any) -> TypeGuard[xr.DataTree]:
    """Without importing xarray."""
    return isinstance(init, getattr(sys.modules.get("xarray"), "DataTree", ()))


def find_starts(posterior: Posterior, init: Init, options: Options, backend: Callable[[], Backend]) -> Starts:
    joint, chains = posterior.joint, options.chains
    pathfinder = isinstance(init, str) and init == "pathfinder"
    if joint.dim and (pathfinder or is_fit(init)):
        count, tuning = wanted_starts(chains), None
        if is_fit(init):
            points, tuning = warm_start(posterior, init, count, options.metric)
        else:
            from pyxmc.inference.approximations.pathfinder import pathfinder_starts

            with one_blas_thread():
                points = pathfinder_starts(joint, backend(), options.seed, count)
        centres = points[superchain_of_each(chains, count)]
        return grouped(centres, np.broadcast_to(0.0, centres.shape), tuning)
    if init is None or pathfinder or is_fit(init):
        return _alike(joint.start, joint.jitter, chains)
    if isinstance(init, Mapping):
        return _alike(*_given(joint, init), chains)
    if not (
        isinstance(init, list | tuple) and len(init) == chains and all(isinstance(v, Mapping) for v in init)
    ):
        shown = f", but it is {init!r}" if isinstance(init, str) else ""
        raise SamplingError(
            f"init must be a dict of values by name, a list of {chains} such dicts, 'pathfinder' or a fit{shown}."
        )
    starts = [_given(joint, values) for values in init]
    return grouped(np.array([centre for centre, _ in starts]), np.array([jitter for _, jitter in starts]))


def warn_of_ignored_values(joint: JointDensity, values: Mapping[str, Any]) -> None:
    """Beside a value for every parameter they are harmless, as in the result of `px.optimize`."""
    parameters = [name for name, _ in parameters_of(joint)]
    ignored = [name for name in values if name in joint.names and name not in parameters]
    if ignored and (free := [name for name in parameters if name not in values]):
        warn(
            f"init has a value for {ignored[0]!r}, which is ignored, since only continuous parameters have a start. "
            f"Give it for those that lack one: {', '.join(map(repr, free))}."
        )


def _given(joint: JointDensity, values: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    warn_of_ignored_values(joint, values)
    return joint.start_from(values)


def _alike(centre: np.ndarray, jitter: np.ndarray, chains: int) -> Starts:
    shape = (chains, len(centre))
    return grouped(np.broadcast_to(centre, shape), np.broadcast_to(jitter, shape))
