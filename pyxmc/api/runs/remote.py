"""Chains on an executor. They go out in batches for a few seconds at a time, and all their state comes back."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pyxmc.api.runs import tasks
from pyxmc.api.runs.relaying import Heard, repeat_warnings
from pyxmc.api.runs.workers import Workers, cancel, reply_of
from pyxmc.inference.adaptation.adapted import Adapted, Tuning
from pyxmc.inference.journal import Journal
from pyxmc.inference.runner import Listener, Rescue
from pyxmc.inference.sampling import Frontier

_LEAST_SECONDS_A_TASK = 2.0
_WORK_TO_OVERHEAD = 10


class RemoteChains:
    """The `Source` of a run with `executor=`."""

    def __init__(self, workers: Workers, job: tasks.Job, listener: Listener) -> None:
        self._workers, self._options, self._listener = workers, job.options, listener
        self._job = workers.share(job)
        self.device, self.layout, self.compile_seconds = "", "", 0.0
        self.seconds_a_piece = _LEAST_SECONDS_A_TASK
        self._divisible, self._drawn = False, 0
        self._heard: Heard = []

    def warm_up(self, journal: Journal | None) -> Adapted:
        """A worker cannot write to the caller's journal."""
        ((report, adapted),) = self._gather(tasks.warm_up, [()], warming_up=True)
        self._tuning, self._frontier = adapted.tuning, report.frontier
        self._take(report)
        return adapted

    def resume(self, tuning: Tuning, frontier: Frontier, warm_up_draws: int) -> None:
        self._tuning, self._frontier, self._drawn = tuning, frontier, frontier.draw - warm_up_draws
        self.advance(0)

    def advance(self, kept: int, rescue: Rescue | None = None) -> np.ndarray:
        chains, old, started = self._options.chains, self._frontier, time.perf_counter()
        count = min(chains, self._workers.count()) if self._divisible else 1
        work = []
        for first, end in itertools.pairwise(chains * k // count for k in range(count + 1)):
            some = slice(first, end)
            frontier = Frontier(old.draw, old.positions[some], old.logp[some], gradient_evaluations=0)
            work.append((range(first, end), self._tuning.of_chains(some), frontier, kept))
        reports, rows, seconds = zip(*self._gather(tasks.advance, work, warming_up=False), strict=True)
        self._frontier = Frontier(
            reports[0].frontier.draw,
            np.concatenate([report.frontier.positions for report in reports]),
            np.concatenate([report.frontier.logp for report in reports]),
            old.gradient_evaluations + sum(report.frontier.gradient_evaluations for report in reports),
        )
        self._take(reports[0])
        self._drawn += kept * self._options.thin
        overhead = time.perf_counter() - started - max(seconds)
        self.seconds_a_piece = max(_LEAST_SECONDS_A_TASK, _WORK_TO_OVERHEAD * overhead)
        return np.concatenate(rows)

    def gives_copies(self) -> bool:
        return True

    def gradient_evaluations(self) -> int:
        return self._frontier.gradient_evaluations

    def frontier(self) -> Frontier:
        return self._frontier

    def close(self) -> None:
        self._job = None  # Dask then frees it

    def _take(self, report: tasks.Report) -> None:
        self.device, self.layout, self._divisible = report.device, report.layout, report.divisible
        self.compile_seconds = max(self.compile_seconds, report.compile_seconds)

    def _gather(
        self, task: Callable[..., Any], work: Sequence[tuple[Any, ...]], warming_up: bool
    ) -> list[Any]:
        futures = [self._workers.submit(task, self._job, *args) for args in work]
        waiting = set(futures)
        try:
            while waiting:
                waiting.difference_update(self._workers.finished(waiting))
                self._listener(warming_up, lambda: self._drawn)
        finally:
            cancel(waiting)
        replies = [reply_of(future) for future in futures]
        for reply in replies:
            repeat_warnings(new := [warning for warning in reply.warnings if warning not in self._heard])
            self._heard += new
            if reply.error is not None:
                raise reply.error
        return [reply.value for reply in replies]
