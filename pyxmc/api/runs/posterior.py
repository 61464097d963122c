"""From a model to what the sampler takes, and from what the sampler gives to a fit."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from pyxmc import graph
from pyxmc.api.assembling import assemble_fit
from pyxmc.api.runs.adaptation import ATTR, encode_adaptation
from pyxmc.api.runs.cross_check import disagreement
from pyxmc.api.runs.relaying import repeat_warnings
from pyxmc.api.runs.superchains import UNGROUPED
from pyxmc.backends import Backend
from pyxmc.backends.protocol import MANY_CHAINS
from pyxmc.errors import ConvergenceWarning, SamplingError
from pyxmc.inference.blas import one_blas_thread
from pyxmc.inference.improper import impropriety
from pyxmc.inference.run import Samples
from pyxmc.inference.sampling import Target
from pyxmc.inference.starting import Starts
from pyxmc.loops.costs import operation_count
from pyxmc.modelling import Model, joint_density
from pyxmc.modelling.coordinates import reject_unknown_names
from pyxmc.modelling.evaluation import AtPoints
from pyxmc.modelling.runaways import runaways
from pyxmc.results import rhat, warn_of_problems
from pyxmc.results.diagnostics import MIN_DRAWS, split_chains

if TYPE_CHECKING:
    import xarray as xr

_UNMIXED_RHAT = 1.1
_RHAT_DRAWS = 128  # of a chain, which are enough to show one so high


class Posterior:
    """Of the kept `names`, `direct` are functions of the position, and `later` need something drawn afterwards."""

    def __init__(self, model: Model, rewrites: bool, var_names: Iterable[str] | None = None) -> None:
        self.model, self.rewrites = model, bool(rewrites)
        with one_blas_thread():
            self.joint = joint = joint_density(model, rewrites)
        self.names = list(joint.names) if var_names is None else _chosen(var_names, joint.names)
        order = graph.topological_order([joint.outputs[name] for name in self.names])
        drawn = graph.dependents(order, set(graph.placeholders(order)) - {joint.position})
        self.later = [name for name in self.names if joint.outputs[name] in drawn]
        self.direct = [name for name in self.names if name not in self.later]
        with one_blas_thread():  # anew, for any library that the model has loaded
            self.centring = joint.centring if rewrites else None
            self.function = self.centring.function if self.centring else joint.function
        self.operations = operation_count(self.function)

    def target(self, starts: Starts) -> Target:
        """Its outputs are the direct names, and then the position if there are later ones."""
        joint = self.joint
        outputs = [joint.outputs[name] for name in self.direct] + [joint.position] * bool(self.later)
        # The later outputs, and the unknowns that they are made from.
        nodes = [joint.outputs[name] for name in self.later]
        later_size = sum(x.size for x in (*nodes, *graph.placeholders(nodes)) if x is not joint.position)
        at_points = AtPoints(joint.position, outputs)
        return Target(
            self.function, self.operations, starts, joint.explain, at_points, 8 * later_size, self.centring
        )

    def draws(self, samples: Samples, seed: int) -> dict[str, np.ndarray]:
        found = dict(zip(self.direct, samples.values, strict=False))
        if self.later:
            found |= self.joint.posterior_draws(samples.values[-1], seed, self.later)
        return {name: found[name] for name in self.names}

    def check(
        self, draws: Mapping[str, np.ndarray], samples: Samples, superchains: int, threads: int, host: Backend
    ) -> None:
        """`host` evaluates the density, if a prior is improper."""
        joint = self.joint
        labels = {name: tuple(joint.coords.get(dim or "") for dim in joint.dims[name]) for name in draws}
        messages = list(runaways(joint, samples.last_points, partial(_has_mixed, draws)))
        if not messages and (tuning := samples.adapted.tuning):
            message = impropriety(joint, host, samples.last_points[0], self.centring, tuning.form)
            messages = [message] if message else []
        repeat_warnings([(ConvergenceWarning, message) for message in messages])
        remark = UNGROUPED if MANY_CHAINS <= superchains == len(samples.statistics["lp"]) else ""
        warn_of_problems(draws, samples.statistics, labels, superchains, threads, remark)

    def check_against_numpy(self, samples: Samples) -> None:
        if self.joint.dim and (message := disagreement(self.joint, self.centring, samples)):
            repeat_warnings([(ConvergenceWarning, message)])

    def fit(
        self, draws: Mapping[str, np.ndarray], samples: Samples, attrs: Mapping[str, str | int]
    ) -> xr.DataTree:
        joint, adapted = self.joint, samples.adapted
        details: dict[str, str | int | float] = {
            "rewrites": ", ".join((*joint.rewrites, "centring") if self.centring else joint.rewrites),
            "device": samples.device,
            "layout": samples.layout,
            "metric": adapted.metric,
            "tuning_steps": adapted.draws,
            "target_accept": adapted.tuning.target_accept if adapted.tuning else 1.0,
            "restarted_chains": adapted.restarted_chains,
            "gradient_evaluations": samples.gradient_evaluations,
            "compile_seconds": samples.compile_seconds,
            "sampling_seconds": samples.sampling_seconds,
        }
        fit = assemble_fit(joint, draws, samples.statistics, {**attrs, **details})
        if adapted.tuning:
            fit.children["sample_stats"].attrs[ATTR] = encode_adaptation(
                joint, adapted.tuning, samples.last_points
            )
        return fit


def _has_mixed(draws: Mapping[str, np.ndarray], name: str, element: int) -> bool | None:
    if name not in draws or draws[name].shape[1] < MIN_DRAWS:
        return None
    values = draws[name]
    values = np.moveaxis(values, (0, 1), (-2, -1))[np.unravel_index(element, values.shape[2:])]
    values = values[:, :: -(-values.shape[1] // _RHAT_DRAWS)]
    # It is far quicker to see that the middle halves of the draws overlap, in both halves of every chain.
    halves = np.sort(split_chains(values[None])[0])
    quarter = halves.shape[1] // 4
    return bool(halves[:, quarter].max() < halves[:, -1 - quarter].min() or rhat(values) < _UNMIXED_RHAT)


def _chosen(var_names: Iterable[str], known: tuple[str, ...]) -> list[str]:
    names = (
        list(var_names) if isinstance(var_names, Iterable) and not isinstance(var_names, str) else [var_names]
    )
    if others := [name for name in names if not isinstance(name, str)]:
        raise SamplingError(f"var_names takes the variables' names, but it has {others[0]!r}.")
    if not names:
        raise SamplingError("var_names is empty, so no draw would be kept. Leave it out to keep them all.")
    reject_unknown_names(names, known)
    return list(dict.fromkeys(names))
