"""Moves a loop's reads to its start.

Between dispatches a chain's vectors are in the device's memory. A driver keeps the order of coherent accesses, so
a thread would wait for each read in turn, and would read back what it has just written.
"""

from __future__ import annotations

from pyxmc.loops import dataflow, ir
from pyxmc.loops.ir import Block, Buffer, Value

type _Place = tuple[int, frozenset[tuple[Value, int]]]


def _place(index: Value) -> _Place:
    offset, terms = dataflow.affine(index)
    return offset, frozenset(terms.items())


def read_ahead(loop: ir.Parallel) -> int:
    """Reorder the body, and return how many of its first statements only find addresses and read."""
    if any(ir.blocks_of(statement) for statement in loop.body):
        return 0
    early: Block = []
    late: Block = []
    waiting: set[ir.Statement] = set()
    written: set[Buffer] = set()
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
    for reduction in loop.reductions:
        reduction.value = copies.get(reduction.value, reduction.value)
    return len(early)
