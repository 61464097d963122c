"""The passes that run on a whole function once it will be differentiated no further."""

from __future__ import annotations

from pyxmc.graph import elementwise as ops
from pyxmc.graph.contraction import CONTRACT
from pyxmc.graph.control import inline_custom
from pyxmc.graph.function import Function, dependents, rewrite, substitute, topological_order
from pyxmc.graph.gather import ARANGE, SCATTER_ADD, TAKE
from pyxmc.graph.interpreter import evaluate
from pyxmc.graph.leaves import DATA, LITERAL, PLACEHOLDER, data, is_ordinary_literal, literal, raise_unbound
from pyxmc.graph.node import BOOL, TUPLE, Node
from pyxmc.graph.reductions import SUM
from pyxmc.graph.structure import CONCATENATE, VIEWS, broadcast, unbroadcast

_POLYNOMIAL = {
    ops.add,
    ops.subtract,
    ops.multiply,
    ops.negative,
    ops.square,
    SUM,
    CONTRACT,
    CONCATENATE,
    *VIEWS,
}


def optimise(function: Function) -> Function:
    """An equal function with custom rules dropped, data-only work done, and plain products where safe.

    A transpose of data is data-only work too. A large array shares its memory with it, unless it is square.
    """
    inputs = set(function.inputs)
    for node in function.order:
        if node.op is PLACEHOLDER and node not in inputs:
            raise_unbound(node.attrs["name"])
    outputs = list(function.outputs)
    if any(node.dtype is TUPLE for node in function.order):
        outputs = rewrite(outputs, inline_custom)
    return Function(function.inputs, tuple(_relax_zero_wins(_hoist(outputs))))


def _hoist(outputs: list[Node]) -> list[Node]:
    """Compute, once and now, whatever depends on data alone."""
    order = topological_order(outputs)
    frontier: dict[Node, None] = {}
    for node in [*(arg for user in order if not user.constant for arg in user.args), *outputs]:
        node = unbroadcast(node)
        if node.constant and node.op not in (LITERAL, ARANGE) and (node.op is not DATA or node.dtype is BOOL):
            frontier[node] = None
    replacements, selected = {}, dependents(order, filter(_leaves_gaps, order))
    for node, value in zip(frontier, evaluate(list(frontier)), strict=True):
        # A check that every row passes, as checks of valid data do, then simplifies away.
        settled = node.dtype is BOOL and value.all()
        masks = node in selected and not value.all()
        replacements[node] = (
            broadcast(literal(True), node.shape) if settled else data(value, copy=False, masks=masks)
        )
    return substitute(outputs, replacements) if replacements else outputs


def _leaves_gaps(node: Node) -> bool:
    """Whether, as a cotangent, it has zeros for what a `where`, an index or a slice passed over."""
    return node.op in (ops.select, SCATTER_ADD, CONCATENATE) or (
        node.op is DATA and node.attrs["payload"].masks
    )


def _relax_zero_wins(outputs: list[Node]) -> list[Node]:
    """Make `scale` a plain product where neither side can be infinite or come from an untaken branch."""
    new: dict[Node, Node] = {}
    tame: set[Node] = set()
    for node in topological_order(outputs):
        args = tuple([new[arg] for arg in node.args])
        all_tame = all(arg in tame for arg in node.args)
        if all_tame and node.op is ops.scale:
            new[node] = ops.multiply(*args)
        elif all_tame and node.op is CONTRACT:
            new[node] = CONTRACT.build(*args, node.attrs["subscripts"])
        else:
            new[node] = node.rebuilt(args)
        if _is_tame(node, all_tame):
            tame.add(node)
    return [new[output] for output in outputs]


def _is_tame(node: Node, arguments_are: bool) -> bool:
    if node.op is DATA:
        return node.attrs["payload"].finite and not node.attrs["payload"].masks
    if node.op is LITERAL:
        # Zeros pad the cotangent of a slice, and what lies outside a slice is as good as an untaken branch.
        return is_ordinary_literal(node)
    if node.op is TAKE:
        return arguments_are and node.attrs["in_range"]
    if isinstance(node.op, ops.Elementwise) and node.op.bounded:
        return True
    return node.op is PLACEHOLDER or (arguments_are and (node.op in _POLYNOMIAL or node.op is ops.scale))
