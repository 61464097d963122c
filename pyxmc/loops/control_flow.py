"""Lowering scans, while loops and calls into Python."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pyxmc.graph import Node
from pyxmc.graph.scans import split_arguments
from pyxmc.loops import ir
from pyxmc.loops.indices import Index
from pyxmc.loops.ir import Buffer
from pyxmc.loops.scalars import type_of
from pyxmc.loops.storage import Array, Source

if TYPE_CHECKING:
    from pyxmc.loops.lowering import Lowering


class _Carry:
    """A loop's carry, held twice: a step reads the current one while it writes the next."""

    def __init__(self, lowering: Lowering, nodes: Sequence[Node], initial: Sequence[Source]) -> None:
        self.lowering = lowering
        self.types = [type_of(node) for node in nodes]
        self.current = [Array.temporary(node.shape) for node in nodes]
        self.next = [Array.temporary(node.shape) for node in nodes]
        for array, source in zip(self.current, initial, strict=True):
            lowering.fill(array, source)

    def sources(self) -> list[Source]:
        return [
            array.source(self.lowering.b, type) for array, type in zip(self.current, self.types, strict=True)
        ]

    def advance(self) -> None:
        for current, following in zip(self.current, self.next, strict=True):
            self.lowering.fill(current, following.source(self.lowering.b, ir.F64))


def _row_of(source: Source, step: Index) -> Source:
    return lambda position: source((step, *position))


def lower_scan(lowering: Lowering, node: Node, args: Sequence[Source]) -> list[Source]:
    b, body, count, length = lowering.b, node.attrs["body"], node.attrs["carries"], node.attrs["length"]
    initial, xs, captured = split_arguments(node, args)
    carry = _Carry(lowering, node.args[:count], initial)
    ys = [Array.temporary(shape) for shape, _ in node.attrs["types"][count:]]
    with b.loop(0, length) as counter:
        step = Index.over(counter, length)
        step = step * -1 + (length - 1) if node.attrs["reverse"] else step
        rows = [_row_of(x, step) for x in xs]
        lowering.emit(body, [*carry.sources(), *rows, *captured], [*carry.next, *(y.at([step]) for y in ys)])
        carry.advance()
    return [
        *carry.sources(),
        *(y.source(b, type_of(out)) for y, out in zip(ys, body.outputs[count:], strict=True)),
    ]


def lower_while(lowering: Lowering, node: Node, args: Sequence[Source]) -> list[Source]:
    b, count = lowering.b, len(node.attrs["types"])
    carry = _Carry(lowering, node.args[:count], args[:count])
    flag = b.variable(args[0](()))
    with b.repeat_while(flag):
        lowering.emit(node.attrs["body"], [*carry.sources(), *args[count:]], carry.next)
        carry.advance()
        b.assign(flag, carry.next[0].load(b, ()))
    return carry.sources()


def lower_callback(lowering: Lowering, node: Node, args: Sequence[Source]) -> list[Source]:
    shapes = [arg.shape for arg in node.args] + [shape for shape, _ in node.attrs["types"]]
    arrays = [Array.row_major(Buffer(math.prod(shape)), shape) for shape in shapes]
    for array, source in zip(arrays, args, strict=False):
        lowering.fill(array, source)
    lowering.b.emit(ir.External(lowering.calls.index(node), tuple(array.buffer for array in arrays)))
    return [array.source(lowering.b, ir.F64) for array in arrays[len(args) :]]
