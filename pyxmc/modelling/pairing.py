"""Refusing a Potential that pairs every row with every other by a slip, as (n, 1) against (n,) does.

A likelihood has its observations' shape to be held to. A Potential is summed whatever its shape.
"""

from __future__ import annotations

from pyxmc import graph
from pyxmc.errors import ModelError
from pyxmc.graph import Node
from pyxmc.graph.reductions import SUM
from pyxmc.graph.structure import BROADCAST, RESHAPE, unbroadcast


def require_no_stray_pairs(potential: Node) -> None:
    """Pairs are meant if they meet a row of shape (1, n) or a square table, or are of one set of variables."""
    slip = None
    for node in _summed_squares(potential):
        length = node.shape[0]
        sides = {side.shape: side for side in map(unbroadcast, node.args)}
        tables = (arg for arg in map(unbroadcast, node.args) if not isinstance(arg.op, graph.Elementwise))
        if (1, length) in sides or any(table.shape == node.shape for table in tables):
            return
        if (length, 1) in sides and (length,) in sides:
            column, row = (set(graph.placeholders([sides[shape]])) for shape in ((length, 1), (length,)))
            if column and column == row:
                return
            slip = length
    if slip is not None:
        raise ModelError(
            f"It broadcasts shape ({slip}, 1) against ({slip},), and so sums over all ({slip}, {slip}) pairs of "
            "rows. Remove the axis of length 1. If the pairs are meant, write the other side as x[None, :]."
        )


def _summed_squares(potential: Node) -> list[Node]:
    """The square arrays on the way to the total. Work along one axis shows that both axes are meant."""
    seen, stack, squares = {potential}, [potential], []
    while stack:
        node = stack.pop()
        if isinstance(node.op, graph.Elementwise):
            if node.ndim == 2 and 1 < node.shape[0] == node.shape[1]:
                squares.append(node)
        elif not (node.op in (BROADCAST, RESHAPE) or (node.op is SUM and node.shape == ())):
            continue
        stack += (arg for arg in node.args if arg not in seen)
        seen.update(node.args)
    return squares
