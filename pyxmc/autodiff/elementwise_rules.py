"""JVP and transpose rules of the elementwise primitives."""

from __future__ import annotations

from collections.abc import Sequence

from pyxmc.autodiff.forward import JVP_RULES, Tangent, add_tangents, define_partials
from pyxmc.autodiff.reverse import TRANSPOSE_RULES, not_linear
from pyxmc.graph import Node, ops, where


def _or_zero(tangent: Tangent) -> Node | float:
    return 0.0 if tangent is None else tangent


def _share(wins: Node, tied: Node) -> Node:
    return where(wins, 1.0, where(tied, 0.5, 0.0))


def _sign(x: Node) -> Node:
    return where(x > 0, 1.0, where(x < 0, -1.0, x * 0.0))  # the product keeps a NaN


def _sech_squared(x: Node) -> Node:
    return ops.square(1.0 / ops.cosh(x))  # 1 - tanh² is all rounding error beyond 18


def _arcsinh_slope(x: Node) -> Node:
    return where(abs(x) < 1e150, 1.0 / ops.sqrt(1.0 + x * x), 1.0 / abs(x))


def _arctan2_slope(numerator: Node, y: Node, x: Node) -> Node:
    size = ops.stop_gradient(ops.maximum(abs(x), abs(y)))  # scaled, so that no square overflows
    return numerator / size / (ops.square(x / size) + ops.square(y / size)) / size


JVP_RULES[ops.add] = lambda node, tangents: add_tangents(*tangents)
JVP_RULES[ops.select] = lambda node, t: where(node.args[0], _or_zero(t[1]), _or_zero(t[2]))
define_partials(ops.subtract, lambda *_: 1.0, lambda *_: -1.0)
define_partials(ops.negative, lambda *_: -1.0)
define_partials(ops.multiply, lambda _, a, b: b, lambda _, a, b: a)
define_partials(ops.scale, lambda _, a, b: b, lambda _, a, b: a)
define_partials(ops.divide, lambda _, a, b: 1.0 / b, lambda y, a, b: ops.scale(y, -(1.0 / b)))
define_partials(ops.square, lambda _, x: 2.0 * x)
define_partials(ops.absolute, lambda _, x: _sign(x))
define_partials(ops.sqrt, lambda y, x: 0.5 / y)
define_partials(ops.copysign, lambda _, a, b: _sign(a) * ops.copysign(1.0, b), None)
define_partials(
    ops.maximum,
    lambda _, a, b: _share(a > b, ops.equal(a, b)),
    lambda _, a, b: _share(b > a, ops.equal(a, b)),
)
define_partials(
    ops.minimum,
    lambda _, a, b: _share(a < b, ops.equal(a, b)),
    lambda _, a, b: _share(b < a, ops.equal(a, b)),
)
for _flat in (ops.floor, ops.rint, ops.stop_gradient):
    define_partials(_flat, None)
define_partials(ops.exp, lambda y, x: y)
define_partials(ops.expm1, lambda y, x: ops.exp(x))
define_partials(ops.log, lambda y, x: 1.0 / x)
define_partials(ops.log1p, lambda y, x: 1.0 / (1.0 + x))
define_partials(
    ops.power, lambda y, a, b: ops.scale(b, a ** (b - 1.0)), lambda y, a, b: ops.scale(y, ops.log(a))
)
define_partials(ops.sin, lambda y, x: ops.cos(x))
define_partials(ops.cos, lambda y, x: -ops.sin(x))
define_partials(ops.tan, lambda y, x: 1.0 + y * y)
define_partials(ops.arcsin, lambda y, x: 1.0 / ops.sqrt((1.0 - x) * (1.0 + x)))
define_partials(ops.arccos, lambda y, x: -1.0 / ops.sqrt((1.0 - x) * (1.0 + x)))
define_partials(ops.arctan, lambda y, x: 1.0 / (1.0 + x * x))
define_partials(
    ops.arctan2, lambda _, y, x: _arctan2_slope(x, y, x), lambda _, y, x: _arctan2_slope(-y, y, x)
)
define_partials(ops.sinh, lambda y, x: ops.cosh(x))
define_partials(ops.cosh, lambda y, x: ops.sinh(x))
define_partials(ops.tanh, lambda y, x: _sech_squared(x))
define_partials(ops.arcsinh, lambda y, x: _arcsinh_slope(x))
define_partials(ops.arccosh, lambda y, x: 1.0 / (ops.sqrt(x - 1.0) * ops.sqrt(x + 1.0)))
define_partials(ops.arctanh, lambda y, x: 1.0 / ((1.0 - x) * (1.0 + x)))


def _transpose_product(node: Node, cotangent: Node, linear: Sequence[bool]) -> list[Tangent]:
    if all(linear):
        raise not_linear(node)
    product = ops.scale(cotangent, node.args[1] if linear[0] else node.args[0])
    return [product, product]


def _transpose_divide(node: Node, cotangent: Node, linear: Sequence[bool]) -> list[Tangent]:
    if linear[1]:
        raise not_linear(node)
    return [ops.scale(cotangent, 1.0 / node.args[1]), None]


def _transpose_select(node: Node, cotangent: Node, linear: Sequence[bool]) -> list[Tangent]:
    if linear[0]:
        raise not_linear(node)
    return [None, where(node.args[0], cotangent, 0.0), where(node.args[0], 0.0, cotangent)]


TRANSPOSE_RULES.update(
    {
        ops.add: lambda node, cotangent, linear: [cotangent, cotangent],
        ops.subtract: lambda node, cotangent, linear: [cotangent, -cotangent],
        ops.negative: lambda node, cotangent, linear: [-cotangent],
        ops.multiply: _transpose_product,
        ops.scale: _transpose_product,
        ops.divide: _transpose_divide,
        ops.select: _transpose_select,
    }
)
