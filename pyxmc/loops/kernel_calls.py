"""Lowering a kernel's operators, and the functions that it may call without defining them."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pyxmc.graph import Elementwise, ops
from pyxmc.kernels import NamedKernel
from pyxmc.loops import language
from pyxmc.loops.builder import Builder
from pyxmc.loops.ir import F64, INT, WORD, Type, Value
from pyxmc.loops.kernel_values import Lanes, combined_rows, over_lanes, sum_of
from pyxmc.loops.scalars import apply_elementwise

type Lowered = Callable[..., Any]  # (builder, *arguments) -> a value, a vector or a Python constant


def _is_constant(value: Any) -> bool:
    return isinstance(value, int | float)


def _promoted(b: Builder, operands: tuple[Any, ...]) -> list[Any]:
    """As in Python, an integer beside a float becomes one."""
    if any(isinstance(x, float) or (isinstance(x, Value) and x.type is F64) for x in operands):
        return [b.convert(b.value(x, F64), F64) for x in operands]
    return list(operands)


def _operator(name: str, fold: Callable[..., Any], swap: bool = False, negate: bool = False) -> Lowered:
    def scalar(b: Builder, *operands: Any) -> Value:
        result = b.apply(name, *_promoted(b, operands[::-1] if swap else operands))
        return b.apply("logical_not", result) if negate else result

    def lowered(b: Builder, *operands: Any) -> Any:
        return (
            fold(*operands)
            if all(map(_is_constant, operands))
            else over_lanes(b, partial(scalar, b), operands)
        )

    return lowered


def _true_divide(b: Builder, left: Any, right: Any) -> Any:
    return _operator("divide", operator.truediv)(b, _convert(F64, b, left), right)


def _negate(b: Builder, value: Any) -> Any:
    if isinstance(value, Value) and value.type is INT:
        return b.apply("subtract", 0, value)
    return _operator("negative", operator.neg)(b, value)


def _convert(type: Type, b: Builder, value: Any) -> Any:
    return over_lanes(b, lambda x: b.convert(b.value(x, type), type), [value])


def _elementwise(op: Elementwise, b: Builder, *operands: Any) -> Any:
    return over_lanes(
        b, lambda *xs: apply_elementwise(b, op, [b.convert(b.value(x, F64), F64) for x in xs]), operands
    )


def select(b: Builder, condition: Any, if_true: Any, if_false: Any) -> Any:
    if _is_constant(condition):
        return if_true if condition else if_false
    if isinstance(if_true, int) and isinstance(if_false, int):
        if_true = b.constant(if_true, INT)
    return over_lanes(b, lambda c, x, y: b.select(c, *_promoted(b, (x, y))), [condition, if_true, if_false])


OPERATORS: dict[type[ast.AST], Lowered] = {
    ast.Add: _operator("add", operator.add),
    ast.Sub: _operator("subtract", operator.sub),
    ast.Mult: _operator("multiply", operator.mul),
    ast.Div: _true_divide,
    ast.FloorDiv: _operator("divide", operator.floordiv),  # this and % are for integers that are not negative
    ast.Mod: _operator("remainder", operator.mod),
    ast.BitXor: _operator("xor", operator.xor),
    ast.BitAnd: _operator("bitwise_and", operator.and_),
    ast.RShift: _operator("shift_right", operator.rshift),
    ast.LShift: _operator("shift_left", operator.lshift),
    ast.Lt: _operator("less", operator.lt),
    ast.LtE: _operator("less_equal", operator.le),
    ast.Gt: _operator("less", operator.gt, swap=True),
    ast.GtE: _operator("less_equal", operator.ge, swap=True),
    ast.Eq: _operator("equal", operator.eq),
    ast.NotEq: _operator("equal", operator.ne, negate=True),
    ast.And: _operator("logical_and", operator.and_),
    ast.Or: _operator("logical_or", operator.or_),
    ast.Not: _operator("logical_not", operator.not_),
    ast.USub: _negate,
}

_FUNCTIONS: dict[Any, Lowered] = {
    **{op.evaluate: partial(_elementwise, op) for op in vars(ops).values() if isinstance(op, Elementwise)},
    np.where: select,
    np.dot: lambda b, x, y: sum_of(b, OPERATORS[ast.Mult](b, x, y)),
    float: partial(_convert, F64),
    int: partial(_convert, INT),
    language.to_float: partial(_convert, F64),
    language.word: partial(_convert, WORD),
    language.multiply_high: _operator("multiply_high", language.multiply_high),
    language.combine_rows: combined_rows,
    language.positions: lambda b, vector: Lanes(vector.extent, lambda index: index),
}


def built_in(function: Any) -> Lowered | None:
    """The lowering of a function that is not to be inlined."""
    if isinstance(function, NamedKernel):
        terms = partial(_elementwise, function.op)
        return (lambda b, *operands: sum_of(b, terms(b, *operands))) if function.summed else terms
    return _FUNCTIONS.get(function)
