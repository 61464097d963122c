"""Taking scalar factors out of a product, so that a sum over rows applies them once.

In plain products a result that was not finite stays so. Inside a `scale` the whole sum takes the place of
each term: a sum that cancels to exactly zero wins over its factor, as a zero cotangent does.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

from pyxmc.graph import elementwise as ops
from pyxmc.graph.leaves import is_literal, is_ordinary_literal, literal
from pyxmc.graph.node import Node, Op
from pyxmc.graph.structure import BROADCAST

_DEPTH = 8  # keeps the search cheap on long chains of products


@dataclass
class _Factors:
    has_gaps: bool
    plain: list[Node] = field(default_factory=list)
    # Those from within a `scale`. An exact zero wins over them, as it did there, and over no others.
    guarded: list[Node] = field(default_factory=list)

    def take_from(self, x: Node, depth: int, within: Op | None) -> Node:
        """`within` is `scale` below one, else `multiply` below a product of arrays, else None."""
        # A zero that left a `scale` would also win over the NaN of the array that multiplies it.
        if depth == 0 or x.op is BROADCAST or (x.op is ops.scale and within is ops.multiply):
            return x
        within = ops.scale if x.op is ops.scale else within
        scalars = self.guarded if within is ops.scale or self.has_gaps else self.plain
        if x.op is ops.negative:
            scalars.append(literal(-1.0))
            return self.take_from(x.args[0], depth - 1, within)
        # In a plain product, an untaken branch times NaN must stay NaN.
        if scalars is self.guarded and within is not ops.multiply and _is_switched(x):
            scalars.append(ops.to_float(x.args[0]))
            return self.take_from(x.args[1], depth - 1, within)
        if x.op is not ops.multiply and x.op is not ops.scale:
            return x
        for scalar, other in (x.args, x.args[::-1]):
            if scalar.shape == ():
                if self.has_gaps and within is not ops.scale and not is_ordinary_literal(scalar):
                    return x
                scalars.append(scalar)
                return self.take_from(other, depth - 1, within)
        return x.rebuilt(tuple([self.take_from(arg, depth - 1, within or ops.multiply) for arg in x.args]))


def _is_switched(x: Node) -> bool:
    return x.op is ops.select and x.args[0].shape == () and is_literal(x.args[2], 0)


def factored(
    linear: Callable[..., Node], *operands: Node, multiplies: bool = False, has_gaps: bool = False
) -> Node:
    """`linear(*operands)` for a function that is linear in each, with their scalar factors applied last.

    Parameters
    ----------
    multiplies
        It takes plain products of its operands.
    has_gaps
        Some of its results are zero whatever the operands. A plain factor that may be zero, infinite or NaN
        then stays inside: outside, it would either spoil those zeros or let others hide a NaN.
    """
    factors, within = _Factors(has_gaps), ops.multiply if multiplies else None
    result = linear(*(factors.take_from(x, _DEPTH, within) if x.size > 1 else x for x in operands))
    for scalars, product in ((factors.guarded, ops.scale), (factors.plain, ops.multiply)):
        if scalars:
            ordered = sorted(scalars, key=lambda scalar: not scalar.constant)
            result = product(functools.reduce(product, ordered), result)
    return result
