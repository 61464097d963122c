"""Summing the terms of a log density, so that what does not vary by row leaves the loop over rows."""

from __future__ import annotations

from pyxmc.graph import elementwise as ops
from pyxmc.graph.leaves import is_literal
from pyxmc.graph.node import FLOAT, Node
from pyxmc.graph.reductions import reduce_sum
from pyxmc.graph.structure import BROADCAST, RESHAPE

_DEPTH = 12


def total(terms: Node) -> Node:
    """The sum of all elements of a log density.

    Unlike `reduce_sum` it sums the two sides of an addition apart when one is a scalar or depends on data
    alone, and it lifts a support check, `where(valid, logp, -inf)`, over the sum. Summing apart loses the
    digits that cancel within a row, which a log density can afford and an arbitrary sum cannot.
    """
    return _total(ops.cast(terms, FLOAT), terms.size, _DEPTH) if terms.size else reduce_sum(terms)


def _total(x: Node, count: int, depth: int) -> Node:
    """The sum of `x` broadcast to `count` elements."""
    if x.size != count:
        return _total(x, x.size, depth) * (count // x.size)
    if depth > 0 and not x.constant and x.size > 1:
        if x.op in (BROADCAST, RESHAPE):
            return _total(x.args[0], count, depth - 1)
        if x.op is ops.negative:
            return -_total(x.args[0], count, depth - 1)
        if x.op in (ops.add, ops.subtract) and _splits(x, depth):
            return x.op.build(*(_total(arg, count, depth - 1) for arg in x.args))
        if x.op is ops.select and is_literal(x.args[2], -float("inf")):
            return ops.select(_all(x.args[0], depth), _total(x.args[1], count, depth - 1), x.args[2])
    return reduce_sum(x)


def _splits(x: Node, depth: int) -> bool:
    """Whether some term of this chain of additions is cheaper to sum by itself."""
    return any(
        arg.constant
        or arg.size < x.size
        or (depth > 0 and arg.op in (ops.add, ops.subtract) and _splits(arg, depth - 1))
        for arg in x.args
    )


def _all(condition: Node, depth: int) -> Node:
    if depth > 0 and condition.op is ops.logical_and:
        return _all(condition.args[0], depth - 1) & _all(condition.args[1], depth - 1)
    if condition.shape == ():
        return condition
    return ops.equal(reduce_sum(~condition), 0.0)
