"""The small pieces that expansions share."""

from collections.abc import Sequence

from pyxmc.graph import Node, as_node, ops

# Below these, x + O(x^2) and x + O(x^3) round to x. Returning x there also keeps the sign of a zero.
SQUARE_IS_NEGLIGIBLE = 2.0**-54
CUBE_IS_NEGLIGIBLE = 2.0**-27


def polynomial(x: Node, coefficients: Sequence[float]) -> Node:
    """The sum of `coefficients[k] * x**k` by Estrin's scheme, whose depth is the logarithm of the degree."""
    terms = [as_node(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        paired = [ops.multiply_add(terms[k + 1], x, terms[k]) for k in range(0, len(terms) - 1, 2)]
        terms, x = paired + terms[2 * len(paired) :], x * x
    return terms[0]


def at_least(x: Node, low: float) -> Node:
    """NaN passes through. In this form it is one x86 instruction, which `maximum` is not."""
    return ops.select(x < low, low, x)


def at_most(x: Node, high: float) -> Node:
    return ops.select(x > high, high, x)


def clamp(x: Node, low: float, high: float) -> Node:
    return at_most(at_least(x, low), high)


def remainder(x: Node, modulus: float) -> Node:
    """x modulo a power of two, in [0, modulus). It is exact if x is whole or positive."""
    return ops.multiply_add(ops.floor(x * (1 / modulus)), -modulus, x)


def odd_extension(x: Node, value: Node) -> Node:
    """An odd function x + O(x^3), from its value at |x|, which may be wrong where x is tiny."""
    return ops.select(abs(x) < CUBE_IS_NEGLIGIBLE, x, ops.copysign(value, x))
