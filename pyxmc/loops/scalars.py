"""Lowering elementwise ops on scalars: primitives, routines for the large ones, and inlining for the small."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from pyxmc import graph
from pyxmc.errors import BackendError
from pyxmc.forking import lock_renewed_by_fork
from pyxmc.graph import Elementwise, Function, Node, control, ops
from pyxmc.graph.leaves import LITERAL
from pyxmc.kernels import KernelOp
from pyxmc.loops import ir
from pyxmc.loops.builder import Builder
from pyxmc.loops.elementary import EXPANSIONS
from pyxmc.loops.elementary.exponential import TIMES_POWER_OF_TWO
from pyxmc.loops.ir import BOOL, F64, Routine, Value

_LARGEST_INLINED = 24  # nodes; inlined definitions share work, such as the exp in softplus and its slope

_routine_lock = lock_renewed_by_fork()

_DIRECT = {
    *(ops.add, ops.subtract, ops.multiply, ops.divide, ops.negative, ops.absolute, ops.sqrt, ops.floor),
    *(ops.rint, ops.copysign, ops.less, ops.less_equal, ops.equal, ops.is_nan, ops.is_finite),
    *(ops.logical_and, ops.logical_or, ops.logical_not, ops.multiply_add, ops.power_of_two),
    *(ops.exponent_field, ops.mantissa_field, ops.high_bits),
}


def type_of(node: Node) -> ir.Type:
    return BOOL if node.dtype is graph.BOOL else F64


def _scale(b: Builder, x: Value, y: Value) -> Value:
    zero = b.apply("logical_or", b.apply("equal", x, 0.0), b.apply("equal", y, 0.0))
    return b.select(zero, 0.0, b.apply("multiply", x, y))


def _extreme(b: Builder, x: Value, y: Value, largest: bool) -> Value:
    """The maximum or minimum, in which NaN wins."""
    if x.number is not None:
        x, y = y, x
    takes_y = b.apply("less", x, y) if largest else b.apply("less", y, x)
    if y.number is None or y.number != y.number:
        takes_y = b.apply("logical_or", takes_y, b.apply("is_nan", y))
    return b.select(takes_y, y, x)


_SPELLED: dict[Elementwise, Callable[..., Value]] = {
    ops.scale: _scale,
    ops.maximum: lambda b, x, y: _extreme(b, x, y, largest=True),
    ops.minimum: lambda b, x, y: _extreme(b, x, y, largest=False),
    ops.select: lambda b, condition, x, y: b.select(condition, x, y),
    ops.to_float: lambda b, x: b.convert(x, F64),
}


def apply_elementwise(b: Builder, op: Elementwise, args: Sequence[Value]) -> Value:
    if op in _DIRECT:
        return b.apply(op.name, *args)
    if op in _SPELLED:
        return _SPELLED[op](b, *args)
    if op in EXPANSIONS and all(arg.number is not None for arg in args):
        with np.errstate(all="ignore"):
            return b.constant(op.evaluate(*(arg.number for arg in args)), F64)
    if b.shaders if isinstance(op, KernelOp) else _is_routine(op):
        callee = routine(op)
        return b.pure("call", tuple(args), callee.result.type, callee)
    return _inline(b, definition(op), args)[0]


@cache
def definition(op: Elementwise) -> Function:
    """An op that is no primitive of the IR, in terms of others."""
    decompose = EXPANSIONS.get(op, op.decompose)
    if decompose is None:
        raise BackendError(f"The op {op.name!r} has no decomposition, so only the numpy backend can run it.")
    inputs = tuple(graph.placeholder((), dtype) for dtype in op.takes)
    outputs = graph.rewrite([graph.cast(graph.as_node(decompose(*inputs)), op.gives)], control.inline_custom)
    return Function(inputs, tuple(outputs))


@cache
def cost(op: Elementwise) -> int:
    """About how many simple instructions the op takes."""
    if op in _DIRECT or op in _SPELLED:
        return 6 if op in (ops.divide, ops.sqrt) else 1
    order = definition(op).order
    return sum(cost(n.op) if isinstance(n.op, Elementwise) else 100 * (n.op is control.WHILE) for n in order)


@cache
def _is_routine(op: Elementwise) -> bool:
    if op in EXPANSIONS or op is TIMES_POWER_OF_TWO:
        return True
    work = [node for node in definition(op).order if node.args]
    return len(work) > _LARGEST_INLINED or any(n.op is control.WHILE or n.op is ops.high_bits for n in work)


def routine(op: Elementwise) -> Routine:
    """Always the same one. `cache` alone could give two to racing threads, and a shader two of one name."""
    with _routine_lock:
        return _routine(op)


@cache
def _routine(op: Elementwise) -> Routine:
    # Shaders are found by name, so a stranger with the name of one of ours would get the wrong one.
    if isinstance(op, KernelOp) and not op.evaluate.__module__.startswith("pyxmc."):
        raise BackendError(
            f"The named kernel {op.name!r} is defined outside pyxmc, so it has no shader. "
            "Call its composition as a plain function, or use backend='native'."
        )
    function, b = definition(op), Builder()
    parameters = tuple(b.given(type_of(node)) for node in function.inputs)
    (result,) = _inline(b, function, parameters)
    return Routine(
        op.name,
        parameters,
        b.body,
        result,
        handwritten=isinstance(op, KernelOp),
        elementary=op in EXPANSIONS or op is TIMES_POWER_OF_TWO,
    )


def _inline(b: Builder, function: Function, args: Sequence[Value]) -> list[Value]:
    """Emit a function whose nodes are all scalars."""
    values = dict(zip(function.inputs, args, strict=True))
    loops: dict[Node, list[Value]] = {}
    for node in function.order:
        if node in values:
            continue
        if node.op is control.RESULT:
            values[node] = loops[node.args[0]][node.attrs["position"]]
        elif node.op is control.WHILE:
            loops[node] = _while(b, node, [values[arg] for arg in node.args])
        elif node.op is LITERAL:
            values[node] = b.constant(node.attrs["value"], type_of(node))
        elif isinstance(node.op, Elementwise):
            values[node] = apply_elementwise(b, node.op, [values[arg] for arg in node.args])
        else:
            raise BackendError(f"A decomposition may hold only scalar ops and while loops, but has {node!r}.")
    return [values[output] for output in function.outputs]


def _while(b: Builder, node: Node, args: list[Value]) -> list[Value]:
    count = len(node.attrs["types"])
    carry = [b.variable(value) for value in args[:count]]
    with b.repeat_while(carry[0]):
        stepped = _inline(b, node.attrs["body"], [*map(b.get, carry), *args[count:]])
        for variable, value in zip(carry, stepped, strict=True):
            b.assign(variable, value)
    return [b.get(variable) for variable in carry]
