"""Starting from an earlier fit: at its last draws, with its metric, centring and step size."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from pyxmc.api.runs.adaptation import ATTR, Adaptation, decode_adaptation, parameters_of
from pyxmc.api.runs.posterior import Posterior
from pyxmc.errors import SamplingError
from pyxmc.inference.adaptation.adapted import Tuning
from pyxmc.inference.adaptation.choice import rank_capacity
from pyxmc.modelling import JointDensity
from pyxmc.modelling.blame import warn

if TYPE_CHECKING:
    import xarray as xr

_ADVICE = "To start only some parameters, give init a dict of their values."


def warm_start(
    posterior: Posterior, fit: xr.DataTree, count: int, metric: str
) -> tuple[np.ndarray, Tuning | None]:
    """So many points in the model's own coordinates, and the fit's tuning if it has one that applies."""
    joint = posterior.joint
    if "posterior" not in fit.children:
        raise SamplingError(f"The fit given as init has no group 'posterior', only {list(fit.children)}.")
    text = fit["sample_stats"].attrs.get(ATTR) if "sample_stats" in fit.children else None
    adaptation = None if text is None else decode_adaptation(text)
    draws = fit.children["posterior"].to_dataset()
    orders = _new_orders(joint, draws)
    obstacle = adaptation and _obstacle(posterior, adaptation, bool(orders))
    if missing := [name for name, _ in parameters_of(joint) if name not in draws]:
        if adaptation is None or obstacle:
            raise SamplingError(
                f"The fit given as init has no draws of the parameter {missing[0]!r}. {_ADVICE}"
            )
        points = _last_points(posterior, adaptation, count)
    else:
        points = joint.unconstrain(_last_draws(joint, draws, orders, count))
    if adaptation is None:
        return points, None
    tuning = adaptation.tuning
    if not obstacle and tuning.metric.rank > (metric != "diag") * rank_capacity(metric, joint.dim):
        obstacle = f"its metric is {tuning.metric.kind}, and this run has metric={metric!r}"
    if obstacle:
        warn(
            f"The chains start at the draws of the fit given as init, but without its metric and step size: {obstacle}."
        )
        return points, None
    return points, tuning if posterior.centring else replace(tuning, form=None)


def _obstacle(posterior: Posterior, adaptation: Adaptation, reordered: bool) -> str | None:
    """Why the fit's coordinates are not this run's."""
    if adaptation.parameters != parameters_of(posterior.joint):
        return "its parameters are others, or in another order"
    if reordered:
        return "its labels are in another order"
    if (form := adaptation.tuning.form) is not None:
        allowed = posterior.centring.elements if posterior.centring else np.zeros(0, int)
        if not np.isin(np.flatnonzero(form.weights), allowed).all():
            return "it recentred variables that this run cannot"
    return None


def _new_orders(joint: JointDensity, draws: xr.Dataset) -> dict[str, list[int]]:
    """Where the fit has each of the model's labels, for the dims whose labels are the same but for their order."""
    orders = {}
    for dim in {dim for name, _ in parameters_of(joint) for dim in joint.dims[name]}:
        if dim is not None and dim in joint.coords and dim in draws.coords:
            old, new = draws[dim].values.tolist(), joint.coords[dim].tolist()
            if old != new and len(old) == len(new) and set(old) == set(new):
                places = {label: place for place, label in enumerate(old)}
                orders[dim] = [places[label] for label in new]
    return orders


def _last_draws(
    joint: JointDensity, draws: xr.Dataset, orders: dict[str, list[int]], count: int
) -> dict[str, np.ndarray]:
    """The last draw of each chain. If more are wanted, earlier ones that lie far apart."""
    chains, length = (draws.sizes.get(dim, 0) for dim in ("chain", "draw"))
    if not chains * length:
        raise SamplingError("The fit given as init has no chains of draws.")
    lap, chain = np.divmod(np.arange(count) * max(1, chains // count), chains)
    draw = length - 1 - lap * length // (lap[-1] + 1)
    values = {}
    for unknown in (parameter.unknown for parameter in joint.layout.parameters):
        variable = draws[unknown.name].variable.transpose("chain", "draw", ...)
        if variable.shape[2:] != unknown.node.shape:
            raise SamplingError(
                f"{unknown.name!r} has shape {unknown.node.shape}, but in the fit given as init it has shape "
                f"{variable.shape[2:]}. {_ADVICE}"
            )
        picked = variable.values[chain, draw]
        for axis, dim in enumerate(joint.dims[unknown.name], 1):
            if dim in orders:
                picked = picked.take(orders[dim], axis)
        values[unknown.name] = picked
    return values


def _last_points(posterior: Posterior, adaptation: Adaptation, count: int) -> np.ndarray:
    """For a fit whose `var_names` left a parameter out."""
    points, form = adaptation.points[np.arange(count) % len(adaptation.points)], adaptation.tuning.form
    return posterior.centring.to_natural(points, form)[0] if posterior.centring and form else points
