"""A sum of logarithms as the logarithm of a product, which leaves one logarithm for many rows."""

from __future__ import annotations

from pyxmc import graph
from pyxmc.graph import Elementwise, Function, Node
from pyxmc.graph.reductions import SUM, log_product


def with_log_products(function: Function, fewest_rows: int = 64) -> Function:
    """Only outside scans and while loops, where the native backend can bound the length of a product."""
    new: dict[Node, Node] = {}
    changed = False
    for node in function.order:
        new[node] = node.rebuilt(tuple([new[arg] for arg in node.args])) if changed else node
        if (shorter := _shortened(new[node], fewest_rows)) is not None:
            new[node], changed = shorter, True
    return Function(function.inputs, tuple(new[output] for output in function.outputs))


def _shortened(node: Node, fewest_rows: int) -> Node | None:
    if node.op is not SUM or (terms := node.args[0]).ndim != 1 or terms.size < fewest_rows:
        return None
    if not isinstance(terms.op, Elementwise) or terms.op.log1p_form is None:
        return None
    rest, small = terms.op.log1p_form(*terms.args)
    return graph.reduce_sum(rest) + log_product(small)
