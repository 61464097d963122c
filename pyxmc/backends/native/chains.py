"""Chains as machine code: a queue in which they wait, and the clock that sets the length of their turns."""

from __future__ import annotations

import time
from collections import deque
from contextlib import suppress
from functools import partial

from pyxmc.backends.host_state import HostState
from pyxmc.backends.native.crew import MOST_CHAINS, Crew
from pyxmc.backends.native.function import native_function
from pyxmc.backends.native.kernel_code import kernel_code
from pyxmc.backends.native.renderer import Processor
from pyxmc.backends.native.seats import Seating
from pyxmc.backends.native.team import Teams
from pyxmc.backends.native.workers import Workers
from pyxmc.backends.protocol import ChainPlan

# Clocks decide only when a chain pauses and which thread resumes it. Neither changes a draw.
_SECONDS_A_RUN = 0.2
_SECONDS_A_TURN = 0.001


class NativeChains(HostState):
    layout = "threads"

    def __init__(self, plan: ChainPlan, processor: Processor) -> None:
        super().__init__(plan, processor.width)
        self.device = processor.name
        density = native_function(plan.density, processor)
        kernel = kernel_code(plan.kernel, self.chains.sizes, processor)
        self._seating = seating = Seating(plan, self, density)
        count = min(plan.cores, plan.chains)
        if density.splits:
            self._workers: Workers = Teams(kernel, density, seating, plan)
        elif count > 1 and plan.chains <= MOST_CHAINS:
            self._workers = Crew(kernel, seating.seats([None] * plan.chains), count, processor)
        else:
            self._workers = Workers(kernel, [[seat] for seat in seating.seats([None] * count)], count)
        self._ticks = 1  # of a turn
        self._pending: deque[int] = deque()  # it outlasts a run, so that the chains take equal turns

    def run(self) -> bool:
        start = time.perf_counter()
        if not self._pending:
            self._pending.extend(
                self._workers.begin(len(self.traces), self._ticks, partial(self._pace, start))
            )
        if self._pending:
            self._workers.share(partial(self._work, start + _SECONDS_A_RUN))
        return not self._pending

    def _work(self, deadline: float, worker: int) -> None:
        """Give chains turns until none waits or the deadline has passed."""
        room = len(self._workers.seats[worker])
        while (start := time.perf_counter()) < deadline:
            chains: list[int] = []
            with suppress(IndexError):
                while len(chains) < room:
                    chains.append(self._pending.popleft())
            if not chains:
                return
            ticks = self._ticks
            if unfinished := self._workers.turn(worker, chains, ticks):
                self._pace(start, ticks)
                self._pending.extend(unfinished)

    def _pace(self, start: float, ticks: int) -> None:
        self._ticks = max(1, int(ticks * _SECONDS_A_TURN / max(time.perf_counter() - start, 1e-6)))

    def close(self) -> None:
        self._workers.close()
