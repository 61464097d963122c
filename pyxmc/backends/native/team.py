"""A team: a few chains that take each gradient together, and the threads that share its rows.

One gradient of a large model is bound by memory. So each block of rows is fetched once and serves every chain of
the team while it is in the cache. The leading thread runs the kernels and the density's serial stages. Assistants
only claim sections of long loops, so the leader never waits for one that the system has put to sleep between two.
"""

from __future__ import annotations

import ctypes
import itertools
import math
import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from pyxmc.backends.cache import Entry, cache_key, cached
from pyxmc.backends.native import machine_code
from pyxmc.backends.native.function import NativeFunction
from pyxmc.backends.native.program import STAGE_NAME
from pyxmc.backends.native.renderer import Processor
from pyxmc.backends.native.seats import Call, Seating
from pyxmc.backends.native.workers import Workers
from pyxmc.backends.protocol import ChainPlan
from pyxmc.loops.costs import operation_count

_MOST_MEMBERS = 4
_PATIENCE = 20_000  # looks for work, about a millisecond's worth, after which an assistant offers its core
_OPERATIONS_AN_ASSISTANT = 500_000  # of a gradient; a smaller share does not pay for handing it over
_SERIAL_OPERATIONS = 400  # for each parameter in a tick, which only a team's leader can do
_MOST_SERIAL_SHARE = 0.1

# Read with this module, so that the two agree on the records even if the package is upgraded meanwhile.
_SOURCE = Path(__file__).with_suffix(".ll").read_text(encoding="utf-8")
_RELAX_ON_X86 = (
    "declare void @llvm.x86.sse2.pause()\ndefine internal void @relax() {\ncall void @llvm.x86.sse2.pause()"
)
_RELAX_ELSEWHERE = "define internal void @relax() {"


class MemberRecord(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_int64) for name in ("team", "kernel_table", "density_table", "gathered_table")
    ]


class TeamRecord(ctypes.Structure):
    _fields_ = [
        *(
            (name, ctypes.c_int64)
            for name in ("kernel", "stage", "splits", "split_count", "members", "member_count")
        ),
        *((name, ctypes.c_int64) for name in ("stopped", "next_member", "gathered")),
        ("used_only_by_machine_code", ctypes.c_int64 * 48),
    ]


@lru_cache(maxsize=4)
def team_code(processor: Processor) -> machine_code.LoadedCode:
    def build() -> Entry:
        relax = _RELAX_ON_X86 if processor.triple.startswith("x86") else _RELAX_ELSEWHERE
        text = f'target triple = "{processor.triple}"\n{_SOURCE}\n{relax}\nret void\n}}'
        return Entry(machine_code.compile_object(text, processor))

    key = cache_key("native team", machine_code.target_description(processor))
    return machine_code.LoadedCode(cached(key, build).code, processor)


class Team:
    def __init__(self, kernel: machine_code.LoadedCode, density: NativeFunction, size: int) -> None:
        self._code = team_code(density.processor)
        self._assist = machine_code.ENTRY_POINT(self._code.address_of("pyxmc_assist"))
        self._splits = np.array(density.splits, np.int64)
        self._members = (MemberRecord * size)()
        self._record = TeamRecord(
            kernel.address,
            density.code.address_of(STAGE_NAME),
            self._splits.ctypes.data,
            len(self._splits),
            ctypes.addressof(self._members),
        )
        self._address = ctypes.addressof(self._record)

    def call_for(self, seat: int) -> Call:
        """The function, and its argument, that the kernel in this seat must call for its density."""
        return self._code.address_of("pyxmc_join"), ctypes.addressof(self._members[seat])

    def run(self, tables: Sequence[tuple[int, int]], ticks: int) -> None:
        """Advance some chains, each given as the tables of its kernel and its density."""
        for seat, (kernel_table, density_table) in enumerate(tables):
            self._members[seat] = MemberRecord(self._address, kernel_table, density_table)
        self._record.member_count = len(tables)
        self._code.call(self._address, ticks)

    def admit_assistants(self, admitted: bool) -> None:
        self._record.stopped = not admitted

    def assist(self) -> None:
        """Take sections until assistants are no longer admitted."""
        while not self._assist(self._address, _PATIENCE):
            time.sleep(0)


class Teams(Workers):
    """Each worker leads a team, and the cores that are left assist them."""

    def __init__(
        self, kernel: machine_code.LoadedCode, density: NativeFunction, seating: Seating, plan: ChainPlan
    ) -> None:
        count, threads_each = _count_teams(density, plan)
        size = min(_MOST_MEMBERS, math.ceil(plan.chains / count))
        self._teams = [Team(kernel, density, size) for _ in range(count)]
        self._assisted = (self._teams * (threads_each - 1))[: plan.cores - count]  # a team for each assistant
        seats = seating.seats([team.call_for(seat) for team in self._teams for seat in range(size)])
        super().__init__(kernel, list(itertools.batched(seats, size)), count, len(self._assisted))

    def share(self, work: Callable[[int], None]) -> None:
        try:
            for team in self._teams:
                team.admit_assistants(True)
            assistants = [self.pool.submit(team.assist) for team in self._assisted]
            super().share(work)
        finally:
            for team in self._teams:
                team.admit_assistants(False)
        for assistant in assistants:
            assistant.result()

    def turn(self, worker: int, chains: list[int], ticks: int) -> list[int]:
        seated = zip(self.seats[worker], chains, strict=False)
        self._teams[worker].run([seat.both_tables(chain) for seat, chain in seated], ticks)
        return super().turn(worker, chains, 0)  # with no ticks, a kernel only says whether it has finished


def _count_teams(density: NativeFunction, plan: ChainPlan) -> tuple[int, int]:
    """How many, and the most threads that one can use.

    Few large teams fetch the data least often, unless their leaders cannot keep the assistants busy.
    """
    operations = operation_count(plan.density)
    sections = max(split.sections for split in density.splits)
    useful = max(1, min(sections, int(operations / _OPERATIONS_AN_ASSISTANT)))
    served = int(_MOST_SERIAL_SHARE * operations / (_SERIAL_OPERATIONS * plan.sizes["dim"]))
    count = max(math.ceil(plan.chains / _MOST_MEMBERS), math.ceil(plan.cores / max(1, min(useful, served))))
    return min(count, plan.cores, plan.chains), useful
