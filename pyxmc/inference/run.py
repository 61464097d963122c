"""One run of a sampler, from warm-up to the last draw, wherever its chains are."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from pyxmc.inference import pacing
from pyxmc.inference.adaptation.adapted import Adapted, Tuning
from pyxmc.inference.adaptation.recentring import Recentring
from pyxmc.inference.collecting import Collector
from pyxmc.inference.journal import Journal
from pyxmc.inference.memory import Shares
from pyxmc.inference.nuts import NUTS
from pyxmc.inference.options import Options
from pyxmc.inference.runner import Rescue
from pyxmc.inference.sampling import Frontier, Target
from pyxmc.inference.stretches import Stretches

_LAST_POINTS = 4


class Source(Protocol):
    """Chains, here or elsewhere. `LocalChains` says what the methods do."""

    device: str
    layout: str
    compile_seconds: float
    seconds_a_piece: float

    def warm_up(self, journal: Journal | None) -> Adapted: ...
    def resume(self, tuning: Tuning, frontier: Frontier, warm_up_draws: int) -> None: ...
    def advance(self, kept: int, rescue: Rescue) -> np.ndarray: ...
    def gives_copies(self) -> bool: ...
    def gradient_evaluations(self) -> int: ...
    def frontier(self) -> Frontier: ...
    def close(self) -> None: ...


@dataclass(frozen=True)
class Samples:
    values: list[np.ndarray]  # (chain, draw, ...), for each of the target's outputs
    statistics: dict[str, np.ndarray]
    adapted: Adapted
    last_points: np.ndarray  # of a few chains, in the tuning's form
    device: str
    layout: str
    gradient_evaluations: int
    compile_seconds: float
    sampling_seconds: float

    @property
    def draws(self) -> int:
        return self.statistics["lp"].shape[1]


@dataclass(frozen=True)
class Progress:
    """All that is needed to go on with a run that has warmed up."""

    samples: Samples
    frontier: Frontier
    open_rows: np.ndarray  # of the trace, for the last few of the draws: see `stretches`


class Run:
    """Call `warm_up` or `resume`, and then `advance` until it has `finished`.

    A `paced` run advances for about a second at a time, and knows its `progress`. Any other fills the whole trace.
    """

    def __init__(self, target: Target, options: Options, shares: Shares, chains: Source, paced: bool) -> None:
        self._target, self._options, self._shares, self._chains = target, options, shares, chains
        self._piece = 1 if paced else None
        self._stretches: Stretches | None = None
        self._frontier: Frontier | None = None
        self._last_points = np.zeros((0, target.outputs.dim))
        self._evaluations, self._seconds = 0, 0.0

    @property
    def draws(self) -> int:
        """That `samples` would have."""
        return 0 if self._stretches is None else max(self._stretches.count, self._stretches.shown)

    @property
    def finished(self) -> bool:
        return self.draws == self._options.kept

    def warm_up(self, journal: Journal | None = None) -> None:
        with self._timed():
            self._open(self._chains.warm_up(journal))
            if self._piece:
                self._frontier = self._chains.frontier()

    def resume(self, progress: Progress) -> Frontier | None:
        """Returns where the chains then stand, or None if no draws are left to make."""
        samples, self._frontier = progress.samples, progress.frontier
        stretches = self._open(samples.adapted)
        empty = [*stretches.collector.values, *stretches.collector.statistics.values()]
        known = [*samples.values, *(samples.statistics[name] for name in stretches.collector.statistics)]
        for values, given in zip(empty, known, strict=True):
            values[:, : samples.draws] = given
        stretches.reopen(samples.draws, progress.open_rows)
        self._last_points, self._seconds = samples.last_points, samples.sampling_seconds
        self._evaluations = samples.gradient_evaluations
        if self.finished:
            self._chains.device, self._chains.layout = samples.device, samples.layout
            return None
        assert samples.adapted.tuning is not None
        self._chains.resume(samples.adapted.tuning, progress.frontier, samples.adapted.draws)
        return self._chains.frontier()

    def advance(self, most: int | None = None) -> None:
        """A device makes the next stretch while the host stores the last."""
        stretches, started = self._stretches, time.perf_counter()
        assert stretches is not None
        kept = min(filter(None, (stretches.room, self._piece, most)))

        def rescue(rows: np.ndarray) -> None:
            stretches.rescue(rows, self._overlaps)
            self._note(rows)

        with self._timed():
            rows = self._chains.advance(kept, rescue)
            if self._piece:
                seconds = (time.perf_counter() - started) * self._piece / kept  # it may have been cut short
                self._piece = pacing.next_piece(self._piece, seconds, self._chains.seconds_a_piece)
                self._frontier = self._chains.frontier()
            stretches.add(rows, self._overlaps)
            self._note(rows)

    def samples(self, count: int | None = None) -> Samples:
        """The draws so far, as views of the result."""
        assert self._stretches is not None
        with self._timed():
            self._stretches.show()
        chains, collector = self._chains, self._stretches.collector
        count = self.draws if count is None else count
        return Samples(
            [values[:, :count] for values in collector.values],
            {name: values[:, :count] for name, values in collector.statistics.items()},
            self._adapted,
            self._last_points,
            chains.device,
            chains.layout,
            self._evaluations,
            chains.compile_seconds,
            self._seconds,
        )

    def progress(self) -> Progress | None:
        """At the end of the last whole piece. None in warm-up."""
        if self._stretches is None or self._frontier is None:
            return None
        return Progress(self.samples(self._stretches.count), self._frontier, self._stretches.open_rows)

    def close(self) -> None:
        try:
            if self._stretches is not None:
                self._stretches.collector.close()
        finally:
            self._chains.close()

    def _open(self, adapted: Adapted) -> Stretches:
        target, options, shares, self._adapted = self._target, self._options, self._shares, adapted
        assert adapted.tuning is not None
        restore = Recentring(target.centring, adapted.tuning.form).restore if target.centring else None
        shape = (options.chains, options.kept)
        collector = Collector(target.outputs, shape, restore, shares.tile_points, shares.threads)
        self._stretches = Stretches(collector, shares.trace_rows, NUTS.trace_prefix + target.outputs.dim)
        return self._stretches

    @cached_property
    def _overlaps(self) -> bool:
        return self._options.kept > self._shares.trace_rows and self._chains.gives_copies()

    def _note(self, rows: np.ndarray) -> None:
        self._evaluations = self._chains.gradient_evaluations()
        if rows.shape[1]:
            self._last_points = rows[:: -(-len(rows) // _LAST_POINTS), -1, NUTS.trace_prefix :].copy()

    @contextmanager
    def _timed(self) -> Iterator[None]:
        """What a caller does between two pieces is not the run's time."""
        started = time.perf_counter()
        try:
            yield
        finally:
            self._seconds += time.perf_counter() - started
