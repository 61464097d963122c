"""Chains as machine code, on threads."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from pyxmc.backends.host_state import HostState
from pyxmc.backends.native.crew import Crew
from pyxmc.backends.native.function import Workspace, native_function
from pyxmc.backends.native.kernel_code import REGIONS, kernel_code
from pyxmc.backends.native.renderer import Processor
from pyxmc.backends.native.team import MOST_MEMBERS, Team
from pyxmc.backends.protocol import ChainPlan
from pyxmc.loops.costs import operation_count
from pyxmc.loops.storage import aligned_zeros

# Clocks decide only when a chain pauses and which thread resumes it. Neither changes a draw.
_SECONDS_A_RUN = 0.2
_SECONDS_A_TURN = 0.001
_FIRST_TURNS = 3  # as one, in a crew
_MOST_CHAINS_A_CREW = 16

_OPERATIONS_AN_ASSISTANT = 500_000  # of a gradient; a smaller share does not pay for handing it over
_SERIAL_OPERATIONS = 400  # for each parameter in a tick, which only a team's leader can do
_MOST_SERIAL_SHARE = 0.1

_DENSITY_TABLE = len(REGIONS) + 2  # where it starts, in a row of a seat's tables


class _Seat:
    """A place where a chain runs: a workspace, and for each chain the kernel's table followed by the density's."""

    def __init__(self, workspace: Workspace, tables: np.ndarray) -> None:
        self.workspace, self._tables = workspace, tables
        self._first, self._stride = tables.ctypes.data, tables.strides[0]

    def table(self, chain: int) -> int:
        return self._first + chain * self._stride

    def both_tables(self, chain: int) -> tuple[int, int]:
        return self.table(chain), self.table(chain) + 8 * _DENSITY_TABLE


class NativeChains(HostState):
    """A worker is one thread with one seat or, if the density has long loops, the leader of a team."""

    layout = "threads"

    def __init__(self, plan: ChainPlan, processor: Processor) -> None:
        super().__init__(plan, processor.width)
        self.device = processor.name
        self._density = native_function(plan.density, processor)
        self._kernel = kernel_code(plan.kernel, self.chains.sizes, processor)
        self._sizes = np.array(list(self.chains.sizes.values()), float)
        self._log_density = aligned_zeros((plan.chains, 16))  # apart, so that threads share no cache line
        self._teams: list[Team] = []
        self._assisted: list[Team] = []  # a team for each assistant
        self._crew: Crew | None = None
        self._workers = min(plan.cores, plan.chains)
        if self._density.splits:
            self._form_teams(plan)
        elif self._workers > 1 and plan.chains <= _MOST_CHAINS_A_CREW:
            self._density.require_room(plan.chains)
            self._seats = [[self._seat(plan)] for _ in range(plan.chains)]
            tables = [seat.table(chain) for chain, (seat,) in enumerate(self._seats)]
            self._crew = Crew(self._kernel, tables, processor)
        else:
            self._density.require_room(self._workers)
            self._seats = [[self._seat(plan)] for _ in range(self._workers)]
        self._threads = self._workers + len(self._assisted)
        self._pool = ThreadPoolExecutor(
            max(1, self._threads - 1), "pyxmc"
        )  # it starts threads only when asked
        self._ticks = 1  # of a turn
        self._pending: deque[int] = deque()  # it outlasts a run, so that the chains take equal turns

    def _form_teams(self, plan: ChainPlan) -> None:
        """Few large teams fetch the data least often, unless their leaders cannot keep the assistants busy."""
        operations = operation_count(plan.density)
        sections = max(split.sections for split in self._density.splits)
        useful = max(1, min(sections, int(operations / _OPERATIONS_AN_ASSISTANT)))
        efficient = max(
            1, min(useful, int(_MOST_SERIAL_SHARE * operations / (_SERIAL_OPERATIONS * plan.sizes["dim"])))
        )
        count = max(math.ceil(plan.chains / MOST_MEMBERS), math.ceil(plan.cores / efficient))
        count = self._workers = min(count, self._workers)
        size = min(MOST_MEMBERS, math.ceil(plan.chains / count))
        self._density.require_room(count * size)
        self._teams = [Team(self._kernel, self._density, size) for _ in range(count)]
        self._seats = [
            [self._seat(plan, team.call_for(seat)) for seat in range(size)] for team in self._teams
        ]
        self._assisted = (self._teams * (useful - 1))[: plan.cores - count]

    def _seat(self, plan: ChainPlan, call: tuple[int, int] | None = None) -> _Seat:
        def rows(array: np.ndarray) -> np.ndarray:
            return array.ctypes.data + array.strides[0] * np.arange(plan.chains)

        workspace = self._density.workspace()
        state, value = rows(self.chains.memory), rows(self._log_density)
        point, gradient = (
            state + 8 * self.chains.offsets[name] for name in (plan.kernel.point, plan.kernel.gradient)
        )
        settings, sizes = self.settings.memory.ctypes.data, self._sizes.ctypes.data
        kernel: list[Any] = [state, settings, rows(self.traces), sizes, value]
        shared = [self.settings.field(name).ctypes.data for name in plan.shared]
        density: list[Any] = [point, *shared, value, gradient, *workspace.addresses]
        tables = np.empty((plan.chains, _DENSITY_TABLE + len(density)), np.int64)
        direct = (self._density.code.address, rows(tables) + 8 * _DENSITY_TABLE)
        for column, addresses in enumerate([*kernel, *(call or direct), *density]):
            tables[:, column] = addresses
        return _Seat(workspace, tables)

    def run(self) -> bool:
        deadline = time.perf_counter() + _SECONDS_A_RUN
        if not self._pending:
            self._pending.extend(
                range(len(self.traces)) if self._crew is None else self._first_turns(self._crew)
            )
        if pending := self._pending:
            work = partial(self._work, pending=pending, deadline=deadline)
            self._on_all_threads(work) if self._threads > 1 else work(0)
        return not pending

    def _first_turns(self, crew: Crew) -> list[int]:
        """They are all that a short run needs. A longer one shares its time more evenly through a queue."""
        start, ticks = time.perf_counter(), _FIRST_TURNS * self._ticks
        unfinished = crew.run(ticks, self._pool, self._threads - 1)
        for (seat,) in self._seats:
            seat.workspace.raise_failure()
        if unfinished:
            crew.dismiss()
            self._pace(ticks * len(unfinished) // self._threads, start)
        return unfinished

    def _pace(self, ticks: int, start: float) -> None:
        self._ticks = max(1, int(ticks * _SECONDS_A_TURN / max(time.perf_counter() - start, 1e-6)))

    def _on_all_threads(self, work: Callable[[int], None]) -> None:
        try:
            for team in self._teams:
                team.admit_assistants(True)
            workers = [self._pool.submit(work, worker) for worker in range(1, self._workers)]
            assistants = [self._pool.submit(team.assist) for team in self._assisted]
            work(0)
            for worker in workers:
                worker.result()
        finally:
            for team in self._teams:
                team.admit_assistants(False)
        for assistant in assistants:
            assistant.result()

    def _work(self, worker: int, pending: deque[int], deadline: float) -> None:
        """Give chains turns until none waits or the deadline has passed."""
        seats = self._seats[worker]
        while (start := time.perf_counter()) < deadline:
            chains: list[int] = []
            with suppress(IndexError):
                while len(chains) < len(seats):
                    chains.append(pending.popleft())
            if not chains:
                return
            ticks = self._ticks
            if unfinished := self._turn(worker, chains, ticks):
                self._pace(ticks, start)
                pending.extend(unfinished)

    def _turn(self, worker: int, chains: list[int], ticks: int) -> list[int]:
        """Advance the chains, and return those that have not finished."""
        seated = list(zip(self._seats[worker], chains, strict=False))
        if self._teams:
            self._teams[worker].run([seat.both_tables(chain) for seat, chain in seated], ticks)
            ticks = 0
        unfinished = [chain for seat, chain in seated if not self._kernel.call(seat.table(chain), ticks)]
        for seat, _ in seated:
            seat.workspace.raise_failure()
        return unfinished

    def close(self) -> None:
        if self._crew is not None:
            self._crew.dismiss()
        self._pool.shutdown()
