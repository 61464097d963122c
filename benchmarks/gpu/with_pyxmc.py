"""Our side: the whole call of `px.sample`, on a model that has not been traced."""

import gc
import time
import warnings
from collections.abc import Callable
from typing import Any

import pyxmc as px
from benchmarks.cpu.contenders.with_pyxmc import import_everything
from benchmarks.gpu.profiling import Profile
from benchmarks.gpu.rows import Row
from benchmarks.gpu.runs import Run, judge
from pyxmc.backends import get_backend

_DETAILS = ("device", "layout", "metric", "tuning_steps", "target_accept", "rewrites")


def prepare(row: Row, backend: str, **settings: Any) -> tuple[Callable[[int], Run], float]:
    """The compile time is all of a first, short call but its sampling, with the device already open."""
    import_everything()
    case, opened = row.case(), get_backend(backend)
    data = case.data()
    design = {"design_shape": data["X"].shape} if row.equal_warmup else {}

    def call(**lengths: Any) -> tuple[Any, Profile, list[str]]:
        gc.collect()  # nodes are interned, so an earlier model that is still alive would spare this one work
        model, profile = case.model(), Profile()
        with warnings.catch_warnings(record=True) as caught, profile.recording(opened):
            warnings.simplefilter("always")
            fit = px.sample(model, chains=row.chains, backend=opened, progress=False, **settings, **lengths)
        return fit, profile, [str(warning.message) for warning in caught]

    def sample(seed: int) -> Run:
        fit, profile, warned = call(draws=row.draws, tune=row.warmup if row.equal_warmup else None, seed=seed)
        return Run(
            seconds=sum(profile.seconds.values()),
            gradients=fit.attrs["gradient_evaluations"],
            sampling_seconds=profile.seconds["sampling device"],
            sampling_gradients=int(fit.sample_stats["n_steps"].sum()),
            divergences=int(fit.sample_stats["diverging"].sum()),
            details={name: fit.attrs[name] for name in _DETAILS} | design | {"warnings": warned},
            profile=dict(profile.seconds),
            **judge(fit.posterior, case.parameters),
        )

    started = time.perf_counter()
    short, _, _ = call(draws=1, tune=0, seed=0)
    return sample, time.perf_counter() - started - short.attrs["sampling_seconds"]
