"""The memory that NumPy takes to interpret a graph."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pyxmc.graph.node import BOOL, TUPLE, Node
from pyxmc.graph.structure import VIEWS
from pyxmc.host_memory import require_room_for_arrays


def require_room_to_interpret(order: Sequence[Node]) -> None:
    """Refuse nodes whose values would not fit, even with each dropped after its last use."""
    last_user = {arg: node for node in order for arg in node.args}
    held: dict[Node, int] = {}
    now = peak = 0
    for node in order:
        held[node] = _new_bytes(node)
        now += held[node]
        peak = max(peak, now)
        now -= sum(held.pop(arg, 0) for arg in node.args if last_user[arg] is node)
    require_room_for_arrays(peak, (node.shape for node in order if node.op not in VIEWS))


def _new_bytes(node: Node) -> int:
    if node.dtype is TUPLE:
        return 8 * sum(math.prod(shape) for shape, _ in node.attrs["types"])
    if not node.args or node.op in VIEWS or node.args[0].dtype is TUPLE:
        return 0
    return node.size * (1 if node.dtype is BOOL else 8)
