"""A crew: threads that deal out whole chains among themselves without leaving machine code.

A window of warm-up is often over in less time than it takes to wake a thread and hand it the interpreter. So
assistants wait in a spin for a few milliseconds, and claim chains as those of a team claim sections.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from concurrent.futures import Future

import numpy as np

from pyxmc.backends.native import machine_code
from pyxmc.backends.native.renderer import Processor
from pyxmc.backends.native.seats import Seat
from pyxmc.backends.native.team import MemberRecord, TeamRecord, team_code
from pyxmc.backends.native.workers import Workers

MOST_CHAINS = 16  # each has a seat of its own
_FIRST_TURNS = 3  # taken as one
_PATIENCE = 100_000  # looks for work, after which an assistant goes to sleep


class Crew(Workers):
    """`count` workers, with a seat for each chain."""

    def __init__(
        self, kernel: machine_code.LoadedCode, seats: Sequence[Seat], count: int, processor: Processor
    ) -> None:
        super().__init__(kernel, [[seat] for seat in seats], count)
        tables = [seat.table(chain) for chain, seat in enumerate(seats)]
        self._code = code = team_code(processor)
        self._evaluate, self._assist = (
            machine_code.ENTRY_POINT(code.address_of(name)) for name in ("pyxmc_evaluate", "pyxmc_assist")
        )
        # The kernel and the ticks, and then for each chain its table and whether it has finished.
        self._job = np.array([[kernel.address, 0], *([table, 0] for table in tables)], np.int64)
        self._split = np.array([len(tables), 1, len(tables)], np.int64)
        self._member = MemberRecord(gathered_table=self._job.ctypes.data)
        self._record = TeamRecord(
            stage=code.address_of("pyxmc_turn"),
            splits=self._split.ctypes.data,
            split_count=1,
            members=ctypes.addressof(self._member),
            gathered=1,
        )
        self._address = ctypes.addressof(self._record)
        self._assistants: list[Future[int]] = []

    def begin(self, chains: int, ticks: int, pace: Callable[[int], None]) -> Sequence[int]:
        """The first turns are all that a short run needs. A longer one shares its time better through the queue."""
        self._record.stopped = 0
        self._assistants = [assistant for assistant in self._assistants if not assistant.done()]
        while len(self._assistants) < self.count - 1:
            self._assistants.append(self.pool.submit(self._assist, self._address, _PATIENCE))
        self._job[0, 1] = ticks = _FIRST_TURNS * ticks
        self._evaluate(self._address, 0)
        for (seat,) in self.seats:
            seat.workspace.raise_failure()
        unfinished = [chain for chain, finished in enumerate(self._job[1:, 1].tolist()) if not finished]
        if unfinished:
            self._dismiss()
            pace(ticks * len(unfinished) // self.count)
        return unfinished

    def _dismiss(self) -> None:
        """The assistants return to their pool at once."""
        self._record.stopped = 1

    def close(self) -> None:
        self._dismiss()
        super().close()
