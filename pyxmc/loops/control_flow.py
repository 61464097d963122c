"""Lowering scans, while loops and calls into Python."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from pyxmc.graph import Function, Node
from pyxmc.graph.scans import split_arguments
from pyxmc.loops import ir
from pyxmc.loops.builder import Scalar
from pyxmc.loops.indices import Index
from pyxmc.loops.ir import Buffer
from pyxmc.loops.prepare import slot_of
from pyxmc.loops.recurrences import given_next_carry, slope_and_intercept
from pyxmc.loops.scalars import type_of
from pyxmc.loops.storage import Array, Source

if TYPE_CHECKING:
    from pyxmc.loops.lowering import Lowering

_STRIDE = 4  # steps
_SHORTEST_STRIDED = 32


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


def _scalar(value: ir.Value) -> Source:
    return lambda position: value


def lower_scan(lowering: Lowering, node: Node, args: Sequence[Source]) -> list[Source]:
    b, body, count, length = lowering.b, node.attrs["body"], node.attrs["carries"], node.attrs["length"]
    initial, xs, captured = split_arguments(node, args)
    carry = _Carry(lowering, node.args[:count], initial)
    ys = {y: Array.temporary((length, *y.shape)) for y in body.outputs[count:]}  # a tape may repeat a result
    distinct = Function(body.inputs, (*body.outputs[:count], *ys))

    def step(taken: Index) -> tuple[list[Source], list[Array]]:
        """What the step that follows `taken` others reads besides its carry, and where its ys go."""
        place = taken * -1 + (length - 1) if node.attrs["reverse"] else taken
        return [*(_row_of(x, place) for x in xs), *captured], [y.at([place]) for y in ys.values()]

    done: Scalar = 0
    if lowering.on_cpu and length >= _SHORTEST_STRIDED and (line := slope_and_intercept(node)) is not None:
        done = _in_strides(lowering, line, given_next_carry(distinct), carry.current[0], step, length)
    with b.loop(done, length) as counter:
        inputs, outputs = step(Index.over(counter, length))
        lowering.emit(distinct, [*carry.sources(), *inputs], [*carry.next, *outputs])
        carry.advance()
    return [*carry.sources(), *(ys[y].source(b, type_of(y)) for y in body.outputs[count:])]


def _in_strides(
    lowering: Lowering,
    line: Function,
    ys: Function,
    carry: Array,
    step: Callable[[Index], tuple[list[Source], list[Array]]],
    length: int,
) -> ir.Value:
    """Most of a linear recurrence, with each carry found from the first of its stride. Returns how many steps.

    Every carry is found in that one way. Were some found step by step, a sum of positive terms could fall.
    """
    b = lowering.b

    def part(number: int, inputs: Sequence[Source]) -> ir.Value:
        result = Array.temporary(())
        function = Function(line.inputs[1:], (line.outputs[number],))
        lowering.emit(function, inputs, [result])
        return result.load(b, ())

    slope = part(0, step(Index())[0])
    powers = list(itertools.accumulate([slope] * _STRIDE, partial(b.apply, "multiply")))
    size = b.apply("absolute", powers[-1])
    in_range = b.apply("logical_and", b.apply("less", 1e-200, size), b.apply("less", size, 1e200))
    strides = b.select(in_range, b.constant(length // _STRIDE, ir.INT), 0)
    with b.loop(0, strides) as counter:
        start = value = carry.load(b, ())
        intercept = None
        for offset, power in enumerate(powers):
            inputs, outputs = step(Index.over(counter, length // _STRIDE) * _STRIDE + offset)
            term = part(1, inputs)
            intercept = term if intercept is None else b.apply("multiply_add", intercept, slope, term)
            before, value = value, b.apply("multiply_add", start, power, intercept)
            lowering.emit(ys, [_scalar(before), *inputs, _scalar(value)], outputs)
        carry.store(b, (), value)
    return b.apply("multiply", strides, _STRIDE)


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
    lowering.b.emit(ir.External(slot_of(node, lowering.calls), tuple(array.buffer for array in arrays)))
    return [array.source(lowering.b, ir.F64) for array in arrays[len(args) :]]
