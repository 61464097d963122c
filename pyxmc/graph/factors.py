"""Taking scalar factors out of a product, so that a sum over rows applies them once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from pyxmc.graph import elementwise as ops
from pyxmc.graph.leaves import is_literal, literal
from pyxmc.graph.node import Node
from pyxmc.graph.structure import BROADCAST

_DEPTH = 8  # keeps the search cheap on long chains of products


@dataclass
class _Factors:
    scalars: list[Node]
    zero_wins: bool = False

    def take_from(self, x: Node, depth: int) -> Node:
        if depth == 0 or x.op is BROADCAST:
            return x
        if x.op is ops.negative:
            self.scalars.append(literal(-1.0))
            return self.take_from(x.args[0], depth - 1)
        # Only inside a derivative: in a plain product, an untaken branch times NaN must stay NaN.
        if self.zero_wins and x.op is ops.select and x.args[0].shape == () and is_literal(x.args[2], 0):
            self.scalars.append(ops.to_float(x.args[0]))
            return self.take_from(x.args[1], depth - 1)
        if x.op is not ops.multiply and x.op is not ops.scale:
            return x
        self.zero_wins |= x.op is ops.scale
        a, b = x.args
        for scalar, other in ((a, b), (b, a)):
            if scalar.shape == ():
                self.scalars.append(scalar)
                return self.take_from(other, depth - 1)
        return x.rebuilt((self.take_from(a, depth - 1), self.take_from(b, depth - 1)))


def factored(linear: Callable[..., Node], *operands: Node, zero_wins: bool = False) -> Node:
    """`linear(*operands)` for a function that is linear in each, with their scalar factors applied last."""
    factors = _Factors([], zero_wins)
    result = linear(*(factors.take_from(x, _DEPTH) if x.size > 1 else x for x in operands))
    if not factors.scalars:
        return result
    product = ops.scale if factors.zero_wins else ops.multiply
    coefficient = literal(1.0)
    for scalar in sorted(factors.scalars, key=lambda scalar: not scalar.constant):
        coefficient = product(coefficient, scalar)
    return product(coefficient, result)
