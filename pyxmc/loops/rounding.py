"""Giving a node the same bits wherever it is computed.

A node that is not stored may be computed in several loops, and a compiler fuses a product with a sum where it
finds that handy. `x - x[0]` could then start with a negative number, and `x >= x[0]` with False. So the graph
decides: a product with one reader is always fused with it, and any other is rounded first.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from pyxmc.graph import Elementwise, Node, ops, structure
from pyxmc.loops.builder import Builder
from pyxmc.loops.ir import F64, Value
from pyxmc.loops.scalars import apply_elementwise

ROUNDS_NOTHING = {*structure.VIEWS, ops.negative, ops.stop_gradient}
_PASSES_ON = {*ROUNDS_NOTHING, structure.CONCATENATE, ops.select}


def shared_nodes(order: Sequence[Node], read_twice: Collection[Node]) -> set[Node]:
    """Those nodes, the operands of composites, which may read them twice, and whatever any of these pass on."""
    found = set(read_twice)
    for node in reversed(order):
        is_composite = isinstance(node.op, Elementwise) and node.op.decompose is not None
        if is_composite or (node in found and node.op in _PASSES_ON):
            found.update(node.args)
    return found


def apply_repeatably(b: Builder, op: Elementwise, args: Sequence[Value], shared: bool = False) -> Value:
    """As `apply_elementwise`. A result that is `shared` will not be fused with any of its readers."""
    if op in (ops.add, ops.subtract) and not b.shaders:  # the writer of GLSL fuses every such product itself
        return _fused_sum(b, op, *args)
    if shared and op in (ops.multiply, ops.square):
        return _rounded_product(b, args[0], args[-1])
    value = apply_elementwise(b, op, args)
    return _rounded_product(b, *value.args) if shared and value.op == "multiply" else value


def _fused_sum(b: Builder, op: Elementwise, x: Value, y: Value) -> Value:
    def signed(value: Value) -> Value:
        # Hoisted out of a loop, the sign would take a register. Here it folds into the instruction.
        return value if op is ops.add else b.pure("negative", (value,), F64, floor=b.depth)

    if x.op == "multiply":
        return b.apply("multiply_add", *x.args, signed(y))
    if y.op == "multiply":
        return b.apply("multiply_add", signed(y.args[0]), y.args[1], x)
    return b.apply(op.name, x, y)


def _rounded_product(b: Builder, x: Value, y: Value) -> Value:
    if not b.shaders:
        return b.apply("rounded_product", x, y)
    if (
        x.number == 0 or y.number == 0
    ):  # exact anyway, and the writer of GLSL must hide this zero from drivers
        return b.apply("multiply", x, y)
    return b.apply("multiply_add", x, y, -0.0)  # the one addend that changes no number, not even a zero
