"""One run of NUTS: compile, start, warm up, draw."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from pyxmc import graph
from pyxmc.backends import Backend, ChainPlan, Chains
from pyxmc.errors import DeviceLostError, SamplingError
from pyxmc.inference.adaptation.choice import Chooser
from pyxmc.inference.adaptation.recentring import Recentring
from pyxmc.inference.adaptation.warmup import Adapted, WarmUp, rank_capacity
from pyxmc.inference.adaptation.windows import samples_a_chain
from pyxmc.inference.collecting import Collector, result_bytes, tile_points, working_bytes
from pyxmc.inference.memory import Needs, Shares, share_out
from pyxmc.inference.nuts import NUTS
from pyxmc.inference.options import Options
from pyxmc.inference.runner import Listener, Runner
from pyxmc.inference.scouting import scouting_rounds
from pyxmc.inference.starting import count_superchains, start_chains
from pyxmc.loops.costs import operation_count, sampler_operations
from pyxmc.loops.records import offsets_of
from pyxmc.modelling.centring import Centring
from pyxmc.modelling.evaluation import AtPoints

_TRACE_ELEMENTS = 2**23  # over all chains: 64 MiB, which is within any Vulkan device's limit for a buffer
_WARM_UP_ROWS = 1024  # all that a window can use, so that warm-up does not depend on the draws to come


@dataclass(frozen=True)
class Target:
    """A density to sample: `function` gives its log and gradient. Chains start within `jitters` of `centres`."""

    function: graph.Function
    centres: np.ndarray
    jitters: np.ndarray
    explain: Callable[[np.ndarray], str]
    outputs: AtPoints  # what is kept of a draw
    later_bytes: int  # of a draw, in what the caller will add to the result
    centring: Centring | None = None  # if there is one, `function` is its own

    @cached_property
    def operations(self) -> float:
        return operation_count(self.function)

    @cached_property
    def superchains(self) -> int:
        return count_superchains(self.centres, self.jitters)


@dataclass(frozen=True)
class Samples:
    values: list[np.ndarray]  # (chain, draw, ...), for each of the target's outputs
    statistics: dict[str, np.ndarray]
    adapted: Adapted
    device: str
    layout: str
    gradient_evaluations: int
    compile_seconds: float
    sampling_seconds: float
    lost: DeviceLostError | None = None  # what ended the run early, for the caller to raise


def _warm_up(target: Target, runner: Runner, options: Options, recentring: Recentring | None) -> Adapted:
    gradient = target.operations / getattr(runner.chains, "gradient_speedup", 1)
    chooser = Chooser(options.metric, gradient + sampler_operations(target.centres.shape[1]))

    def begin(round: int) -> WarmUp:
        """Round 0 is the real one. Each has random numbers of its own."""
        runner.chains.write(number=round * options.chains + np.arange(options.chains))
        start_chains(
            runner, target.centres, target.jitters, target.superchains, (options.seed, round), target.explain
        )
        return WarmUp(runner, options, chooser, recentring)

    rounds = scouting_rounds(target.function, options) if target.jitters.any() else 0
    findings = [begin(round).scout() for round in range(1, rounds + 1)]
    return begin(0).run(findings)


def _sizes(target: Target, options: Options) -> dict[str, int]:
    dim = target.outputs.dim
    return {"dim": dim, "levels": options.max_treedepth, "rank": rank_capacity(options.metric, dim)}


def share_memory(target: Target, options: Options) -> Shares:
    """Refuses a run that would not fit. The trace keeps the rows that warm-up uses, so that no draw changes."""
    chains, kept, outputs = options.chains, options.draws // options.thin, target.outputs
    row = chains * (NUTS.trace_prefix + outputs.dim)
    rows = max(2, min(max(kept, _WARM_UP_ROWS), _TRACE_ELEMENTS // row))
    needs = Needs(
        result=chains * kept * (result_bytes(outputs) + target.later_bytes),
        state=8 * chains * offsets_of(NUTS.chain, _sizes(target, options))[1],
        row=8 * row,
        point=working_bytes(outputs),
    )
    # Threads gain nothing where Python does the work.
    wanted = Shares(rows, tile_points(outputs), 1 if outputs.has_loops else options.cores)
    return share_out(needs, wanted, min(rows, 2 * samples_a_chain(chains)), options.max_memory)


def _gives_copies(chains: Chains) -> bool:
    """Whether a stretch of the trace outlives the next run, as one that was fetched from a device does."""
    return not np.may_share_memory(chains.trace(1), chains.trace(1))


def _draw(runner: Runner, options: Options, collector: Collector) -> tuple[int, int, DeviceLostError | None]:
    """The draws stored, the gradients taken, and what ended the run early if anything did.

    A device makes the next stretch while the host stores the last.
    """
    kept, most = options.draws // options.thin, runner.trace_rows
    overlap = kept > most and _gives_copies(runner.chains)
    stored, evaluations, lost = 0, 0, None

    def store(first: int, rows: np.ndarray) -> None:
        nonlocal stored, evaluations
        collector.store(first, rows, overlap)
        stored, evaluations = first + rows.shape[1], int(runner.chains.read("gradient_evaluations").sum())

    try:
        for first in range(0, kept, most):
            draws = min(most, kept - first) * options.thin
            store(first, runner.advance(draws, options.thin, warming_up=False, rescue=partial(store, first)))
    except DeviceLostError as error:
        if not stored:
            raise
        lost = error
    collector.wait()
    return stored, evaluations, lost


def run_nuts(
    target: Target, backend: Backend, options: Options, shares: Shares, listener: Listener | None = None
) -> Samples:
    started, trace_rows, sizes = time.perf_counter(), shares.trace_rows, _sizes(target, options)
    plan = ChainPlan(NUTS, target.function, options.chains, sizes, trace_rows, options.cores, options.layout)
    with closing(backend.start(plan)) as chains:
        compiled = time.perf_counter()
        chains.configure(key_low=options.seed & 0xFFFFFFFF, key_high=options.seed >> 32)
        runner = Runner(chains, trace_rows, listener)
        recentring = Recentring(target.centring, chains) if target.centring else None
        adapted = _warm_up(target, runner, options, recentring)
        shape = (options.chains, options.draws // options.thin)
        restore = recentring.restore if recentring else None
        with closing(
            Collector(target.outputs, shape, restore, shares.tile_points, shares.threads)
        ) as collector:
            stored, evaluations, lost = _draw(runner, options, collector)
        return Samples(
            [values[:, :stored] for values in collector.values],
            {name: values[:, :stored] for name, values in collector.statistics.items()},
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
        [
            np.broadcast_to(x[0], shape + x.shape[1:]).astype(float)
            for x in target.outputs.for_count(1)(np.zeros((1, 0)))
        ],
        {"lp": np.full(shape, logp), "diverging": np.zeros(shape, bool)},
        Adapted(draws=0, metric="none", target_accept=1.0, restarted_chains=0),
        device="cpu",
        layout="exact",
        gradient_evaluations=0,
        compile_seconds=compiled - started,
        sampling_seconds=time.perf_counter() - compiled,
    )
