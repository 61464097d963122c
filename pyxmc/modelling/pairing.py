"""Warning of a Potential that pairs every row with every other by a slip, as (n, 1) against (n,) does.

A likelihood has its observations' shape to be held to. A Potential is summed whatever its shape.
"""

from __future__ import annotations

from pyxmc import graph
from pyxmc.graph import Node
from pyxmc.graph.gather import TAKE
from pyxmc.graph.leaves import PLACEHOLDER
from pyxmc.graph.reductions import SUM
from pyxmc.graph.structure import BROADCAST, RESHAPE, unbroadcast
from pyxmc.modelling.blame import warn


def warn_of_stray_pairs(name: str, potential: Node, cleared: set[Node]) -> None:
    """Pairs are meant if they meet a row of shape (1, n) or a square table, or are of one set of variables.

    So they are if the column is a vector of variables that was given its axis, as by `x[:, None]` or `outer`.

    `cleared` gathers what need not be walked again, or a Potential at each step of a loop would cost n squared.
    """
    summed = _on_the_way_to_the_total(potential, cleared)
    if (length := _length_of_slip([node for node in summed if _is_square(node)])) is not None:
        warn(
            f"{name!r} broadcasts shape ({length}, 1) against ({length},), and so sums over all ({length}, "
            f"{length}) pairs of rows. Remove the axis of length 1. If the pairs are meant, write the other side "
            "as x[None, :]."
        )
    cleared.update(node for node in summed if not _is_square(node))


def _is_square(node: Node) -> bool:
    return node.ndim == 2 and 1 < node.shape[0] == node.shape[1]


def _length_of_slip(squares: list[Node]) -> int | None:
    slip = None
    for node in (node for node in squares if isinstance(node.op, graph.Elementwise)):
        length = node.shape[0]
        sides = {side.shape: side for side in map(unbroadcast, node.args)}
        tables = (arg for arg in map(unbroadcast, node.args) if not isinstance(arg.op, graph.Elementwise))
        is_mask = node.constant and node.dtype is graph.BOOL  # as `diag` and `tril` make
        if is_mask or (1, length) in sides or any(table.shape == node.shape for table in tables):
            return None
        if (length, 1) in sides and (length,) in sides:
            column, row = (set(graph.placeholders([sides[shape]])) for shape in ((length, 1), (length,)))
            if column and (column == row or _was_made_a_column(sides[length, 1])):
                return None
            slip = length
    return slip


def _was_made_a_column(column: Node) -> bool:
    """Whether it comes, element by element, from a vector of variables. A matrix product's axis does not count."""
    seen, stack = {column}, [column]
    while stack:
        node = stack.pop()
        if node.ndim == 1 and node.op in (PLACEHOLDER, TAKE) and not node.constant:
            return True
        if node.op is RESHAPE or isinstance(node.op, graph.Elementwise):
            new = [arg for arg in node.args if arg.size == column.size and arg not in seen]
            seen.update(new)
            stack += new
    return False


def _on_the_way_to_the_total(potential: Node, cleared: set[Node]) -> list[Node]:
    """Work along one axis ends the way, since it shows that both axes are meant."""
    found, stack = {potential: None}, [potential]
    while stack:
        node = stack.pop()
        is_total = node.op is SUM and node.shape == ()
        if is_total or isinstance(node.op, graph.Elementwise) or node.op in (BROADCAST, RESHAPE):
            new = [arg for arg in node.args if arg not in found and arg not in cleared]
            found.update(dict.fromkeys(new))
            stack += new
    return list(found)
