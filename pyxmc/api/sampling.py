"""`px.sample`."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyxmc import graph
from pyxmc.api.assembling import assemble_fit
from pyxmc.api.density import logp_and_gradient
from pyxmc.api.progress import ProgressBar
from pyxmc.backends import Backend, get_backend
from pyxmc.backends.forecast import Workload
from pyxmc.errors import SamplingError
from pyxmc.inference.blas import one_blas_thread
from pyxmc.inference.memory import Shares, parse_bytes
from pyxmc.inference.options import Options
from pyxmc.inference.sampling import Samples, Target, run_nuts, share_memory, without_parameters
from pyxmc.modelling import JointDensity, Model, joint_density
from pyxmc.modelling.coordinates import reject_unknown_names
from pyxmc.modelling.evaluation import AtPoints
from pyxmc.results import warn_of_problems
from pyxmc.results.tree import importing_xarray

if TYPE_CHECKING:
    import xarray as xr

type Init = Mapping[str, Any] | Sequence[Mapping[str, Any]] | None


def sample(
    model: Model,
    draws: int = 1000,
    *,
    tune: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    seed: int | None = None,
    backend: str | Backend | None = None,
    sampler: str = "nuts",
    metric: str = "auto",
    target_accept: float | None = None,
    max_treedepth: int = 10,
    init: Init = None,
    var_names: Iterable[str] | None = None,
    thin: int = 1,
    rewrites: bool = True,
    device: int | str | None = None,
    layout: str | None = None,
    max_memory: int | float | str | None = None,
    progress: bool = True,
) -> xr.DataTree:
    """Draw from a model's posterior with NUTS.

    Parameters
    ----------
    model
        The model, with its data.
    draws, thin
        Each chain makes `draws` draws after warm-up and keeps ``draws // thin`` of them.
    tune
        Draws of warm-up. By default it lasts until it has settled.
    chains, cores
        How many chains, and how many threads may run on the CPU (by default, all cores).
    seed
        From 0 to 2**63 - 1. The draws do not depend on `cores`. By default a new one, kept in the attrs.
    backend
        "numpy", "native", "vulkan", "auto" or a backend object. By default PYXMC_BACKEND, else "auto",
        which takes a GPU only where a count of operations says that it will win.
    sampler
        "nuts".
    metric
        "diag", "low_rank", "dense", or "auto" to choose by predicted cost.
    target_accept
        The mean acceptance statistic that warm-up aims for. By default 0.8, raised if there are divergences.
    max_treedepth
        A draw takes fewer than ``2**max_treedepth`` gradients.
    init
        Starting values by name, for all chains or as a list with an entry for each.
    var_names
        The variables to keep. By default all.
    rewrites
        Whether the model may be rewritten into a faster one with the same posterior.
    device, layout
        For Vulkan: the device's index or part of its name; and "thread", "workgroup" or "staged".
    max_memory
        Bytes, or a string such as "2GB", for the result and the work of making it. By default the machine's
        memory. A run that would not fit is refused before it starts.
    progress
        Whether a run that lasts shows a progress bar.

    Returns
    -------
    xarray.DataTree
        ArviZ's groups ``posterior``, ``sample_stats``, ``observed_data`` and ``constant_data``.

    Examples
    --------
    >>> with px.Model() as model:
    ...     mu = px.Normal("mu", 0, 10)
    ...     y = px.Normal("y", mu, 1, observed=[4.2, 5.1, 5.7])
    >>> fit = px.sample(model, seed=1)
    >>> fit.posterior["mu"].shape, round(float(fit.posterior["mu"].mean()))
    ((4, 1000), 5)
    """
    if sampler != "nuts":
        raise SamplingError(f"sampler is {sampler!r}, but the only sampler is 'nuts'.")
    options = Options(
        draws=draws,
        tune=tune,
        chains=chains,
        cores=_available_cores() if cores is None else cores,
        seed=secrets.randbits(63) if seed is None else seed,
        metric=metric,
        target_accept=target_accept,
        max_treedepth=max_treedepth,
        thin=thin,
        layout=layout,
        max_memory=None if max_memory is None else parse_bytes(max_memory),
    )
    with one_blas_thread():
        joint = joint_density(model, rewrites)
    names = _kept_names(joint, var_names)
    with one_blas_thread():  # anew, for any library that the model has loaded
        centring = joint.centring if rewrites else None
        function = centring.function if centring else logp_and_gradient(joint)
        direct, later = _by_when_known(joint, names)
        outputs = [joint.outputs[name] for name in direct] + [joint.position] * bool(later)
        target = Target(
            function,
            *_starts(joint, init, options.chains),
            joint.explain,
            AtPoints(joint.position, outputs),
            _later_bytes(joint, later),
            centring,
        )
        shares = share_memory(target, options)
        work = Workload(function, target.operations, options.chains, options.draws, options.tune)
        chosen = get_backend(backend, device, work if joint.dim else None)
        with importing_xarray(chosen.name == "native" and options.cores > 1):
            samples = (
                _run(target, chosen, options, shares, progress)
                if joint.dim
                else without_parameters(target, chosen, options)
            )
        found = dict(zip(direct, samples.values, strict=False))
        if later:
            found |= joint.posterior_draws(samples.values[-1], options.seed, later)
        posterior = {name: found[name] for name in names}
        labels = {name: tuple(joint.coords.get(dim or "") for dim in joint.dims[name]) for name in posterior}
        superchains = target.superchains if joint.dim else options.chains
        if samples.lost is None:
            warn_of_problems(posterior, samples.statistics, labels, superchains, shares.threads)
    applied = ", ".join((*joint.rewrites, "centring") if centring else joint.rewrites)
    attrs: dict[str, str | int] = {"backend": chosen.name, "seed": options.seed, "rewrites": applied}
    fit = _tree(joint, posterior, samples, attrs | {"chains": options.chains, "superchains": superchains})
    if samples.lost is not None:
        samples.lost.fit = fit
        draws = samples.statistics["lp"].shape[1]
        samples.lost.add_note(f"This error's `fit` has the first {draws} draws of each chain.")
        raise samples.lost
    return fit


def _by_when_known(joint: JointDensity, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """The functions of the position, and the names that need something to be drawn after sampling."""
    order = graph.topological_order([joint.outputs[name] for name in names])
    drawn = graph.dependents(order, set(graph.placeholders(order)) - {joint.position})
    later = [name for name in names if joint.outputs[name] in drawn]
    return [name for name in names if name not in later], later


def _later_bytes(joint: JointDensity, later: Sequence[str]) -> int:
    """Of one draw: the outputs, and the unknowns that they are made from."""
    nodes = [joint.outputs[name] for name in later]
    return 8 * sum(node.size for node in (*nodes, *graph.placeholders(nodes)) if node is not joint.position)


def _kept_names(joint: JointDensity, var_names: Iterable[str] | None) -> list[str]:
    if var_names is None:
        return list(joint.names)
    names = [var_names] if isinstance(var_names, str) else list(var_names)
    if not names:
        raise SamplingError("var_names is empty, so no draw would be kept. Leave it out to keep them all.")
    reject_unknown_names(names, joint.names)
    return names


def _run(target: Target, backend: Backend, options: Options, shares: Shares, progress: bool) -> Samples:
    bar = ProgressBar(options.draws, options.tune, options.chains) if progress else None
    samples = None
    try:
        samples = run_nuts(target, backend, options, shares, bar)
    finally:
        if bar is not None:
            bar.close(finished=samples is not None and samples.lost is None)
    return samples


def _available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _starts(joint: JointDensity, init: Init, chains: int) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the half-width of each chain's starting points."""
    if init is None or isinstance(init, Mapping):
        centre, jitter = (joint.start, joint.jitter) if init is None else joint.start_from(init)
        return np.broadcast_to(centre, (chains, joint.dim)), np.broadcast_to(jitter, (chains, joint.dim))
    if not (
        isinstance(init, list | tuple) and len(init) == chains and all(isinstance(v, Mapping) for v in init)
    ):
        raise SamplingError(f"init must be a dict of values by name, or a list of {chains} such dicts.")
    starts = [joint.start_from(values) for values in init]
    return np.array([centre for centre, _ in starts]), np.array([jitter for _, jitter in starts])


def _tree(
    joint: JointDensity, posterior: Mapping[str, np.ndarray], samples: Samples, attrs: Mapping[str, str | int]
) -> xr.DataTree:
    details: dict[str, str | int | float] = {
        "device": samples.device,
        "layout": samples.layout,
        "metric": samples.adapted.metric,
        "tuning_steps": samples.adapted.draws,
        "target_accept": samples.adapted.target_accept,
        "restarted_chains": samples.adapted.restarted_chains,
        "gradient_evaluations": samples.gradient_evaluations,
        "compile_seconds": samples.compile_seconds,
        "sampling_seconds": samples.sampling_seconds,
    }
    return assemble_fit(joint, posterior, samples.statistics, {**attrs, **details})
