"""The elementwise primitives. They broadcast as NumPy's do."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from pyxmc.graph.leaves import LITERAL, as_node, literal
from pyxmc.graph.node import BOOL, FLOAT, DType, Node, Op, Operand, Shape, make
from pyxmc.graph.structure import BROADCAST, broadcast, broadcast_shapes, zeros


class Elementwise(Op):
    """An op that maps scalars to a scalar. Call it to make a node.

    Parameters
    ----------
    takes, gives
        The dtypes of the arguments, which are cast to them, and of the result.
    bounded
        The result is never infinite.
    folds
        Whether the op of literals becomes a literal. False if it can round to 0, 1 or infinity and identities
        look through it: `log(exp(-800))` needs the argument. Such a node is hoisted like any constant.
    decompose
        For an op that is no primitive: its definition in other ops, on scalar nodes. Only the lowering
        expands it. Its arithmetic is never reordered; with `high_bits` in it, no product is fused with a sum.
    """

    def __init__(
        self,
        name: str,
        evaluate: Callable[..., Any],
        takes: tuple[DType, ...] = (FLOAT,),
        gives: DType = FLOAT,
        *,
        bounded: bool = False,
        folds: bool = True,
        decompose: Callable[..., Node] | None = None,
    ) -> None:
        super().__init__(name, evaluate, self.__call__)
        self.takes = takes
        self.gives = gives
        self.bounded = bounded
        self.folds = folds
        self.decompose = decompose
        # Each returns a simpler node, or None. The result may have a smaller shape.
        self.identities: list[Callable[..., Node | None]] = []
        # For an op that is a + log1p(e) with e from 0 to 1: a and e, from its arguments.
        self.log1p_form: Callable[..., tuple[Node, Node]] | None = None

    def __call__(self, *operands: Operand) -> Node:
        if len(operands) != len(self.takes):
            raise TypeError(f"{self.name} takes {len(self.takes)} arguments but got {len(operands)}")
        # Every graph is built through here, so the usual case calls as little as it can.
        nodes: list[Node] = []
        shape: Shape = ()
        plain = literals = True
        for operand in operands:
            node = operand if type(operand) is Node else as_node(operand)
            if node.dtype is not self.takes[len(nodes)]:
                node = cast(node, self.takes[len(nodes)])
            if node.op is not LITERAL:
                literals = False
                if node.ndim and node.shape != shape:
                    plain = plain and not shape and node.size > 0
                    shape = node.shape
                plain = plain and node.op is not BROADCAST
            nodes.append(node)
        args = tuple(nodes)
        if literals and self.folds:
            return _folded(self, args)
        if not plain:
            return self._broadcasting(args)
        return self._simplified(args, shape)

    def _broadcasting(self, nodes: tuple[Node, ...]) -> Node:
        shape = broadcast_shapes(*[node.shape for node in nodes])
        if 0 in shape:
            return zeros(shape, self.gives)
        # Broadcasts float outwards, so that work on a scalar is done once and not once a row.
        args = tuple([node.args[0] if node.op is BROADCAST else node for node in nodes])
        return broadcast(self._simplified(args, shape) if args == nodes else self(*args), shape)

    def _simplified(self, args: tuple[Node, ...], shape: Shape) -> Node:
        for identity in self.identities:
            if (simpler := identity(*args)) is not None:
                return simpler if simpler.shape == shape else broadcast(simpler, shape)
        return make(self, args, shape, self.gives)


@lru_cache(maxsize=1024)
def _folded(op: Elementwise, literals: tuple[Node, ...]) -> Node:
    with np.errstate(all="ignore"):
        value = op.evaluate(*[arg.attrs["value"] for arg in literals])
    return literal(bool(value) if op.gives is BOOL else float(value))


def cast(x: Node, dtype: DType) -> Node:
    if x.dtype is dtype:
        return x
    return to_float(x) if dtype is FLOAT else logical_not(equal(x, 0.0))


def _multiply_zero_wins(a: Any, b: Any) -> Any:
    product = a * b
    if np.isnan(product).any():
        return np.where((a == 0) | (b == 0), 0.0, product)
    return product


def _high_bits(x: Any) -> Any:
    return (np.asarray(x).view(np.int64) & -(1 << 27)).view(np.float64)


def _exponent(x: Any) -> Any:
    return (((np.asarray(x).view(np.int64) >> 52) & 0x7FF) - 1023).astype(np.float64)


def _mantissa(x: Any) -> Any:
    return ((np.asarray(x).view(np.int64) & ((1 << 52) - 1)) | (1023 << 52)).view(np.float64)


_BINARY = (FLOAT, FLOAT)

add = Elementwise("add", np.add, _BINARY)
subtract = Elementwise("subtract", np.subtract, _BINARY)
multiply = Elementwise("multiply", np.multiply, _BINARY)
divide = Elementwise("divide", np.divide, _BINARY)
# The product in which an exact zero wins over infinity and NaN. Derivatives scale by it.
scale = Elementwise("scale", _multiply_zero_wins, _BINARY)
negative = Elementwise("negative", np.negative)
square = Elementwise("square", np.square, decompose=lambda x: make(multiply, (x, x), (), FLOAT))
absolute = Elementwise("absolute", np.abs)
sqrt = Elementwise("sqrt", np.sqrt)
floor = Elementwise("floor", np.floor)
rint = Elementwise("rint", np.rint)
copysign = Elementwise("copysign", np.copysign, _BINARY)
maximum = Elementwise("maximum", np.maximum, _BINARY)
minimum = Elementwise("minimum", np.minimum, _BINARY)
stop_gradient = Elementwise("stop_gradient", lambda x: x, decompose=lambda x: x)

less = Elementwise("less", np.less, _BINARY, BOOL)
less_equal = Elementwise("less_equal", np.less_equal, _BINARY, BOOL)
equal = Elementwise("equal", np.equal, _BINARY, BOOL)
is_nan = Elementwise("is_nan", np.isnan, (FLOAT,), BOOL)
is_finite = Elementwise("is_finite", np.isfinite, (FLOAT,), BOOL)
logical_and = Elementwise("logical_and", np.logical_and, (BOOL, BOOL), BOOL)
logical_or = Elementwise("logical_or", np.logical_or, (BOOL, BOOL), BOOL)
logical_not = Elementwise("logical_not", np.logical_not, (BOOL,), BOOL)
to_float = Elementwise("to_float", lambda x: x.astype(np.float64), (BOOL,))
select = Elementwise("select", np.where, (BOOL, FLOAT, FLOAT))

# The lowering expands these to polynomials: see `pyxmc.loops.elementary`.
exp = Elementwise("exp", np.exp, folds=False)
expm1 = Elementwise("expm1", np.expm1)
log = Elementwise("log", np.log)
log1p = Elementwise("log1p", np.log1p)
power = Elementwise("power", np.power, _BINARY)
sin = Elementwise("sin", np.sin, bounded=True)
cos = Elementwise("cos", np.cos, bounded=True)
tan = Elementwise("tan", np.tan)
arcsin = Elementwise("arcsin", np.arcsin, bounded=True)
arccos = Elementwise("arccos", np.arccos, bounded=True)
arctan = Elementwise("arctan", np.arctan, bounded=True)
arctan2 = Elementwise("arctan2", np.arctan2, _BINARY, bounded=True)
sinh = Elementwise("sinh", np.sinh)
cosh = Elementwise("cosh", np.cosh)
tanh = Elementwise("tanh", np.tanh, bounded=True)
arcsinh = Elementwise("arcsinh", np.arcsinh)
arccosh = Elementwise("arccosh", np.arccosh)
arctanh = Elementwise("arctanh", np.arctanh)

# What expansions are made of. They have no derivatives.
# a * b + c, rounded once or twice as the target likes: nothing may depend on which.
multiply_add = Elementwise("multiply_add", lambda a, b, c: a * b + c, (FLOAT, FLOAT, FLOAT))
# 2**k for a whole k from -1022 to 1023. Any other k gives an arbitrary value.
power_of_two = Elementwise("power_of_two", np.exp2)
# The exponent field less its bias, and the fraction field as a number in [1, 2). The sign is ignored.
exponent_field = Elementwise("exponent_field", _exponent)
mantissa_field = Elementwise("mantissa_field", _mantissa)
# x cut to its leading 26 bits, so that the product of two such numbers is exact.
high_bits = Elementwise("high_bits", _high_bits)


def where(condition: Operand, if_true: Operand, if_false: Operand) -> Node:
    """`select`, which keeps booleans boolean."""
    condition, a, b = cast(as_node(condition), BOOL), as_node(if_true), as_node(if_false)
    if a.dtype is BOOL and b.dtype is BOOL:
        return (condition & a) | (~condition & b)
    return select(condition, a, b)
