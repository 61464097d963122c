"""Lowers the syntax tree of a function in the kernel language, inlining what it calls."""

from __future__ import annotations

import ast
import builtins
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any

from pyxmc.errors import BackendError
from pyxmc.loops import ir
from pyxmc.loops.builder import Builder
from pyxmc.loops.ir import BOOL, F64, INT, Value, Variable
from pyxmc.loops.kernel_calls import OPERATORS, built_in, select
from pyxmc.loops.kernel_source import definition_of
from pyxmc.loops.kernel_values import Lanes, Matrix, Record, Row


@dataclass(frozen=True)
class Hook:
    """An argument that the kernel calls, and that emits IR of its own."""

    emit: Callable[..., Any]


def inline(b: Builder, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """Emit a call of a function defined at the top level of a module, and return what it returns."""
    if not function.__qualname__.isidentifier():
        raise BackendError(
            f"The kernel function {function.__qualname__} is not at the top level of a module."
        )
    definition = definition_of(function)
    names = dict(zip((arg.arg for arg in definition.args.args), arguments, strict=True))
    translator = _Translator(b, function, names)
    *statements, last = definition.body
    if isinstance(last, ast.Return) and last.value is not None:
        translator.run(statements)
        return translator.visit(last.value)
    translator.run(definition.body)
    return None


class _Translator(ast.NodeVisitor):
    def __init__(self, b: Builder, function: Callable[..., Any], names: dict[str, Any]) -> None:
        self.b, self.function, self.names = b, function, names

    def generic_visit(self, node: ast.AST) -> None:
        raise self._error(node, "is not in the kernel language")

    def _error(self, node: ast.AST, problem: str) -> BackendError:
        return BackendError(
            f"In the kernel function {self.function.__name__}, `{ast.unparse(node)}` {problem}."
        )

    def run(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            self.visit(statement)

    def _read(self, value: Any) -> Any:
        return self.b.get(value) if isinstance(value, Variable) else value

    def visit_Constant(self, node: ast.Constant) -> Any:
        return node.value

    def visit_Tuple(self, node: ast.Tuple) -> Any:
        return tuple(map(self.visit, node.elts))

    def visit_Name(self, node: ast.Name) -> Any:
        for scope in (self.names, self.function.__globals__, vars(builtins)):
            if node.id in scope:
                return self._read(scope[node.id])
        raise self._error(node, "is not defined on every path to here")

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        owner = self.visit(node.value)
        return (
            self._read(self._field(node, owner)) if isinstance(owner, Record) else getattr(owner, node.attr)
        )

    def _field(self, node: ast.Attribute, record: Record) -> Any:
        if node.attr not in record.fields:
            raise self._error(node, "is not a field of its record")
        return record.fields[node.attr]

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        owner = self.visit(node.value)
        if isinstance(owner, Matrix):
            return owner.row(self.b, self.visit(node.slice))
        if (
            isinstance(owner, Row)
            and isinstance(node.slice, ast.Slice)
            and not (node.slice.upper or node.slice.step)
        ):
            start = self.visit(node.slice.lower) if node.slice.lower else 0
            return Row(
                owner.memory,
                self.b.apply("add", owner.start, start),
                self.b.apply("subtract", owner.extent, start),
            )
        if isinstance(owner, tuple):
            return owner[self.visit(node.slice)]
        raise self._error(node, "is not a row of a matrix, the tail of a vector or an item of a tuple")

    def _operate(self, node: ast.AST, op: ast.AST, *operands: Any) -> Any:
        if type(op) not in OPERATORS:
            raise self._error(node, "uses an operator that is not in the kernel language")
        return OPERATORS[type(op)](self.b, *operands)

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        return self._operate(node, node.op, self.visit(node.left), self.visit(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        return self._operate(node, node.op, self.visit(node.operand))

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        return reduce(
            lambda x, y: self._operate(node, node.op, x, y), [self.visit(value) for value in node.values]
        )

    def visit_Compare(self, node: ast.Compare) -> Any:
        if len(node.ops) > 1:
            raise self._error(node, "chains comparisons")
        return self._operate(node, node.ops[0], self.visit(node.left), self.visit(node.comparators[0]))

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        return select(self.b, self.visit(node.test), self.visit(node.body), self.visit(node.orelse))

    def visit_Call(self, node: ast.Call) -> Any:
        function, arguments = self.visit(node.func), [self.visit(arg) for arg in node.args]
        if node.keywords:
            raise self._error(node, "has keyword arguments")
        if isinstance(function, Hook):
            return function.emit(*arguments)
        if (lowered := built_in(function)) is not None:
            return lowered(self.b, *arguments)
        if not inspect.isfunction(function):
            raise self._error(node, "calls what is not in the kernel language")
        return inline(self.b, function, arguments)

    def visit_Expr(self, node: ast.Expr) -> None:
        self.visit(node.value)

    def visit_Assign(self, node: ast.Assign) -> None:
        value = self.visit(node.value)
        for target in node.targets:
            self._assign(target, value)

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        current = self.visit(node.target)
        value = self._operate(node, node.op, current, self.visit(node.value))
        if isinstance(current, Row):
            current.assign(self.b, value)
        else:
            self._assign(node.target, value)

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Tuple):
            for item, part in zip(target.elts, value, strict=True):
                self._assign(item, part)
        elif isinstance(target, ast.Name) and not isinstance(self.names.get(target.id), Variable):
            self.names[target.id] = value
        elif isinstance(target, ast.Name):
            self._set(target, self.names[target.id], value)
        elif isinstance(target, ast.Attribute):
            self._set(target, self._field(target, self.visit(target.value)), value)
        elif isinstance(target, ast.Subscript):
            owner = self.visit(target.value)
            if isinstance(owner, Row) and not isinstance(target.slice, ast.Slice):
                self.b.store(
                    owner.memory.buffer, self.b.apply("add", owner.start, self.visit(target.slice)), value
                )
                owner.memory.note_write()
            else:
                self.visit(target).assign(self.b, value.lanes(self.b) if isinstance(value, Row) else value)
        else:
            raise self._error(target, "cannot be assigned to")

    def _set(self, target: ast.expr, variable: Any, value: Any) -> None:
        if not isinstance(variable, Variable):
            raise self._error(target, "is not a scalar that the kernel may change")
        if variable.type is not F64 and (isinstance(value, float) or getattr(value, "type", None) is F64):
            raise self._error(target, "is not a float but is given one")
        self.b.assign(variable, value)

    def _make_mutable(self, node: ast.stmt) -> None:
        """Names that a branch or loop assigns to become variables before it."""
        for name in ast.walk(node):
            if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store) and name.id in self.names:
                value = self.names[name.id]
                if isinstance(value, Value | int | float):
                    type = BOOL if isinstance(value, bool) else INT if isinstance(value, int) else F64
                    self.names[name.id] = self.b.variable(self.b.value(value, type))
                elif not isinstance(value, Variable):
                    raise self._error(name, "is a vector that a branch or loop rebinds")

    def _scoped(self, statements: Sequence[ast.stmt], **extra: Any) -> None:
        outer, self.names = self.names, {**self.names, **extra}
        self.run(statements)
        self.names = outer

    def visit_If(self, node: ast.If) -> None:
        condition = self.visit(node.test)
        self._make_mutable(node)
        blocks = []
        for statements in (node.body, node.orelse):
            with self.b.block(branch=True) as block:
                self._scoped(statements)
            blocks.append(block)
        self.b.emit(ir.If(self.b.value(condition, BOOL), *blocks))

    @contextmanager
    def _repeated(self) -> Iterator[None]:
        """The next iteration would compute a vector expression from what this one wrote to its operands."""
        vectors = {value: value.uses for value in self.names.values() if isinstance(value, Lanes)}
        yield
        for vector, uses in vectors.items():
            if vector.uses > uses:
                vector.require_current()

    def visit_While(self, node: ast.While) -> None:
        if node.orelse:
            raise self._error(node.test, "heads a loop that has an `else`")
        self._make_mutable(node)
        flag = self.b.variable(self.visit(node.test))
        with self._repeated(), self.b.repeat_while(flag):
            self._scoped(node.body)
            self.b.assign(flag, self.visit(node.test))

    def visit_For(self, node: ast.For) -> None:
        call, target = node.iter, node.target
        if not (
            isinstance(call, ast.Call) and self.visit(call.func) is range and isinstance(target, ast.Name)
        ):
            raise self._error(call, "is not a range")
        if len(call.args) != 1:
            raise self._error(call, "is not a range with only a stop")
        if node.orelse:
            raise self._error(call, "heads a loop that has an `else`")
        (stop,) = map(self.visit, call.args)
        if isinstance(stop, int):  # a constant range is unrolled
            for counter in range(stop):
                self.names[target.id] = counter
                self.run(node.body)
            return
        self._make_mutable(node)
        with self._repeated(), self.b.loop(0, stop) as value:
            self._scoped(node.body, **{target.id: value})
