"""Proving that an argument is not negative, so that a function can leave out its reflection formula."""

from __future__ import annotations

from pyxmc.graph import Elementwise, Node, Op, identity_of, ops
from pyxmc.graph.gather import TAKE
from pyxmc.graph.leaves import DATA, LITERAL
from pyxmc.graph.reductions import SUM
from pyxmc.graph.structure import CONCATENATE, VIEWS

_DEPTH = 8
_EVERY = slice(None)

# For each op, the arguments that make its result non-negative by being so.
_DECIDED_BY: dict[Op, slice] = {
    **dict.fromkeys((ops.exp, ops.square, ops.absolute, ops.sqrt, ops.to_float), slice(0)),
    **dict.fromkeys((ops.add, ops.multiply, ops.divide, ops.maximum, ops.minimum), _EVERY),
    **dict.fromkeys((SUM, CONCATENATE, *VIEWS), _EVERY),
    TAKE: slice(1),
    ops.select: slice(1, None),
}


def declare_nonnegative(*functions: Elementwise) -> None:
    _DECIDED_BY.update(dict.fromkeys(functions, slice(0)))


def is_nonnegative(x: Node, depth: int = _DEPTH) -> bool:
    """Whether every element is known to be at least zero, or NaN."""
    if x.op in (LITERAL, DATA):
        return not (x.op.evaluate(**x.attrs) < 0).any()
    if depth == 0 or x.op not in _DECIDED_BY:
        return False
    return all(is_nonnegative(arg, depth - 1) for arg in x.args[_DECIDED_BY[x.op]])


def use_where_nonnegative(general: Elementwise, cheaper: Elementwise) -> None:
    """Replace one op by another wherever no argument can be negative."""

    @identity_of(general)
    def _(*args: Node) -> Node | None:
        return cheaper(*args) if all(map(is_nonnegative, args)) else None
