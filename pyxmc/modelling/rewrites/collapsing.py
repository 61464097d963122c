"""Identical rows of a likelihood, as one row with a count."""

from __future__ import annotations

import numpy as np

from pyxmc import graph
from pyxmc.graph import Node, ops
from pyxmc.graph.reductions import SUM
from pyxmc.graph.rows import find_rows
from pyxmc.modelling.rewrites.cost import operations, pays
from pyxmc.modelling.rewrites.kinds import SORTING, find_kinds


def collapse_rows(total: Node, length: int) -> Node | None:
    """The total of a term of `length` rows, summed over distinct rows; None if that is wrong or dearer."""
    sums = _sums_over_rows(total, length)
    if not sums or (rows := find_rows([node.args[0] for node in sums])) is None:
        return None
    if (kinds := find_kinds(rows)) is None:
        return None
    before = operations(sums, rows.shared())
    if not pays(before, (before / length + 2 * len(sums)) * kinds.bucket, SORTING * length):
        return None
    counts = graph.data(kinds.sums(np.ones(length)))
    shorter = [_counted(node, counts) for node in kinds.outputs()]
    return graph.substitute([total], dict(zip(sums, shorter, strict=True)))[0]


def _sums_over_rows(total: Node, length: int) -> list[Node]:
    """The outermost ones. `graph.total` has already moved out of them whatever it could."""
    sums = {
        node
        for node in graph.topological_order([total])
        if node.op is SUM and node.shape == () and not node.constant and node.args[0].shape[0] == length
    }
    outside = graph.topological_order([total], sums)
    read = dict.fromkeys([total, *(arg for node in outside for arg in node.args)])
    return [node for node in read if node in sums]


def _counted(terms: Node, counts: Node) -> Node:
    counts = graph.reshape(counts, counts.shape + (1,) * (terms.ndim - 1))
    # The product alone would be NaN where the padding has density zero.
    return graph.reduce_sum(ops.select(ops.equal(counts, 0.0), 0.0, counts * terms))
