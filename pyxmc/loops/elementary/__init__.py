"""The elementary functions in terms of arithmetic and bit fields, for targets that have no f64 library."""

from collections.abc import Callable

from pyxmc.graph import Elementwise, Node, ops
from pyxmc.loops.elementary import exponential, logarithm

EXPANSIONS: dict[Elementwise, Callable[..., Node]] = {
    ops.exp: exponential.exp,
    ops.expm1: exponential.expm1,
    ops.log: logarithm.log,
    ops.log1p: logarithm.log1p,
}

__all__ = ["EXPANSIONS"]
