"""The memory that NumPy takes to interpret a graph."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from pyxmc.graph.node import BOOL, TUPLE, Node
from pyxmc.graph.structure import VIEWS
from pyxmc.host_memory import require_room_for_arrays


def last_users(order: Sequence[Node], outputs: Sequence[Node]) -> dict[Node, Node]:
    """For each value that is not an output, the node after which it can be dropped."""
    kept = set(outputs)
    return {arg: node for node in order for arg in node.args if arg not in kept}


def element_count(node: Node) -> int:
    """Its size, or for a tuple that of all its parts."""
    if node.dtype is TUPLE:
        return sum(math.prod(shape) for shape, _ in node.attrs["types"])
    return node.size


def require_room_to_interpret(order: Sequence[Node], last_user: Mapping[Node, Node]) -> None:
    """Refuse nodes whose values would not fit, even with each dropped after its last use."""
    held: dict[Node, int] = {}
    now = peak = 0
    for node in order:
        held[node] = _new_bytes(node)
        now += held[node]
        peak = max(peak, now)
        now -= sum(held.pop(arg, 0) for arg in node.args if last_user.get(arg) is node)
    require_room_for_arrays(peak, (node.shape for node in order if node.op not in VIEWS))


def _new_bytes(node: Node) -> int:
    if node.dtype is TUPLE:
        return 8 * element_count(node)
    if not node.args or node.op in VIEWS or node.args[0].dtype is TUPLE:
        return 0
    return node.size * (1 if node.dtype is BOOL else 8)
