"""Ops with several results: loops, functions with their own derivative, and calls into Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyxmc.errors import ModelError
from pyxmc.graph.function import Function, close_over
from pyxmc.graph.interpreter import interpreter_of
from pyxmc.graph.leaves import as_array, placeholder_like
from pyxmc.graph.node import BOOL, FLOAT, TUPLE, DType, Node, Op, Shape, intern, make
from pyxmc.graph.structure import zeros

type Types = tuple[tuple[Shape, DType], ...]
# (primals, tangents) -> (outputs, their tangents). A tangent known to be zero is None.
type JvpRule = Callable[[Sequence[Node], Sequence[Node | None]], tuple[Sequence[Node], Sequence[Node | None]]]


def types_of(nodes: Sequence[Node]) -> Types:
    return tuple((node.shape, node.dtype) for node in nodes)


def _tuple_op(name: str, evaluate: Callable[..., Any]) -> Op:
    def build(*args: Node, **attrs: Any) -> Node:
        # A user's function may refer to this very node, which a key that held the function would keep for ever.
        parts = (id(x) if isinstance(x, Function | CustomRule | PythonCall) else x for x in attrs.values())
        return intern((op, *map(id, args), *parts), op, args, (), TUPLE, attrs)

    op = Op(name, evaluate, build)
    return op


def result(source: Node, position: int) -> Node:
    shape, dtype = source.attrs["types"][position]
    if 0 in shape:
        return zeros(shape, dtype)
    return make(RESULT, (source,), shape, dtype, position=position)


def results(source: Node) -> list[Node]:
    return [result(source, position) for position in range(len(source.attrs["types"]))]


def require_same_carry(before: Sequence[Node], after: Sequence[Node]) -> None:
    if types_of(before) != types_of(after):
        old, new = ([f"{node.dtype.value}{node.shape}" for node in nodes] for nodes in (before, after))
        raise ModelError(
            f"A loop's carry must keep its shapes and types, but {old} became {new}. "
            "Start it with the shapes that a step gives, and as numbers if those are not booleans."
        )


def while_loop(
    condition: Callable[[Sequence[Node]], Node],
    step: Callable[[Sequence[Node]], Sequence[Node]],
    initial: Sequence[Node],
) -> list[Node]:
    """Apply `step` to the carry while `condition` of it holds. It has forward derivatives only.

    The caller must bound the number of steps, whatever NaN does to the condition.
    """
    flag = condition(initial)
    if flag.shape != () or flag.dtype is not BOOL:
        raise ModelError(f"A loop's condition must be one boolean, not {flag.dtype.value}{flag.shape}.")
    carry = [placeholder_like(node) for node in initial]
    stepped = list(step(carry))
    require_same_carry(carry, stepped)
    body, captured = close_over([placeholder_like(flag), *carry], [condition(stepped), *stepped])
    return results(WHILE.build(flag, *initial, *captured, body=body, types=types_of(body.outputs)))[1:]


def with_custom_jvp(
    function: Callable[[Sequence[Node]], Sequence[Node]],
    rule: JvpRule,
    args: Sequence[Node],
    name: str,
    seldom_run: bool = False,
) -> list[Node]:
    """`function(args)`, differentiated by `rule`. The rule may use no symbolic value but its arguments."""
    inputs = [placeholder_like(arg) for arg in args]
    body, captured = close_over(inputs, function(inputs))
    custom = CustomRule(name, rule, len(args), seldom_run)
    return results(CUSTOM.build(*args, *captured, body=body, rule=custom, types=types_of(body.outputs)))


def inline_custom(node: Node) -> Node | None:
    """The rewrite that drops custom rules, for a graph that will not be differentiated again."""
    if node.op is RESULT and (source := node.args[0]).op is CUSTOM:
        return source.attrs["body"](*source.args)[node.attrs["position"]]
    return None


@dataclass(frozen=True, eq=False)
class CustomRule:
    """A JVP rule for the first `count` arguments of a node. The others are what its body captured."""

    name: str
    jvp: JvpRule
    count: int
    seldom_run: bool = False  # if so, estimates of work leave the body out

    def __repr__(self) -> str:
        return "rule"


@dataclass(frozen=True, eq=False)
class PythonCall:
    """A pure Python function from arrays to a sequence of f64 arrays of declared shapes."""

    name: str
    function: Callable[..., Sequence[Any]]
    shapes: tuple[Shape, ...]

    def __call__(self, *arguments: Any) -> tuple[np.ndarray, ...]:
        values = tuple(as_array(value).astype(float) for value in self.function(*map(np.array, arguments)))
        if (shapes := tuple(value.shape for value in values)) != self.shapes:
            raise ModelError(
                f"{self.name!r} returned shapes {list(shapes)} but declared {list(self.shapes)}."
            )
        return values

    def __repr__(self) -> str:
        return "python"


def call_python(call: PythonCall, args: Sequence[Node]) -> list[Node]:
    return results(CALLBACK.build(*args, call=call, types=tuple((shape, FLOAT) for shape in call.shapes)))


def _while(*values: Any, body: Function, types: Types) -> Sequence[Any]:
    step = interpreter_of(body).run
    carry, captured = list(values[: len(types)]), values[len(types) :]
    while carry[0]:
        carry = step([*carry, *captured])
    return carry


def _scan(
    *values: Any, body: Function, carries: int, scanned: int, length: int, reverse: bool, types: Types
) -> Sequence[Any]:
    step = interpreter_of(body).run
    carry, xs, captured = values[:carries], values[carries : carries + scanned], values[carries + scanned :]
    ys = [np.empty(shape, bool if dtype is BOOL else float) for shape, dtype in types[carries:]]
    for t in reversed(range(length)) if reverse else range(length):
        outputs = step([*carry, *[x[t] for x in xs], *captured])
        carry = tuple(outputs[:carries])
        for y, value in zip(ys, outputs[carries:], strict=True):
            y[t] = value
    return [*carry, *ys]


RESULT = Op("result", lambda values, position: values[position], result)
# Arguments: the carry, whose first element says whether to go on, then what the body captured.
WHILE = _tuple_op("while", _while)
# Arguments: `carries` initial values, `scanned` arrays, then what the body captured. See `scans.scan`.
SCAN = _tuple_op("scan", _scan)
CUSTOM = _tuple_op("custom", lambda *values, body, rule, types: interpreter_of(body).run(values))
CALLBACK = _tuple_op("callback", lambda *values, call, types: call(*values))
