"""Algebraic identities, applied as each elementwise node is made.

None reorders arithmetic, and none assumes that a value is finite: `x * 0` and `x - x` stay as they are.
"""

from __future__ import annotations

from collections.abc import Callable

from pyxmc.graph import elementwise as ops
from pyxmc.graph.elementwise import Elementwise
from pyxmc.graph.leaves import LITERAL, is_literal, literal
from pyxmc.graph.node import Node

type Identity = Callable[..., Node | None]


def identity_of(op: Elementwise) -> Callable[[Identity], Identity]:
    """Register a function of an op's arguments that returns a simpler node, or None."""

    def register(identity: Identity) -> Identity:
        op.identities.append(identity)
        return identity

    return register


@identity_of(ops.add)
def _add(a: Node, b: Node) -> Node | None:
    for x, y in ((a, b), (b, a)):
        if y.op is LITERAL and is_literal(y, 0):
            return x
        if y.op is ops.negative:
            return x - y.args[0]
    return None


@identity_of(ops.subtract)
def _subtract(a: Node, b: Node) -> Node | None:
    if is_literal(b, 0):
        return a
    return a + b.args[0] if b.op is ops.negative else None


@identity_of(ops.multiply)
def _multiply(a: Node, b: Node) -> Node | None:
    for x, y in ((a, b), (b, a)):
        if y.op is LITERAL and (value := y.attrs["value"]) in (1, -1):
            return x if value == 1 else -x
    return ops.square(a) if a is b else None


@identity_of(ops.scale)
def _scale(a: Node, b: Node) -> Node | None:
    for x, y in ((a, b), (b, a)):
        if y.op is LITERAL and abs(y.attrs["value"]) < float("inf"):
            return literal(0.0) if is_literal(y, 0) else x * y
    return None


@identity_of(ops.divide)
def _divide(a: Node, b: Node) -> Node | None:
    if b.op is LITERAL and abs(b.attrs["value"]) in (0.25, 0.5, 1, 2, 4, 8):  # exact reciprocals
        return a * float(1 / b.attrs["value"])
    return None


@identity_of(ops.negative)
def _negative(x: Node) -> Node | None:
    return x.args[0] if x.op is ops.negative else None


@identity_of(ops.square)
def _square(x: Node) -> Node | None:
    return ops.square(x.args[0]) if x.op in (ops.negative, ops.absolute) else None


@identity_of(ops.absolute)
def _absolute(x: Node) -> Node | None:
    if x.op is ops.negative:
        return abs(x.args[0])
    return x if x.op in (ops.absolute, ops.exp, ops.square) else None


_POWERS: dict[float, Callable[[Node], Node]] = {
    0: lambda x: literal(1.0),
    1: lambda x: x,
    2: ops.square,
    3: lambda x: ops.square(x) * x,
    0.5: ops.sqrt,
    -1: lambda x: 1.0 / x,
}


@identity_of(ops.power)
def _power(base: Node, exponent: Node) -> Node | None:
    if exponent.op is LITERAL and (simpler := _POWERS.get(exponent.attrs["value"])):
        return simpler(base)
    return None


@identity_of(ops.log)
def _log(x: Node) -> Node | None:
    # Differs only where exp overflows or underflows, and there this side is the true value.
    return x.args[0] if x.op is ops.exp else None


@identity_of(ops.select)
def _select(condition: Node, a: Node, b: Node) -> Node | None:
    if condition.op is LITERAL:
        return a if condition.attrs["value"] else b
    if condition.op is ops.logical_not:
        return ops.select(condition.args[0], b, a)
    return a if a is b else None


@identity_of(ops.logical_and)
def _and(a: Node, b: Node) -> Node | None:
    for x, y in ((a, b), (b, a)):
        if y.op is LITERAL:
            return x if y.attrs["value"] else y
    return a if a is b else None


@identity_of(ops.logical_or)
def _or(a: Node, b: Node) -> Node | None:
    for x, y in ((a, b), (b, a)):
        if y.op is LITERAL:
            return y if y.attrs["value"] else x
    return a if a is b else None


@identity_of(ops.logical_not)
def _not(x: Node) -> Node | None:
    return x.args[0] if x.op is ops.logical_not else None


@identity_of(ops.stop_gradient)
def _stop_gradient(x: Node) -> Node | None:
    return x if x.constant or x.op is ops.stop_gradient else None
