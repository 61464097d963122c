"""Array indices as affine forms, so that reshapes cancel and renderers can see which accesses are contiguous."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from pyxmc.graph import Shape
from pyxmc.loops.builder import Builder
from pyxmc.loops.ir import INT, Value


@dataclass(frozen=True, slots=True)
class Index:
    """`offset` plus the sum of `coefficient * value`, where each value is at least 0 and below its extent."""

    offset: int = 0
    terms: tuple[tuple[Value, int, int], ...] = ()  # (value, coefficient, extent)

    @staticmethod
    def over(value: Value, extent: int) -> Index:
        return Index(0, ((value, 1, extent),)) if value.number is None else Index(value.number)

    def __add__(self, other: Index | int) -> Index:
        if isinstance(other, int):
            return Index(self.offset + other, self.terms)
        return Index(self.offset + other.offset, self.terms + other.terms)

    def __mul__(self, factor: int) -> Index:
        if factor in (0, 1):
            return self if factor else Index()
        return Index(self.offset * factor, tuple((v, c * factor, extent) for v, c, extent in self.terms))

    def uses(self, value: Value | None) -> bool:
        return any(term[0] is value for term in self.terms)

    def emit(self, b: Builder) -> Value:
        total = b.constant(self.offset, INT)
        for value, coefficient, _ in sorted(self.terms, key=lambda term: term[0].frame.depth):
            total = b.apply("add", total, b.apply("multiply", value, coefficient))
        return total

    def split(self, b: Builder, divisor: int, quotients: int) -> tuple[Index, Index]:
        """The quotient, known to be below `quotients`, and the remainder."""
        whole = tuple((v, c // divisor, extent) for v, c, extent in self.terms if c % divisor == 0)
        rest = tuple(term for term in self.terms if term[1] % divisor)
        low = self.offset + sum(min(0, c * (extent - 1)) for _, c, extent in rest)
        high = self.offset + sum(max(0, c * (extent - 1)) for _, c, extent in rest)
        if low // divisor == high // divisor:
            return Index(low // divisor, whole), Index(self.offset - low // divisor * divisor, rest)
        flat = self.emit(b)
        return (
            Index.over(b.apply("divide", flat, divisor), quotients),
            Index.over(b.apply("remainder", flat, divisor), divisor),
        )


type Position = tuple[Index, ...]

ZERO = Index()


def strides_of(shape: Shape, contiguous: int | None = None) -> tuple[int, ...]:
    """Row-major strides, except that the axis `contiguous` has stride 1."""
    order = [axis for axis in range(len(shape)) if axis != contiguous]
    order += [] if contiguous is None else [contiguous]
    return tuple(math.prod(shape[k] for k in order[order.index(axis) + 1 :]) for axis in range(len(shape)))


def flatten(position: Sequence[Index], strides: Sequence[int]) -> Index:
    return sum((index * stride for index, stride in zip(position, strides, strict=True)), ZERO)


def reshaped(b: Builder, position: Position, shape: Shape, source: Shape) -> Position:
    """Where an element of a reshape to `shape` is in its `source`."""
    if [n for n in shape if n != 1] == [n for n in source if n != 1]:
        kept = (index for index, n in zip(position, shape, strict=True) if n != 1)
        return tuple(ZERO if n == 1 else next(kept) for n in source)
    flat, found = flatten(position, strides_of(shape)), []
    for axis in reversed(range(1, len(source))):
        flat, index = flat.split(b, source[axis], math.prod(source[:axis]))
        found.append(index)
    return (flat, *reversed(found))


def broadcast_from(position: Position, source: Shape) -> Position:
    tail = position[len(position) - len(source) :]
    return tuple(ZERO if n == 1 else index for index, n in zip(tail, source, strict=True))


def inserted(position: Position, axis: int, index: Index) -> Position:
    return (*position[:axis], index, *position[axis:])


def unrolled(shape: Shape) -> Iterator[Position]:
    return itertools.product(*([Index(k) for k in range(n)] for n in shape))


@contextmanager
def nested_loops(b: Builder, shape: Shape) -> Iterator[Position]:
    with ExitStack() as stack:
        yield tuple(ZERO if n == 1 else Index.over(stack.enter_context(b.loop(0, n)), n) for n in shape)


def positions(b: Builder, shape: Shape, unroll: int) -> Iterator[Position]:
    """Every position: one by one if there are at most `unroll`, else once inside serial loops."""
    if math.prod(shape) <= unroll:
        yield from unrolled(shape)
    else:
        with nested_loops(b, shape) as position:
            yield position
