"""Where the threads of a workgroup must wait for each other.

Outside a spread loop every thread does the same work, and the first alone stores to memory that they share. A
barrier goes between two accesses to a buffer if one is a write and different threads may have made them.
"""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum, auto

from pyxmc.backends.vulkan.placement import Placement
from pyxmc.loops import ir
from pyxmc.loops.ir import Buffer, Statement


class _By(Enum):
    ANY = auto()
    FIRST = auto()  # the first thread
    OWNER = auto()  # element i by the thread of iteration i


type _Accesses = frozenset[tuple[Buffer, _By, bool]]  # the flag marks a write


def find_barriers(body: ir.Block, placement: Placement, read_later: Iterable[Buffer] = ()) -> set[Statement]:
    """The statements that need a barrier before them. The order of writes matters too in what is `read_later`."""
    finder = _Finder(body, placement, read_later)
    finder.block(body, frozenset())
    return finder.marked


class _Finder:
    def __init__(self, body: ir.Block, placement: Placement, read_later: Iterable[Buffer]) -> None:
        self.spread = placement.spread
        self.marked: set[Statement] = set()
        stored = {part.buffer for part in ir.walk(body) if isinstance(part, ir.Store)}
        loaded = {b for part in ir.walk(body) if isinstance(part, ir.Value) for b in ir.buffers_of(part)}
        self.contended = (stored & loaded.union(read_later)) - placement.private

    def _accesses(self, statement: Statement) -> _Accesses:
        spread = statement in self.spread
        by = _By.OWNER if isinstance(statement, ir.Parallel) and spread and statement.aligned else _By.ANY
        return frozenset(
            (
                buffer,
                _By.FIRST if isinstance(part, ir.Store) and not spread else by,
                isinstance(part, ir.Store),
            )
            for part in ir.walk([statement])
            for buffer in ir.buffers_of(part)
            if buffer in self.contended
        )

    def block(self, block: ir.Block, pending: _Accesses) -> _Accesses:
        """Mark a block, given the accesses since the last barrier. Returns those at its end."""
        for statement in block:
            if isinstance(statement, ir.If):
                pending = self.block(statement.then, pending) | self.block(statement.otherwise, pending)
                continue
            accesses = self._accesses(statement)
            if isinstance(statement, ir.For | ir.While) and self._needs_looking_into(statement, accesses):
                pending |= self.block(statement.body, pending)  # what one iteration leaves for the next
                pending |= self.block(statement.body, pending)
                continue
            if statement in self.marked or _conflict(pending, accesses):
                self.marked.add(statement)
                pending = frozenset()
            ends_in_barrier = (
                isinstance(statement, ir.Parallel) and statement in self.spread and statement.reductions
            )
            pending = frozenset() if ends_in_barrier else pending | accesses
        return pending

    def _needs_looking_into(self, loop: ir.For | ir.While, accesses: _Accesses) -> bool:
        return _conflict(accesses, accesses) or not self.spread.isdisjoint(ir.walk(loop.body))


def _conflict(earlier: _Accesses, later: _Accesses) -> bool:
    return any(
        buffer is other and (writes or other_writes) and (by is not other_by or by is _By.ANY)
        for buffer, by, writes in later
        for other, other_by, other_writes in earlier
    )
