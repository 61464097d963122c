"""The pieces that expansions share. None depends on whether `multiply_add` rounds once or twice."""

from collections.abc import Sequence

from pyxmc.graph import Node, as_node, ops

# Below this, f(x) = x + O(x^2) rounds to x.
NEGLIGIBLE = 2.0**-54


def polynomial(x: Node, coefficients: Sequence[float]) -> Node:
    """The sum of `coefficients[k] * x**k` by Estrin's scheme, whose depth is the logarithm of the degree."""
    terms = [as_node(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        paired = [ops.multiply_add(terms[k + 1], x, terms[k]) for k in range(0, len(terms) - 1, 2)]
        terms, x = paired + terms[2 * len(paired) :], x * x
    return terms[0]


def clamp(x: Node, low: float, high: float) -> Node:
    """NaN passes through. In this form each side is one x86 instruction, which `maximum` is not."""
    x = ops.select(x < low, low, x)
    return ops.select(x > high, high, x)
