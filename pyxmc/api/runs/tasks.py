"""What a worker does for one run: the whole warm-up, or some draws of a batch of chains."""

from __future__ import annotations

import time
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from pyxmc.api.runs.posterior import Posterior
from pyxmc.api.runs.relaying import hearing_warnings
from pyxmc.backends import Backend, get_backend
from pyxmc.backends.host_state import HostState
from pyxmc.inference.adaptation.adapted import Adapted, Tuning
from pyxmc.inference.blas import one_blas_thread
from pyxmc.inference.options import Options, available_cores
from pyxmc.inference.sampling import Frontier, LocalChains
from pyxmc.inference.starting import Starts
from pyxmc.modelling import Model


@dataclass(frozen=True)
class Job:
    model: Model
    rewrites: bool
    starts: Starts
    options: Options
    trace_rows: int
    cores: int | None  # of each task, if the user gave them
    backend: str | Backend
    device: int | str | None


@dataclass(frozen=True)
class Report:
    frontier: Frontier
    device: str
    layout: str
    compile_seconds: float
    # On a GPU the order of a sum can depend on how many chains there are, so its chains stay together.
    divisible: bool


def warm_up(job: Job) -> tuple[Report, Adapted]:
    with closing(_chains(job, job.cores or available_cores(), None)) as chains, one_blas_thread():
        adapted = chains.warm_up()
        return _report(chains), adapted


def advance(
    job: Job, batch: range, tuning: Tuning, frontier: Frontier, kept: int
) -> tuple[Report, np.ndarray, float]:
    """Also the rows of the trace, and the seconds that they took."""
    with closing(_chains(job, job.cores or 1, batch)) as chains, one_blas_thread():
        chains.resume(tuning, frontier, frontier.draw)
        started = time.perf_counter()
        rows = chains.advance(kept).copy()
        return _report(chains), rows, time.perf_counter() - started


def _chains(job: Job, cores: int, batch: range | None) -> LocalChains:
    with hearing_warnings():  # the caller has had those about the model
        target = Posterior(job.model, job.rewrites).target(job.starts)
    backend, options = get_backend(job.backend, job.device), replace(job.options, cores=cores)
    with one_blas_thread():
        return LocalChains(target, backend, options, job.trace_rows, batch=batch)


def _report(chains: LocalChains) -> Report:
    divisible = isinstance(chains.chains, HostState)
    return Report(chains.frontier(), chains.device, chains.layout, chains.compile_seconds, divisible)
