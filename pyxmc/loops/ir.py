"""The loop IR: scalar values, serial control flow, and parallel loops that never nest.

A value is defined once, by the statement that it is. A renderer may run the iterations of a `Parallel` loop
on vector lanes, on the threads of a workgroup, or one after another.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import Any


class Type(Enum):
    F64 = "f64"
    INT = "int"  # signed, and at least 32 bits wide
    WORD = "word"  # unsigned, exactly 32 bits, and wrapping
    BOOL = "bool"


F64, INT, WORD, BOOL = Type.F64, Type.INT, Type.WORD, Type.BOOL


@dataclass(frozen=True)
class Region:
    """A block of memory that the host supplies: f64 values, or 32-bit indices."""

    name: str
    per_chain: bool = False
    writable: bool = False
    type: Type = F64


CONSTANTS = Region("constants")
INDICES = Region("indices", type=INT)
SCRATCH = Region("scratch", per_chain=True, writable=True)


@dataclass(eq=False)
class Buffer:
    """An array at an offset in a region. With no region it is a temporary, which the renderer places."""

    size: int
    region: Region | None = None
    offset: int = 0


@dataclass(eq=False)
class Variable:
    type: Type


@dataclass(eq=False, slots=True)
class Value:
    """The result of an op.

    `detail` is the number of a "constant", the buffer of a "load", the variable of a "get", or the routine of
    a "call". A "given" value is defined by the loop or routine that lists it.
    """

    op: str
    args: tuple[Value, ...]
    type: Type
    detail: Any = None
    frame: Any = None  # where the builder put it

    @property
    def number(self) -> Any:
        """Its value if it is a constant, else None."""
        return self.detail if self.op == "constant" else None

    def __repr__(self) -> str:
        """Without its arguments, which as a tree can be exponentially large."""
        return f"<{self.op} {self.type.value}>"


@dataclass(eq=False)
class Assign:
    variable: Variable
    value: Value
    declares: bool = False


@dataclass(eq=False)
class Store:
    """With `accumulate` it adds to the element. Iterations of a loop that do so act in order."""

    buffer: Buffer
    index: Value
    value: Value
    accumulate: bool = False


@dataclass(eq=False)
class For:
    counter: Value
    start: Value
    stop: Value
    body: Block


@dataclass(eq=False)
class While:
    """Runs `body` for as long as the variable is true."""

    flag: Variable
    body: Block


@dataclass(eq=False)
class If:
    condition: Value
    then: Block
    otherwise: Block = field(default_factory=list)


@dataclass(eq=False)
class Reduction:
    """`result`, defined after the loop, is the "sum" or "max" of each iteration's `value`.

    Or it is the "log_product": see `pyxmc.graph.reductions.log_product`.
    """

    kind: str
    value: Value
    result: Value

    @property
    def identity(self) -> float:
        """What it starts from."""
        return -math.inf if self.kind == "max" else 0.0

    @property
    def kind_of_total(self) -> str:
        """The reduction that joins the results of parts of the loop."""
        return "max" if self.kind == "max" else "sum"


@dataclass(eq=False)
class Parallel:
    """A loop of independent iterations. In an `aligned` one, iteration i touches only element i of rows.

    With a `part`, which only the native backend makes, just the iterations in that half-open range run.
    """

    index: Value
    extent: Value
    body: Block
    reductions: list[Reduction] = field(default_factory=list)
    aligned: bool = False
    part: tuple[Value, Value] | None = None


@dataclass(eq=False)
class External:
    """A call to the host's function number `slot`, which is given the buffers' addresses. CPU only."""

    slot: int
    buffers: tuple[Buffer, ...]


type Statement = Value | Assign | Store | For | While | If | Parallel | External
type Block = list[Statement]


@dataclass(eq=False)
class Routine:
    """A pure scalar function whose arithmetic is carried out exactly as written.

    A `handwritten` one has a shader of its name, which Vulkan uses in place of the body.
    """

    name: str
    parameters: tuple[Value, ...]
    body: Block
    result: Value
    handwritten: bool = False
    elementary: bool = False  # one of the expansions, whose names are unique


@dataclass(eq=False)
class Program:
    """Statements over some regions, with one boolean to return."""

    regions: tuple[Region, ...]
    body: Block
    result: Value


def blocks_of(statement: Statement) -> tuple[Block, ...]:
    if isinstance(statement, If):
        return statement.then, statement.otherwise
    return (statement.body,) if isinstance(statement, For | While | Parallel) else ()


def walk(block: Block) -> Iterator[Statement]:
    """Every statement of a block, nested ones included."""
    for statement in block:
        yield statement
        for inner in blocks_of(statement):
            yield from walk(inner)


def count_statements(block: Block) -> int:
    return sum(1 for _ in walk(block))


def buffers_of(statement: Statement) -> tuple[Buffer, ...]:
    """The buffers that one statement touches by itself."""
    if isinstance(statement, Value):
        return (statement.detail,) if statement.op == "load" else ()
    if isinstance(statement, Store):
        return (statement.buffer,)
    return statement.buffers if isinstance(statement, External) else ()


def temporaries(block: Block) -> list[Buffer]:
    found = (buffer for statement in walk(block) for buffer in buffers_of(statement))
    return [buffer for buffer in dict.fromkeys(found) if buffer.region is None]


def routines(block: Block) -> list[Routine]:
    """The routines that a block needs, each after those that it calls."""
    found: dict[Routine, None] = {}
    for statement in walk(block):
        if isinstance(statement, Value) and statement.op == "call" and statement.detail not in found:
            found |= dict.fromkeys([*routines(statement.detail.body), statement.detail])
    return list(found)
