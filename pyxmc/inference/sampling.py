"""One run of NUTS: compile, start, warm up, draw."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np

from pyxmc import graph
from pyxmc.backends import Backend, ChainPlan
from pyxmc.errors import DeviceLostError, SamplingError
from pyxmc.inference.adaptation.choice import Chooser
from pyxmc.inference.adaptation.recentring import Recentring
from pyxmc.inference.adaptation.warmup import Adapted, WarmUp, rank_capacity
from pyxmc.inference.nuts import NUTS, STATISTICS
from pyxmc.inference.options import Options
from pyxmc.inference.runner import Listener, Runner
from pyxmc.inference.scouting import scouting_rounds
from pyxmc.inference.starting import start_chains
from pyxmc.loops.costs import operation_count
from pyxmc.modelling.centring import Centring

_TRACE_ELEMENTS = 2**23  # over all chains: 64 MiB, which is within any Vulkan device's limit for a buffer
_WARM_UP_ROWS = 1024  # all that a window can use, so that warm-up does not depend on the draws to come


@dataclass(frozen=True)
class Target:
    """A density to sample: `function` gives its log and gradient. Chains start within `jitters` of `centres`."""

    function: graph.Function
    centres: np.ndarray
    jitters: np.ndarray
    explain: Callable[[np.ndarray], str]
    centring: Centring | None = None  # if there is one, `function` is its own


@dataclass(frozen=True)
class Samples:
    points: np.ndarray  # (chain, draw, dim), unconstrained
    statistics: dict[str, np.ndarray]
    adapted: Adapted
    device: str
    layout: str
    gradient_evaluations: int
    compile_seconds: float
    sampling_seconds: float
    lost: DeviceLostError | None = None  # what ended the run early, for the caller to raise


def _warm_up(target: Target, runner: Runner, options: Options, recentring: Recentring | None) -> Adapted:
    gradient = operation_count(target.function) / getattr(runner.chains, "gradient_speedup", 1)
    chooser = Chooser(options.metric, gradient + 60 * target.centres.shape[1] + 2000)

    def begin(round: int) -> WarmUp:
        """Round 0 is the real one. Each has random numbers of its own."""
        runner.chains.write(number=round * options.chains + np.arange(options.chains))
        start_chains(runner, target.centres, target.jitters, (options.seed, round), target.explain)
        return WarmUp(runner, options, chooser, recentring)

    rounds = scouting_rounds(target.function, options) if target.jitters.any() else 0
    findings = [begin(round).scout() for round in range(1, rounds + 1)]
    return begin(0).run(findings)


def run_nuts(target: Target, backend: Backend, options: Options, listener: Listener | None = None) -> Samples:
    started = time.perf_counter()
    dim, kept = target.function.inputs[0].size, options.draws // options.thin
    room = _TRACE_ELEMENTS // (options.chains * (NUTS.trace_prefix + dim))
    trace_rows = max(2, min(max(kept, _WARM_UP_ROWS), room))
    sizes = {"dim": dim, "levels": options.max_treedepth, "rank": rank_capacity(options.metric, dim)}
    plan = ChainPlan(NUTS, target.function, options.chains, sizes, trace_rows, options.cores, options.layout)
    with closing(backend.start(plan)) as chains:
        compiled = time.perf_counter()
        chains.configure(key_low=options.seed & 0xFFFFFFFF, key_high=options.seed >> 32)
        runner = Runner(chains, trace_rows, listener)
        recentring = Recentring(target.centring, chains) if target.centring else None
        adapted = _warm_up(target, runner, options, recentring)

        points = np.empty((options.chains, kept, dim))
        statistics: dict[str, np.ndarray] = {
            name: np.empty((options.chains, kept), dtype) for name, dtype in STATISTICS.items()
        }
        stored = evaluations = 0

        def store(first: int, rows: np.ndarray) -> None:
            nonlocal stored, evaluations
            stretch = slice(first, first + rows.shape[1])
            points[:, stretch] = rows[:, :, NUTS.trace_prefix :]
            for column, values in enumerate(statistics.values()):
                values[:, stretch] = rows[:, :, column]
            if recentring and rows.size:
                recentring.restore(points[:, stretch], statistics["lp"][:, stretch])
            stored, evaluations = stretch.stop, int(chains.read("gradient_evaluations").sum())

        lost = None
        try:
            for first in range(0, kept, trace_rows):
                draws = min(trace_rows, kept - first) * options.thin
                store(
                    first, runner.advance(draws, options.thin, warming_up=False, rescue=partial(store, first))
                )
        except DeviceLostError as error:
            if not stored:
                raise
            lost = error
        return Samples(
            points[:, :stored],
            {name: values[:, :stored] for name, values in statistics.items()},
            adapted,
            chains.device,
            chains.layout,
            gradient_evaluations=evaluations,
            compile_seconds=compiled - started,
            sampling_seconds=time.perf_counter() - compiled,
            lost=lost,
        )


def without_parameters(target: Target, backend: Backend, options: Options) -> Samples:
    """The run of a model with no continuous parameter, whose unknowns are all drawn exactly afterwards."""
    started = time.perf_counter()
    executable = backend.compile(target.function)
    compiled = time.perf_counter()
    logp, _ = executable(np.zeros(0))
    if not np.isfinite(logp):
        raise SamplingError(
            f"The model gives its data a log probability of {logp}. {target.explain(np.zeros(0))}"
        )
    shape = (options.chains, options.draws // options.thin)
    return Samples(
        np.zeros((*shape, 0)),
        {"lp": np.full(shape, logp), "diverging": np.zeros(shape, bool)},
        Adapted(draws=0, metric="none", target_accept=1.0, restarted_chains=0),
        device="cpu",
        layout="exact",
        gradient_evaluations=0,
        compile_seconds=compiled - started,
        sampling_seconds=time.perf_counter() - compiled,
    )
