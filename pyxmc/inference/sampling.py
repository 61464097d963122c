"""Chains on a backend: compile, start, warm up, advance."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pyxmc import graph
from pyxmc.backends import Backend, ChainPlan
from pyxmc.inference import pacing
from pyxmc.inference.adaptation.adapted import Adapted, Tuning
from pyxmc.inference.adaptation.choice import Chooser, rank_capacity
from pyxmc.inference.adaptation.installing import set_metric
from pyxmc.inference.adaptation.recentring import Recentring
from pyxmc.inference.adaptation.warmup import WarmUp
from pyxmc.inference.adaptation.windows import samples_a_chain
from pyxmc.inference.collecting import result_bytes, tile_points, working_bytes
from pyxmc.inference.hmc import HMC
from pyxmc.inference.journal import Journal, JournalledChains
from pyxmc.inference.memory import Needs, Shares, share_out
from pyxmc.inference.nuts import NUTS
from pyxmc.inference.options import Options
from pyxmc.inference.runner import Listener, Rescue, Runner
from pyxmc.inference.scouting import scouting_rounds
from pyxmc.inference.starting import Starts, start_chains
from pyxmc.loops.costs import sampler_operations
from pyxmc.loops.records import offsets_of
from pyxmc.modelling.centring import Centring
from pyxmc.modelling.evaluation import AtPoints

_TRACE_ELEMENTS = 2**23  # over all chains: 64 MiB, which is within any Vulkan device's limit for a buffer
_WARM_UP_ROWS = 1024  # all that a window can use, so that warm-up does not depend on the draws to come


@dataclass(frozen=True)
class Target:
    """A density to sample: `function` gives its log and gradient."""

    function: graph.Function
    operations: float  # of one call of it
    starts: Starts
    explain: Callable[[np.ndarray], str]
    outputs: AtPoints  # what is kept of a draw
    later_bytes: int  # of a draw, in what the caller will add to the result
    centring: Centring | None = None  # if there is one, `function` is its own


@dataclass(frozen=True)
class Frontier:
    """Where the chains stand between two draws, after warm-up."""

    draw: int  # the number of the next one, counting those of warm-up
    positions: np.ndarray  # in the coordinates of the tuning
    logp: np.ndarray
    gradient_evaluations: int


def _warm_up(target: Target, runner: Runner, options: Options, gradient_speedup: float) -> Adapted:
    starts, gradient = target.starts, target.operations / gradient_speedup
    chooser = Chooser(options.metric, gradient + sampler_operations(target.outputs.dim))
    recentring = Recentring(target.centring) if target.centring else None

    def begin(round: int) -> WarmUp:
        """Round 0 is the real one. Each has random numbers of its own."""
        runner.chains.write(number=round * options.chains + np.arange(options.chains))
        start_chains(runner, starts, (options.seed, round), target.explain)
        return WarmUp(runner, options, chooser, recentring)

    if starts.tuning is not None:
        return begin(0).run_from(starts.tuning)
    rounds = scouting_rounds(target.function, options) if starts.jitters.any() else 0
    findings = [begin(round).scout() for round in range(1, rounds + 1)]
    return begin(0).run(findings)


def _sizes(target: Target, options: Options) -> dict[str, int]:
    dim, levels = target.outputs.dim, options.max_treedepth if options.sampler == "nuts" else 1
    return {"dim": dim, "levels": levels, "rank": rank_capacity(options.metric, dim)}


def share_memory(target: Target, options: Options) -> Shares:
    """Refuses a run that would not fit. The trace keeps the rows that warm-up uses, so that no draw changes."""
    chains, kept, outputs = options.chains, options.kept, target.outputs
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


class LocalChains:
    """A run's chains, or a `batch` of them, in this process. They either warm up or resume, and then advance."""

    def __init__(
        self,
        target: Target,
        backend: Backend,
        options: Options,
        trace_rows: int,
        listener: Listener | None = None,
        batch: range | None = None,
    ) -> None:
        started = time.perf_counter()
        self._target, self._options, self._batch = target, options, batch or range(options.chains)
        kernel, sizes = NUTS if options.sampler == "nuts" else HMC, _sizes(target, options)
        self.chains = chains = backend.start(
            ChainPlan(
                kernel, target.function, len(self._batch), sizes, trace_rows, options.cores, options.layout
            )
        )
        self.device, self.layout = chains.device, chains.layout
        self.compile_seconds, self.seconds_a_piece = time.perf_counter() - started, pacing.SECONDS_A_PIECE
        chains.configure(key_low=options.seed & 0xFFFFFFFF, key_high=options.seed >> 32)
        if options.n_steps is not None:
            chains.configure(n_steps=options.n_steps)
        self._runner = Runner(chains, trace_rows, listener)
        self._earlier_evaluations = 0

    def warm_up(self, journal: Journal | None = None) -> Adapted:
        if journal is not None:
            self._runner.chains = JournalledChains(self.chains, journal)
        speedup = getattr(self.chains, "gradient_speedup", 1)
        adapted = _warm_up(self._target, self._runner, self._options, speedup)
        self._runner.chains = self.chains
        return adapted

    def resume(self, tuning: Tuning, frontier: Frontier, warm_up_draws: int) -> None:
        chains = self.chains
        chains.configure(
            max_depth=self._options.max_treedepth, **(tuning.form._asdict() if tuning.form else {})
        )
        set_metric(chains, tuning.metric, tuning.centre, _sizes(self._target, self._options)["rank"])
        chains.write(number=np.array(self._batch), step_size=tuning.step_sizes)
        self._runner.resume_at(frontier.positions, frontier.draw, warm_up_draws)
        # An unbroken run would not have taken the gradient there again.
        self._earlier_evaluations = frontier.gradient_evaluations - len(self._batch)

    def advance(self, kept: int, rescue: Rescue | None = None) -> np.ndarray:
        thin = self._options.thin
        return self._runner.advance(kept * thin, thin, warming_up=False, rescue=rescue)

    def gives_copies(self) -> bool:
        """Whether the rows of `advance` outlive the next call, as those that were fetched from a device do."""
        return not np.may_share_memory(self.chains.trace(1), self.chains.trace(1))

    def gradient_evaluations(self) -> int:
        return self._earlier_evaluations + int(self.chains.read("gradient_evaluations").sum())

    def frontier(self) -> Frontier:
        positions, logp = self.chains.read("chosen_position"), self.chains.read("chosen_logp")
        return Frontier(self._runner.draw, positions, logp, self.gradient_evaluations())

    def close(self) -> None:
        self.chains.close()
