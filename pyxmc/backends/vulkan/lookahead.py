"""Moves a loop's reads to its start.

A driver keeps the order of accesses to memory that threads share, so a thread would wait for each read in turn,
and would read back what it has just written.
"""

from __future__ import annotations

from pyxmc.loops import dataflow, ir
from pyxmc.loops.ir import Block, Buffer, Value

type _Place = tuple[int, frozenset[tuple[Value, int]]]


def _place(index: Value) -> _Place:
    offset, terms = dataflow.affine(index)
    return offset, frozenset(terms.items())


def read_ahead(loop: ir.Parallel | ir.For) -> int:
    """Reorder the body, and return how many of its first statements only find addresses and read.

    Those may run before earlier iterations have ended.
    """
    if any(ir.blocks_of(statement) for statement in loop.body):
        return 0
    early: Block = []
    late: Block = []
    waiting: set[ir.Statement] = set()
    serial = isinstance(loop, ir.For)
    written = {access.buffer for access in dataflow.accesses(loop.body) if serial and access.writes}
    known: dict[Buffer, dict[_Place, Value]] = {}
    copies: dict[Value, Value] = {}
    for statement in loop.body:
        dataflow.substitute([statement], copies)
        can_lead = False
        if isinstance(statement, ir.Store):
            written.add(statement.buffer)
            # Any other address in the buffer could be the same element.
            known[statement.buffer] = (
                {} if statement.accumulate else {_place(statement.index): statement.value}
            )
        elif isinstance(statement, Value) and statement.op == "load":
            first = known.setdefault(statement.detail, {}).setdefault(_place(statement.args[0]), statement)
            if first is not statement:
                copies[statement] = first
                continue
            can_lead = statement.detail not in written
        elif isinstance(statement, Value):
            can_lead = statement.type is ir.INT and statement.op != "get"
        if can_lead and isinstance(statement, Value) and waiting.isdisjoint(statement.args):
            early.append(statement)
        else:
            late.append(statement)
            waiting.add(statement)
    loop.body = early + late
    for reduction in loop.reductions if isinstance(loop, ir.Parallel) else ():
        reduction.value = copies.get(reduction.value, reduction.value)
    return len(early)
