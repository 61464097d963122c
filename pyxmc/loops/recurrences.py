"""Recognising a scan whose one carry follows x' = a x + b, with the same a at every step.

Smoothing, adstock, ARMA and GARCH are such scans, and so are their gradients. Since a stride of steps is again of
that form, a processor need not wait for each step before it starts the next stride.
"""

from __future__ import annotations

from pyxmc import graph
from pyxmc.graph import Function, Node, ops

type _Line = tuple[Node, Node]  # a slope and an intercept


def slope_and_intercept(scan: Node) -> Function | None:
    """a and b as a function of the body's inputs, or None for any other scan."""
    body: Function = scan.attrs["body"]
    if scan.attrs["carries"] != 1 or scan.attrs["types"][0] != ((), graph.FLOAT):
        return None
    carry, stepped = body.inputs[0], body.outputs[0]
    lines: dict[Node, _Line] = {carry: (graph.literal(1.0), graph.literal(0.0))}
    for node in graph.topological_order([stepped]):
        if not lines.keys().isdisjoint(node.args):
            if (line := _line(node, lines)) is None:
                return None
            lines[node] = line
    if stepped not in lines:
        return None
    rows = set(body.inputs[1 : 1 + scan.attrs["scanned"]])
    varies = not rows.isdisjoint(graph.topological_order([lines[stepped][0]]))
    return None if varies else Function(body.inputs, lines[stepped])


def given_next_carry(body: Function) -> Function:
    """The ys of such a scan's body, with the carry that the step makes as one more input."""
    stepped, *ys = body.outputs
    given = graph.placeholder_like(stepped)
    return Function((*body.inputs, given), tuple(graph.substitute(ys, {stepped: given})))


def _line(node: Node, lines: dict[Node, _Line]) -> _Line | None:
    if node.op in (ops.add, ops.subtract, ops.negative):
        slopes, intercepts = zip(
            *(lines.get(arg, (graph.literal(0.0), arg)) for arg in node.args), strict=True
        )
        return node.op.build(*slopes), node.op.build(*intercepts)
    if node.op is ops.multiply and len(factors := [arg for arg in node.args if arg not in lines]) == 1:
        slope, intercept = next(lines[arg] for arg in node.args if arg in lines)
        return slope * factors[0], intercept if graph.is_literal(intercept, 0) else intercept * factors[0]
    return None
