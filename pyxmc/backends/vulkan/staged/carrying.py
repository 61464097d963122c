"""Carries scalars from one stage to another, through memory."""

from __future__ import annotations

from collections.abc import Sequence

from pyxmc.loops import dataflow, ir
from pyxmc.loops.ir import F64, Block, Buffer, Value

WORK = ir.Region("work", per_chain=True, writable=True)  # buffers that outlive a dispatch


def load(block: Block, buffer: Buffer, element: int, type: ir.Type = F64) -> Value:
    """Append the statements that read an element."""
    value = Value("load", (Value("constant", (), ir.INT, element),), F64, buffer)
    block.append(value)
    if type is not F64:
        block.append(value := Value("convert", (value,), type))
    return value


def store(block: Block, buffer: Buffer, element: int, value: Value) -> None:
    """Append the statements that write an element. A double holds each of the other types exactly."""
    if value.type is not F64:
        block.append(value := Value("convert", (value,), F64))
    block.append(ir.Store(buffer, Value("constant", (), ir.INT, element), value))


def carry_values(blocks: Sequence[Block]) -> None:
    """Make each block store the values that others use, and begin by loading those that it takes from them."""
    homes = {value: block for block in blocks for value in dataflow.defined(block)}
    carried, slots = Buffer(0, WORK), dict[Value, int]()
    for block in blocks:
        loads: Block = []
        taken = [value for value in dataflow.free_values(block) if value in homes]
        copies = {v: load(loads, carried, slots.setdefault(v, len(slots)), v.type) for v in taken}
        dataflow.substitute(block, copies)
        block[:0] = loads
    for value, slot in slots.items():
        store(homes[value], carried, slot, value)
    carried.size = len(slots)


def keep_shared_buffers(blocks: Sequence[Block]) -> None:
    """Move to WORK each temporary that two blocks touch."""
    for buffer in dataflow.shared_temporaries(blocks):
        buffer.region = WORK
