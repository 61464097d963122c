"""Where the threads of a workgroup must wait for each other.

Outside a spread loop every thread does the same work, and the first alone stores to memory that they share. A
barrier goes between two accesses to a buffer if one is a write and different threads may have made them.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from pyxmc.backends.vulkan.placement import Placement
from pyxmc.backends.vulkan.target import Target
from pyxmc.loops import dataflow, ir
from pyxmc.loops.ir import Buffer, Statement

_ANY, _FIRST = "any", "first"
_ROW = "row"  # element i of some row of a kernel's matrix belongs to the thread of iteration i


class _Access(NamedTuple):
    buffer: Buffer
    by: str | int  # a number k says that element i + k belongs to the thread of iteration i
    writes: bool


type _Accesses = frozenset[_Access]


class Barriers:
    """The order of writes matters too in what is `read_later`.

    `before` has the statements that need a barrier, and whether it must also order the device's memory, which is
    slower. Only the `coherent` buffers pass values between threads, so the others may stay in a nearer cache.
    """

    def __init__(
        self, body: ir.Block, placement: Placement, target: Target, read_later: Iterable[Buffer] = ()
    ) -> None:
        self.before: dict[Statement, bool] = {}
        self._placement, self._target = placement, target
        touched = list(dataflow.accesses(body))
        stored, loaded = ({a.buffer for a in touched if a.writes is writes} for writes in (True, False))
        self._contended = (stored & loaded.union(read_later)) - placement.private - placement.owned
        self._seen: set[_Access] = set()
        self._block(body, frozenset())
        every = self._on_device(frozenset(self._seen))
        self.coherent = {access.buffer for access in _conflicts(every, every)}

    def _accesses(self, statement: Statement) -> _Accesses:
        return frozenset(
            _Access(access.buffer, self._who(statement, access), access.writes)
            for access in dataflow.accesses([statement])
            if access.buffer in self._contended
        )

    def _who(self, statement: Statement, access: dataflow.Access) -> str | int:
        if not (isinstance(statement, ir.Parallel) and statement in self._placement.spread):
            return _FIRST if access.writes else _ANY
        offset = dataflow.offset_from(statement.index, access.element)
        if statement.aligned and offset != 0:
            return _ROW
        return _ANY if offset is None else offset % self._target.threads

    def _block(self, block: ir.Block, pending: _Accesses) -> _Accesses:
        """Mark a block, given the accesses since the last barrier. Returns those at its end."""
        for statement in block:
            if isinstance(statement, ir.If):
                pending = self._block(statement.then, pending) | self._block(statement.otherwise, pending)
                continue
            accesses = self._accesses(statement)
            if isinstance(statement, ir.For | ir.While) and self._needs_looking_into(statement, accesses):
                pending |= self._block(statement.body, pending)  # what one iteration leaves for the next
                pending |= self._block(statement.body, pending)
                continue
            self._seen |= accesses
            for earlier in _conflicts(pending, accesses):
                on_device = earlier.buffer not in self._placement.shared
                self.before[statement] = on_device or self.before.get(statement, False)
            if statement in self.before:
                pending = frozenset() if self.before[statement] else self._on_device(pending)
            pending |= accesses
            if self._ends_in_barrier(statement):
                pending = self._on_device(pending)
        return pending

    def _on_device(self, accesses: _Accesses) -> _Accesses:
        return frozenset(access for access in accesses if access.buffer not in self._placement.shared)

    def _ends_in_barrier(self, statement: Statement) -> bool:
        reduces = isinstance(statement, ir.Parallel) and bool(statement.reductions)
        return reduces and statement in self._placement.spread and self._target.most_subgroups != 1

    def _needs_looking_into(self, loop: ir.For | ir.While, accesses: _Accesses) -> bool:
        return bool(_conflicts(accesses, accesses)) or not self._placement.spread.isdisjoint(
            ir.walk(loop.body)
        )


def _conflicts(earlier: _Accesses, later: _Accesses) -> list[_Access]:
    return [
        first
        for second in later
        for first in earlier
        if first.buffer is second.buffer
        and (first.writes or second.writes)
        and (first.by != second.by or first.by == _ANY)
    ]
