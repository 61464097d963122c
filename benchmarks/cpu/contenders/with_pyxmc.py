"""Our side: the whole call of `px.sample`, on a model that has not been traced."""

import gc
import importlib
import pkgutil
import warnings
from typing import Any

import pyxmc as px
from benchmarks.cpu.cases import find_case
from benchmarks.cpu.contenders import CHAINS, Draws, Job, Sampler
from benchmarks.cpu.contenders.stopwatch import Stopwatch
from pyxmc.backends.cache import cache_directory


def import_everything() -> None:
    """Import what `px.sample` would import on first use."""
    for name in ("scipy.fft", "scipy.linalg", "scipy.special", "threadpoolctl", "xarray"):
        importlib.import_module(name)
    native = importlib.import_module("pyxmc.backends.native")
    for module in pkgutil.iter_modules(native.__path__, f"{native.__name__}."):
        importlib.import_module(module.name)


def prepare(job: Job, rewrites: bool) -> tuple[Sampler, float]:
    """The compile time is all of a first, short call but its sampling."""
    import_everything()
    warnings.simplefilter("ignore", px.ConvergenceWarning)
    case = find_case(job.case, job.small)

    def run(limit: float, **settings: Any) -> tuple[Any, Stopwatch]:
        # Nodes are interned, so an earlier model that is still alive would spare this one work.
        gc.collect()
        model = case.model()
        with Stopwatch(limit) as watch:
            fit = px.sample(
                model, chains=CHAINS, cores=job.cores, rewrites=rewrites, progress=False, **settings
            )
        return fit, watch

    def sample(seed: int) -> Draws:
        cached = set(cache_directory().iterdir())
        fit, watch = run(job.limit, draws=job.draws, seed=seed)
        first = watch
        if set(cache_directory().iterdir()) != cached:  # it compiled more, which is charged to compiling
            fit, watch = run(job.limit, draws=job.draws, seed=seed)
        return Draws(
            {name: fit.posterior[name].values for name in case.parameters},
            watch.seconds,
            watch.cpu_seconds,
            int(fit.attrs["gradient_evaluations"]),
            int(fit.sample_stats["diverging"].sum()),
            max(first.seconds - watch.seconds, 0),
        )

    short, cold = run(0, draws=10, tune=20, max_treedepth=3, seed=0)
    return sample, cold.seconds - short.attrs["sampling_seconds"]
