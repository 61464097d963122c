"""A team: a few chains that take each gradient together, and the threads that share its rows.

One gradient of a large model is bound by memory. So each block of rows is fetched once and serves every chain of
the team while it is in the cache. The leading thread runs the kernels and the density's serial stages. Assistants
only claim sections of long loops, so the leader never waits for one that the system has put to sleep between two.
"""

from __future__ import annotations

import ctypes
import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from pyxmc.backends.cache import Entry, cache_key, cached
from pyxmc.backends.native import machine_code
from pyxmc.backends.native.function import NativeFunction
from pyxmc.backends.native.program import STAGE_NAME
from pyxmc.backends.native.renderer import Processor

MOST_MEMBERS = 4
_PATIENCE = 20_000  # looks for work, about a millisecond's worth, after which an assistant offers its core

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
        source = Path(__file__).with_suffix(".ll").read_text(encoding="utf-8")
        text = f'target triple = "{processor.triple}"\n{source}\n{relax}\nret void\n}}'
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

    def call_for(self, seat: int) -> tuple[int, int]:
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
