"""Writes loop IR, sharing equal values and putting each outside the loops that it does not need."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from pyxmc.loops import ir
from pyxmc.loops.ir import BOOL, F64, INT, WORD, Buffer, Type, Value, Variable

type Scalar = Value | float | int | bool

_PREDICATES = {"less", "less_equal", "equal", "is_nan", "is_finite"}
_INTEGER_FOLDS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.floordiv,
    "remainder": operator.mod,
}
_RIGHT_IDENTITIES = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1}


@dataclass(eq=False)
class Frame:
    """A block being written. Nothing is hoisted above `floor`, the depth of the nearest branch."""

    depth: int
    floor: int
    block: ir.Block = field(default_factory=list)
    open: bool = True


class Builder:
    """With `shaders`, a named kernel stays a call of its name. Otherwise it is its composition."""

    def __init__(self, shaders: bool = False) -> None:
        self.shaders = shaders
        self.frames = [Frame(0, 0)]
        self.lane: Value | None = None  # the index of the open parallel loop
        self._known: dict[tuple[Any, ...], Value] = {}

    @property
    def body(self) -> ir.Block:
        return self.frames[0].block

    @property
    def depth(self) -> int:
        return len(self.frames) - 1

    def emit(self, statement: ir.Statement) -> None:
        self.frames[-1].block.append(statement)

    def constant(self, number: float | bool, type: Type) -> Value:
        number = {F64: float, INT: int, WORD: int, BOOL: bool}[type](number)
        key = ("constant", repr(number), type)
        if key not in self._known:
            self._known[key] = Value("constant", (), type, number, self.frames[0])
        return self._known[key]

    def value(self, scalar: Scalar, type: Type) -> Value:
        return scalar if isinstance(scalar, Value) else self.constant(scalar, type)

    def given(self, type: Type) -> Value:
        return Value("given", (), type, None, self.frames[-1])

    def apply(self, op: str, *operands: Scalar) -> Value:
        """An op on values of one type. Plain numbers take that type."""
        type = next((operand.type for operand in operands if isinstance(operand, Value)), INT)
        args = tuple([self.value(operand, type) for operand in operands])
        if type is INT and op in _INTEGER_FOLDS:
            left, right = args
            if left.number is not None and right.number is not None:
                return self.constant(_INTEGER_FOLDS[op](left.number, right.number), INT)
            if op in _RIGHT_IDENTITIES and right.number == _RIGHT_IDENTITIES[op]:
                return left
            if op == "add" and left.number == 0:
                return right
        return self.pure(op, args, BOOL if op in _PREDICATES else type)

    def select(self, condition: Value, a: Scalar, b: Scalar) -> Value:
        type = next((operand.type for operand in (a, b) if isinstance(operand, Value)), F64)
        a, b = self.value(a, type), self.value(b, type)
        if condition.number is not None:
            return a if condition.number else b
        return self.pure("select", (condition, a, b), type)

    def convert(self, value: Value, type: Type) -> Value:
        """A float must be whole and in range to become an integer."""
        if value.type is type:
            return value
        if value.number is not None:
            return self.constant(value.number, type)
        if type is BOOL:
            return self.apply("logical_not", self.apply("equal", value, 0))
        if value.type is BOOL:
            return self.select(value, self.constant(1, type), 0)
        return self.pure("convert", (value,), type)

    def pure(self, op: str, args: tuple[Value, ...], type: Type, detail: Any = None, floor: int = 0) -> Value:
        key = (op, args, type, detail, floor and self.frames[floor])
        known = self._known.get(key)
        if known is None or not known.frame.open:
            frame = self.frames[max(floor, self.frames[-1].floor, *[arg.frame.depth for arg in args])]
            known = self._known[key] = Value(op, args, type, detail, frame)
            frame.block.append(known)
        return known

    def load(self, buffer: Buffer, index: Scalar, settled_at: int | None = None) -> Value:
        """`settled_at` promises that, from that depth inwards, the element is not written again."""
        type = buffer.region.type if buffer.region else F64
        args = (self.value(index, INT),)
        if settled_at is not None:
            return self.pure("load", args, type, buffer, settled_at)
        return self._fresh(Value("load", args, type, buffer))

    def store(self, buffer: Buffer, index: Scalar, value: Scalar, accumulate: bool = False) -> None:
        self.emit(
            ir.Store(buffer, self.value(index, INT), self.convert(self.value(value, F64), F64), accumulate)
        )

    def variable(self, initial: Value) -> Variable:
        variable = Variable(initial.type)
        self.emit(ir.Assign(variable, initial, declares=True))
        return variable

    def get(self, variable: Variable) -> Value:
        return self._fresh(Value("get", (), variable.type, variable))

    def assign(self, variable: Variable, value: Scalar) -> None:
        self.emit(ir.Assign(variable, self.convert(self.value(value, variable.type), variable.type)))

    def _fresh(self, value: Value) -> Value:
        value.frame = self.frames[-1]
        self.emit(value)
        return value

    @contextmanager
    def block(self, branch: bool = False) -> Iterator[ir.Block]:
        frame = Frame(len(self.frames), len(self.frames) if branch else self.frames[-1].floor)
        self.frames.append(frame)
        yield frame.block
        self.frames.pop().open = False

    @contextmanager
    def loop(self, start: Scalar, stop: Scalar) -> Iterator[Value]:
        with self.block() as body:
            counter = self.given(INT)
            yield counter
        self.emit(ir.For(counter, self.value(start, INT), self.value(stop, INT), body))

    @contextmanager
    def repeat_while(self, flag: Variable) -> Iterator[None]:
        with self.block(branch=True) as body:
            yield
        self.emit(ir.While(flag, body))

    @contextmanager
    def parallel(self, extent: Scalar, aligned: bool = False) -> Iterator[ir.Parallel]:
        assert self.lane is None, "parallel loops do not nest"
        with self.block() as body:
            loop = ir.Parallel(self.given(INT), self.value(extent, INT), body, aligned=aligned)
            self.lane = loop.index
            yield loop
            self.lane = None
        self.emit(loop)

    def reduce(self, loop: ir.Parallel, kind: str, value: Value) -> Value:
        """The reduction of a value over the open parallel loop, for use after it."""
        result = Value("given", (), F64, None, self.frames[-2])
        loop.reductions.append(ir.Reduction(kind, value, result))
        return result
