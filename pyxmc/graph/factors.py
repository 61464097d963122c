"""Taking scalar factors out of a product, so that a sum over rows applies them once."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

from pyxmc.graph import elementwise as ops
from pyxmc.graph.leaves import is_literal, literal
from pyxmc.graph.node import Node
from pyxmc.graph.structure import BROADCAST

_DEPTH = 8  # keeps the search cheap on long chains of products


@dataclass
class _Factors:
    plain: list[Node] = field(default_factory=list)
    # Those from within a `scale`. An exact zero wins over them, as it did there, and over no others.
    guarded: list[Node] = field(default_factory=list)

    def take_from(self, x: Node, depth: int, zero_wins: bool) -> Node:
        if depth == 0 or x.op is BROADCAST:
            return x
        zero_wins |= x.op is ops.scale
        scalars = self.guarded if zero_wins else self.plain
        if x.op is ops.negative:
            scalars.append(literal(-1.0))
            return self.take_from(x.args[0], depth - 1, zero_wins)
        # Only inside a derivative: in a plain product, an untaken branch times NaN must stay NaN.
        if zero_wins and x.op is ops.select and x.args[0].shape == () and is_literal(x.args[2], 0):
            scalars.append(ops.to_float(x.args[0]))
            return self.take_from(x.args[1], depth - 1, zero_wins)
        if x.op is not ops.multiply and x.op is not ops.scale:
            return x
        a, b = x.args
        for scalar, other in ((a, b), (b, a)):
            if scalar.shape == ():
                scalars.append(scalar)
                return self.take_from(other, depth - 1, zero_wins)
        return x.rebuilt((self.take_from(a, depth - 1, zero_wins), self.take_from(b, depth - 1, zero_wins)))


def factored(linear: Callable[..., Node], *operands: Node, zero_wins: bool = False) -> Node:
    """`linear(*operands)` for a function that is linear in each, with their scalar factors applied last."""
    factors = _Factors()
    result = linear(*(factors.take_from(x, _DEPTH, zero_wins) if x.size > 1 else x for x in operands))
    for scalars, product in ((factors.guarded, ops.scale), (factors.plain, ops.multiply)):
        if scalars:
            ordered = sorted(scalars, key=lambda scalar: not scalar.constant)
            result = product(functools.reduce(product, ordered), result)
    return result
