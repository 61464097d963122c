"""The elementary functions in terms of arithmetic and bit fields, for targets that have no f64 library.

Each is within 2 ulps over its whole range, whether or not `multiply_add` is fused, and has NumPy's special
values. That holds only if the arithmetic is carried out as written, and `power_of_two` of an argument outside
its range gives some value and does no other harm.
"""

from collections.abc import Callable

from pyxmc.graph import Elementwise, Node, ops
from pyxmc.loops.elementary import exponential, inverse_trigonometric, logarithm, power, trigonometric

EXPANSIONS: dict[Elementwise, Callable[..., Node]] = {
    ops.exp: exponential.exp,
    ops.expm1: exponential.expm1,
    ops.sinh: exponential.sinh,
    ops.cosh: exponential.cosh,
    ops.tanh: exponential.tanh,
    ops.log: logarithm.log,
    ops.log1p: logarithm.log1p,
    ops.arcsinh: logarithm.arcsinh,
    ops.arccosh: logarithm.arccosh,
    ops.arctanh: logarithm.arctanh,
    ops.power: power.power,
    ops.sin: trigonometric.sin,
    ops.cos: trigonometric.cos,
    ops.tan: trigonometric.tan,
    ops.arcsin: inverse_trigonometric.arcsin,
    ops.arccos: inverse_trigonometric.arccos,
    ops.arctan: inverse_trigonometric.arctan,
    ops.arctan2: inverse_trigonometric.arctan2,
}

__all__ = ["EXPANSIONS"]
