"""Elementwise functions, comparisons and logic, with NumPy's names."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.autodiff import composite
from pyxmc.errors import ModelError
from pyxmc.graph import Node, ops
from pyxmc.graph.leaves import masked_cells
from pyxmc.math.tensor import Value, apply, is_symbolic, value_of

_EXACT_BELOW = 2.0**53  # every whole number up to here is a double


def _lifted(name: str, definition: Callable[..., Node]) -> Callable[..., Value]:
    def function(*operands: Value) -> Value:
        return apply(definition, *operands)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"`numpy.{name}`, for symbolic and plain values."
    return function


def _decompose_mod(a: Node, b: Node) -> Node:
    # The product of the quotient and b is taken in exact pieces, as all its leading digits cancel.
    quotient = ops.floor(a / b)
    q_high, b_high = ops.high_bits(quotient), ops.high_bits(b)
    q_low, b_low = quotient - q_high, b - b_high
    rest = a - q_high * b_high - q_high * b_low - q_low * b_high - q_low * b_low
    rest = graph.where(ops.is_finite(b), rest, graph.where(ops.is_finite(a) & ~ops.is_nan(b), a, math.nan))
    # A quotient too large to be held exactly may leave any multiple of b in the rest.
    rest = graph.where((abs(quotient) >= _EXACT_BELOW) & (abs(rest) >= abs(b)), math.nan, rest)
    return graph.where(rest * ops.copysign(1.0, b) < 0, rest + b, rest)


def _decompose_floor_divide(a: Node, b: Node) -> Node:
    exact = graph.where(ops.is_finite(a) & (abs(a / b) >= _EXACT_BELOW), a / b, _rint((a - _mod(a, b)) / b))
    return graph.where(ops.equal(b, 0.0), a / b, graph.where(ops.is_finite(b), exact, _beside_infinity(a, b)))


def _beside_infinity(a: Node, b: Node) -> Node:
    return graph.where(ops.is_finite(a) & (a * b < 0), -1.0, a / b)


def _decompose_hypot(a: Node, b: Node) -> Node:
    large, small = ops.maximum(abs(a), abs(b)), ops.minimum(abs(a), abs(b))
    length = graph.where(ops.equal(large, 0.0), 0.0, large * ops.sqrt(1.0 + ops.square(small / large)))
    return graph.where(_is_infinite(a) | _is_infinite(b), math.inf, length)


def _decompose_cbrt(x: Node) -> Node:
    root = ops.copysign(ops.exp(ops.log(abs(x)) / 3.0), x)
    polished = root + (x / (root * root) - root) / 3.0  # Newton's step restores the digits that exp lost
    return graph.where(ops.is_finite(polished), polished, root)


def _logarithm(name: str, reference: Callable[..., Any], base: float) -> graph.Elementwise:
    unit = math.log(base)
    return composite(name, reference, lambda x: ops.log(x) / unit, lambda y, x: 1.0 / (x * unit))


def _is_infinite(x: Node) -> Node:
    return ops.equal(abs(x), math.inf)


def _sign(x: Node) -> Node:
    return graph.where(x > 0, 1.0, graph.where(x < 0, -1.0, ops.floor(x)))  # the floor keeps 0 and NaN


def _rint(x: Node) -> Node:
    # Not the primitive: lavapipe's takes a half towards zero, and leaves a double above 2^24 as it is.
    below = ops.floor(x)
    odd = below > 2.0 * ops.floor(0.5 * below)
    up = (x - below > 0.5) | (ops.equal(x - below, 0.5) & odd)
    return ops.copysign(graph.where(up, below + 1.0, below), x)


def _trunc(x: Node) -> Node:
    return ops.copysign(ops.floor(abs(x)), x)


def _where(condition: Node, x: Node, y: Node) -> Node:
    chosen = graph.where(condition, x, y)
    if graph.BOOL in (condition.dtype, chosen.dtype):
        return chosen
    if condition.constant and not np.isnan(value_of(condition)).any():
        return chosen
    return chosen * graph.where(ops.is_nan(condition), math.nan, 1.0)  # so that the gradient is NaN too


def _logical_xor(a: Node, b: Node) -> Node:
    return (a | b) & ~(a & b)


_floor_divide = composite("floor_divide", np.floor_divide, _decompose_floor_divide, None, None)
_mod = composite("mod", np.mod, _decompose_mod, lambda *_: 1.0, lambda y, a, b: -_floor_divide(a, b))
_cbrt = composite("cbrt", np.cbrt, _decompose_cbrt, lambda y, x: 1.0 / (3.0 * y * y))
_hypot = composite(
    "hypot",
    np.hypot,
    _decompose_hypot,
    lambda y, a, b: ops.scale(a, 1.0 / y),
    lambda y, a, b: ops.scale(b, 1.0 / y),
)

add = _lifted("add", ops.add)
subtract = _lifted("subtract", ops.subtract)
multiply = _lifted("multiply", ops.multiply)
divide = _lifted("divide", ops.divide)
floor_divide = _lifted("floor_divide", _floor_divide)
mod = _lifted("mod", _mod)
power = _lifted("power", ops.power)
maximum = _lifted("maximum", ops.maximum)
minimum = _lifted("minimum", ops.minimum)
copysign = _lifted("copysign", ops.copysign)
hypot = _lifted("hypot", _hypot)

negative = _lifted("negative", ops.negative)
positive = _lifted("positive", lambda x: graph.cast(x, graph.FLOAT))
absolute = _lifted("absolute", ops.absolute)
sign = _lifted("sign", _sign)
reciprocal = _lifted("reciprocal", lambda x: 1.0 / x)
square = _lifted("square", ops.square)
sqrt = _lifted("sqrt", ops.sqrt)
cbrt = _lifted("cbrt", _cbrt)
floor = _lifted("floor", ops.floor)
ceil = _lifted("ceil", lambda x: -ops.floor(-x))
rint = _lifted("rint", _rint)
trunc = _lifted("trunc", _trunc)

exp = _lifted("exp", ops.exp)
exp2 = _lifted("exp2", lambda x: ops.power(2.0, x))
expm1 = _lifted("expm1", ops.expm1)
log = _lifted("log", ops.log)
log2 = _lifted("log2", _logarithm("log2", np.log2, 2))
log10 = _lifted("log10", _logarithm("log10", np.log10, 10))
log1p = _lifted("log1p", ops.log1p)

sin = _lifted("sin", ops.sin)
cos = _lifted("cos", ops.cos)
tan = _lifted("tan", ops.tan)
arcsin = _lifted("arcsin", ops.arcsin)
arccos = _lifted("arccos", ops.arccos)
arctan = _lifted("arctan", ops.arctan)
arctan2 = _lifted("arctan2", ops.arctan2)
sinh = _lifted("sinh", ops.sinh)
cosh = _lifted("cosh", ops.cosh)
tanh = _lifted("tanh", ops.tanh)
arcsinh = _lifted("arcsinh", ops.arcsinh)
arccosh = _lifted("arccosh", ops.arccosh)
arctanh = _lifted("arctanh", ops.arctanh)
deg2rad = _lifted("deg2rad", lambda x: x * (math.pi / 180))
rad2deg = _lifted("rad2deg", lambda x: x * (180 / math.pi))

equal = _lifted("equal", ops.equal)
not_equal = _lifted("not_equal", lambda a, b: ~ops.equal(a, b))
less = _lifted("less", ops.less)
less_equal = _lifted("less_equal", ops.less_equal)
greater = _lifted("greater", lambda a, b: a > b)
greater_equal = _lifted("greater_equal", lambda a, b: a >= b)
isnan = _lifted("isnan", ops.is_nan)
isinf = _lifted("isinf", _is_infinite)
isfinite = _lifted("isfinite", ops.is_finite)
logical_and = _lifted("logical_and", ops.logical_and)
logical_or = _lifted("logical_or", ops.logical_or)
logical_xor = _lifted("logical_xor", _logical_xor)
logical_not = _lifted("logical_not", ops.logical_not)


def where(condition: Value, x: Value, y: Value) -> Value:
    """`x` where the condition holds and `y` elsewhere. NaN in the untaken branch never reaches a gradient.

    A condition that is NaN, as a missing value or a bad index makes it, gives NaN unless both branches are
    boolean. NumPy takes it for true.

    Examples
    --------
    >>> px.math.where([True, False], 1.0, [5.0, 6.0])
    array([1., 6.])
    """
    return apply(_where, condition, x, y)


def clip(a: Value, min: Value = None, max: Value = None) -> Value:
    """`a` held between two bounds, either of which may be None."""
    a = positive(a) if min is None else maximum(a, min)
    return a if max is None else minimum(a, max)


def round(a: Value, decimals: int = 0) -> Value:
    """The nearest number with so many decimals. Halves go to the even neighbour."""
    unit = 10.0 ** abs(decimals)
    return apply(lambda x: _rint(x * unit) / unit if decimals >= 0 else _rint(x / unit) * unit, a)


def astype(x: Value, dtype: Any) -> Value:
    """`x` as booleans, f64 or whole numbers.

    Whole numbers stay in f64 if any is symbolic or not finite, and booleans if any is masked.
    """
    wanted = np.dtype(dtype)
    if wanted.kind not in "biu" and wanted != np.float64:
        raise ModelError(f"Values are f64, whole numbers or booleans; they cannot become {wanted}.")
    if wanted.kind in "iu":
        whole = trunc(x)
        return whole if is_symbolic(whole) or not np.isfinite(whole).all() else whole.astype(wanted)
    cast = apply(lambda node: graph.cast(node, graph.BOOL if wanted.kind == "b" else graph.FLOAT), x)
    return np.where(masked, np.nan, cast) if (masked := masked_cells(x)).any() else cast


def stop_gradient(x: Value) -> Value:
    """`x`, which differentiation treats as a constant."""
    return apply(lambda node: node if node.dtype is graph.BOOL else ops.stop_gradient(node), x)
