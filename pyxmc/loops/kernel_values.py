"""What the names in a kernel stand for while it is lowered: vectors, matrices and records."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from pyxmc.errors import BackendError
from pyxmc.loops import ir
from pyxmc.loops.builder import Builder, Scalar
from pyxmc.loops.ir import INT, Buffer, Value


@dataclass(eq=False)
class Memory:
    """A buffer that counts the writes to it."""

    buffer: Buffer
    writes: int = 0

    def note_write(self) -> None:
        if self.buffer.region is not None and not self.buffer.region.writable:
            raise BackendError(f"A kernel writes to the {self.buffer.region.name}, which it may only read.")
        self.writes += 1


@dataclass(eq=False)
class Lanes:
    """A vector expression. Nothing is computed until a statement loops over it."""

    extent: Value
    compute: Callable[[Value], Value]
    reads: dict[Memory, int] = field(default_factory=dict)  # the count of writes when it was formed
    aligned: bool = True  # whether element i needs only element i of other vectors
    uses: int = 0
    _last: tuple[Value, Value] | None = None

    def require_current(self) -> None:
        if any(memory.writes != count for memory, count in self.reads.items()):
            raise BackendError("A kernel uses a vector expression after writing to one of its operands.")

    def at(self, index: Value) -> Value:
        self.require_current()
        self.uses += 1
        if self._last is None or self._last[0] is not index:
            self._last = (index, self.compute(index))
        return self._last[1]


@dataclass(eq=False)
class Row:
    """A vector in memory."""

    memory: Memory
    start: Value
    extent: Value

    def lanes(self, b: Builder) -> Lanes:
        buffer = self.memory.buffer
        reads = {self.memory: self.memory.writes}
        return Lanes(self.extent, lambda index: b.load(buffer, b.apply("add", self.start, index)), reads)

    def assign(self, b: Builder, value: Lanes | Scalar) -> None:
        extent, aligned = (value.extent, value.aligned) if isinstance(value, Lanes) else (self.extent, True)
        with b.parallel(extent, aligned) as loop:
            element = value.at(loop.index) if isinstance(value, Lanes) else value
            b.store(self.memory.buffer, b.apply("add", self.start, loop.index), element)
        self.memory.note_write()


@dataclass(eq=False)
class Matrix:
    memory: Memory
    start: Value
    width: Value

    def row(self, b: Builder, number: Scalar) -> Row:
        start = b.apply("add", self.start, b.apply("multiply", b.value(number, INT), self.width))
        return Row(self.memory, start, self.width)


@dataclass(eq=False)
class Record:
    fields: dict[str, ir.Variable | Value | Row | Matrix]


def over_lanes(b: Builder, function: Callable[..., Value], operands: Sequence[Any]) -> Value | Lanes:
    """A function of scalars, applied to scalars and vectors."""
    values = [operand.lanes(b) if isinstance(operand, Row) else operand for operand in operands]
    vectors = [value for value in values if isinstance(value, Lanes)]
    if not vectors:
        return function(*values)
    return Lanes(
        vectors[0].extent,
        lambda index: function(*(value.at(index) if isinstance(value, Lanes) else value for value in values)),
        {memory: count for vector in reversed(vectors) for memory, count in vector.reads.items()},
        all(vector.aligned for vector in vectors),
    )


def sum_of(b: Builder, terms: Value | Lanes) -> Value:
    if not isinstance(terms, Lanes):
        return terms
    with b.parallel(terms.extent, terms.aligned) as loop:
        return b.reduce(loop, "sum", terms.at(loop.index))


def combined_rows(b: Builder, matrix: Matrix, weights: Row, count: Value) -> Lanes:
    """Each lane adds up its own column, so that nothing is summed across lanes or threads."""

    def column(index: Value) -> Value:
        total = b.variable(b.constant(0.0, ir.F64))
        with b.loop(0, count) as k:
            term = b.apply("multiply", weights.lanes(b).at(k), matrix.row(b, k).lanes(b).at(index))
            b.assign(total, b.apply("add", b.get(total), term))
        return b.get(total)

    reads = {memory: memory.writes for memory in (matrix.memory, weights.memory)}
    return Lanes(matrix.width, column, reads, aligned=False)
