"""Cutting a program at its long loops, and those loops into blocks of rows.

A block's data stay in the cache while several chains visit it. Consecutive blocks make up a section, which has
partial sums of its own. Blocks and sections depend on shapes alone, so any threads may run the sections, in any
order, and the result is the same to the bit.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from pyxmc.graph import ops
from pyxmc.loops import ir
from pyxmc.loops.builder import Builder
from pyxmc.loops.ir import F64, INT, Buffer, Value
from pyxmc.loops.scalars import apply_elementwise
from pyxmc.loops.storage import aligned

BLOCK_ROWS = 1024
# A lane's product of factors up to 2 must not overflow. In a block, even 2 lanes have only 512 factors each.
_MOST_ROWS_A_LANE = 1000
_MOST_SECTIONS = 64
_ROWS_A_PRIVATE_ELEMENT = 4  # bounds the work of clearing and adding up the sections' scatters


class Split(NamedTuple):
    """How one loop is cut."""

    sections: int
    blocks_a_section: int
    blocks: int


@dataclass(frozen=True)
class Stages:
    """Even stages run once. Odd stage 2k + 1 runs for each `block` of split k."""

    bodies: list[ir.Block]
    splits: list[Split]
    block: Value


def is_long(extent: int, width: int) -> bool:
    return extent > _MOST_ROWS_A_LANE * width


def cut_into_stages(body: ir.Block, width: int) -> Stages | None:
    """None if no outermost loop is long."""
    stages = Stages([[]], [], Builder().given(INT))
    for statement in body:
        if isinstance(statement, ir.Parallel) and is_long(statement.extent.number or 0, width):
            _cut(statement, stages)
        else:
            stages.bodies[-1].append(statement)
    return stages if stages.splits else None


def _cut(loop: ir.Parallel, stages: Stages) -> None:
    scatters = [s for s in ir.walk(loop.body) if isinstance(s, ir.Store) and s.accumulate]
    targets = list(dict.fromkeys(store.buffer for store in scatters))
    split = _split(loop.extent.number, sum(target.size for target in targets))
    before, during, after = Builder(), Builder(), Builder()
    section = during.apply("divide", stages.block, split.blocks_a_section)

    for target in targets if split.sections > 1 else ():
        stride = aligned(target.size)
        private = _filled(before, stride * split.sections, 0.0)
        _redirect(loop.body, target, private, during.apply("multiply", section, stride))
        with after.parallel(target.size) as elements, after.loop(0, split.sections) as k:
            place = after.apply("add", after.apply("multiply", k, stride), elements.index)
            after.store(target, elements.index, after.load(private, place), accumulate=True)

    start = during.apply("multiply", stages.block, BLOCK_ROWS)
    parts = [replace(reduction, result=during.given(F64)) for reduction in loop.reductions]
    during.emit(replace(loop, reductions=parts, part=(start, during.apply("add", start, BLOCK_ROWS))))
    if parts:
        _gather_partials(loop.reductions, parts, split.sections, section, (before, during, after))
    stages.bodies[-1] += before.body
    stages.bodies.extend([during.body, after.body])
    stages.splits.append(split)


def _split(rows: int, scattered: int) -> Split:
    blocks = math.ceil(rows / BLOCK_ROWS)
    most = max(1, min(_MOST_SECTIONS, rows // max(1, _ROWS_A_PRIVATE_ELEMENT * scattered)))
    blocks_a_section = math.ceil(blocks / most)
    return Split(math.ceil(blocks / blocks_a_section), blocks_a_section, blocks)


def _filled(b: Builder, size: int, value: float) -> Buffer:
    buffer = Buffer(size)
    with b.parallel(size) as loop:
        b.store(buffer, loop.index, value)
    return buffer


def _redirect(block: ir.Block, target: Buffer, private: Buffer, offset: Value) -> None:
    """Send the additions to `target` to a place in `private`."""
    statements, block[:] = list(block), []
    for statement in statements:
        for inner in ir.blocks_of(statement):
            _redirect(inner, target, private, offset)
        if isinstance(statement, ir.Store) and statement.buffer is target:
            block.append(index := Value("add", (statement.index, offset), INT))
            statement = replace(statement, buffer=private, index=index)
        block.append(statement)


def _gather_partials(
    totals: list[ir.Reduction],
    parts: list[ir.Reduction],
    sections: int,
    section: Value,
    builders: tuple[Builder, Builder, Builder],
) -> None:
    before, during, after = builders
    stride = aligned(len(parts))  # so that two sections share no cache line
    partials = _filled(before, stride * sections, 0.0)
    with after.parallel(sections) as loop:
        for number, (total, part) in enumerate(zip(totals, parts, strict=True)):

            def place(b: Builder, section: Value, number: int = number) -> Value:
                return b.apply("add", b.apply("multiply", section, stride), number)

            if total.kind == "max":
                with before.loop(0, sections) as k:
                    before.store(partials, place(before, k), total.identity)
            op, own = ops.maximum if total.kind == "max" else ops.add, place(during, section)
            during.store(
                partials, own, apply_elementwise(during, op, [during.load(partials, own), part.result])
            )
            value = after.load(partials, place(after, loop.index))
            loop.reductions.append(ir.Reduction(total.kind_of_total, value, total.result))
