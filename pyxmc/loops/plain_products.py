"""A quick first try at a function, with plain products in place of `scale`.

The two differ only where the plain product is NaN. If nothing on the way to the outputs inspects a value, that
NaN either reaches an output or is dropped by a `select`. So outputs without a NaN are the right ones.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from pyxmc.graph import Function, Node, control, gather, literal, ops, structure
from pyxmc.graph.reductions import SUM

_LARGEST_FUNCTION = 1500  # nodes: a larger one is not worth compiling twice
_LEAST_SAVING = 64  # products

_CARRIES_NAN = {
    *(ops.add, ops.subtract, ops.multiply, ops.scale, ops.divide, ops.negative, ops.square),
    *(SUM, structure.CONCATENATE, control.RESULT, *structure.VIEWS),
}
# The arguments that these ops inspect.
_INSPECTS = {ops.select: slice(1), gather.TAKE: slice(1, 2), gather.SCATTER_ADD: slice(1, 2)}


def first_try(function: Function) -> Function | None:
    """None if it would save too little."""
    if len(function.order) > _LARGEST_FUNCTION:
        return None
    plain, saving = _relaxed(function, ())
    return plain if saving >= _LEAST_SAVING else None


def _inspected(function: Function, outputs: Collection[Node]) -> set[Node]:
    """The nodes in which a NaN could change an output without showing there, given the outputs that are so."""
    found = set(outputs)
    for node in reversed(function.order):
        if node in found:
            found.update(node.args)
        elif node.op is control.SCAN:
            inside = _inspected(node.attrs["body"], _inspected_carry(node))
            found.update(
                arg for arg, x in zip(node.args, node.attrs["body"].inputs, strict=True) if x in inside
            )
        elif node.op not in _CARRIES_NAN:
            found.update(node.args[_INSPECTS.get(node.op, slice(None))])
    return found


def _inspected_carry(scan: Node) -> Sequence[Node]:
    body, count = scan.attrs["body"], scan.attrs["carries"]
    return () if _inspected(body, ()).isdisjoint(body.inputs[:count]) else body.outputs[:count]


def _relaxed(function: Function, inspected_outputs: Collection[Node]) -> tuple[Function, int]:
    """The function with the products that may be plain, and how many of them one call takes."""
    inspected = _inspected(function, inspected_outputs)
    masked: set[Node] = set()
    new: dict[Node, Node] = {}
    saving = 0
    for node in function.order:
        args = tuple([new[arg] for arg in node.args])
        # Elements that a `where` leaves out are often NaN, and then every first try would be wasted.
        if _masks_elements(node) or (_is_arithmetic(node) and not masked.isdisjoint(node.args)):
            masked.add(node)
        if node in inspected or node in masked:
            new[node] = node.rebuilt(args)
        elif node.op is ops.scale:
            new[node] = ops.multiply(*args)
            saving += node.size
        elif node.op is control.SCAN:
            body, each_step = _relaxed(node.attrs["body"], _inspected_carry(node))
            new[node] = (
                node.op.build(*args, **{**node.attrs, "body": body}) if each_step else node.rebuilt(args)
            )
            saving += each_step * node.attrs["length"]
        else:
            new[node] = node.rebuilt(args)
    return Function(function.inputs, tuple(new[output] for output in function.outputs)), saving


def _is_arithmetic(node: Node) -> bool:
    return node.op in _CARRIES_NAN or node.op in _INSPECTS or node.op is control.SCAN


def _masks_elements(node: Node) -> bool:
    zero = literal(0.0)
    if node.op is not ops.select or node.args[0].op is ops.is_finite:
        return False
    return node.args[0].size > 1 and zero in node.args[1:]
