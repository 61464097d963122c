"""Whether a rewrite pays. Operations are counted and not timed, so a model is always treated alike."""

from __future__ import annotations

import math
from collections.abc import Iterable

from pyxmc import graph
from pyxmc.graph import Node
from pyxmc.graph.contraction import CONTRACT
from pyxmc.graph.reductions import MAX, SUM
from pyxmc.graph.structure import VIEWS

_EVALUATIONS = 20_000  # in a short run, over which the work of rewriting is spread
_BOOKKEEPING = 4_000_000  # a rewrite's walks over the graph, as the operations that would take as long


def operations(outputs: Iterable[Node], kept: Iterable[Node]) -> int:
    """The scalar operations that the outputs take beyond those that the nodes in `kept` do."""
    order = graph.topological_order(outputs, set(graph.topological_order(kept)))
    return sum(_own(node) for node in order if not node.constant and node.op not in VIEWS)


def _own(node: Node) -> int:
    if node.op is CONTRACT:
        (left, right, _), (a, b) = node.attrs["subscripts"], node.args
        return math.prod(dict(zip(left + right, a.shape + b.shape, strict=True)).values())
    return node.args[0].size if node.op in (SUM, MAX) else node.size


def pays(before: float, after: float, once: float) -> bool:
    """Whether `after` operations an evaluation, and `once` to prepare them, clearly beat `before`."""
    return after + (once + _BOOKKEEPING) / _EVALUATIONS < 0.75 * before
