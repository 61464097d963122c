"""Reverse mode: transposing the linear graph that forward mode leaves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from pyxmc.autodiff.forward import Tangent, add_tangents, push_forward
from pyxmc.autodiff.slices import SlicePiece, assemble
from pyxmc.errors import ModelError
from pyxmc.graph import (
    TUPLE,
    Node,
    Op,
    broadcast,
    dependents,
    literal,
    placeholder_like,
    sum_to_shape,
    topological_order,
    zeros_like,
)
from pyxmc.graph.control import RESULT

# (the node, its cotangent, which arguments are linear) -> a cotangent for each argument. An op with several
# results is given a list of cotangents. A rule may leave broadcast axes in place: they are summed after it.
type TransposeRule = Callable[[Node, Any, Sequence[bool]], Sequence[Tangent | SlicePiece]]

TRANSPOSE_RULES: dict[Op, TransposeRule] = {}


def not_linear(node: Node) -> ModelError:
    return ModelError(
        f"Reverse mode met {node.op.name!r} applied to a tangent. "
        "A JVP rule must be linear in its tangents, and written with px.math."
    )


def pull_back(
    outputs: Sequence[Tangent], cotangents: Sequence[Tangent], inputs: Sequence[Node]
) -> list[Tangent]:
    """Apply the transpose of a graph that is linear in `inputs`."""
    seeds = [(y, ct) for y, ct in zip(outputs, cotangents, strict=True) if y is not None and ct is not None]
    order = topological_order(y for y, _ in seeds)
    linear = dependents(order, inputs)
    pending: dict[Node, list[Any]] = defaultdict(list)
    for output, cotangent in seeds:
        pending[output].append(broadcast(cotangent, output.shape))
    for node in reversed(order):
        if node not in linear or not node.args or node not in pending:
            continue
        contributions = pending.pop(node)
        if node.op is RESULT:
            pending[node.args[0]].append((node.attrs["position"], _total(node, contributions)))
            continue
        if node.op not in TRANSPOSE_RULES:
            raise not_linear(node)
        if node.dtype is TUPLE:
            by_position = dict(contributions)
            total: Any = [by_position.get(position) for position in range(len(node.attrs["types"]))]
        else:
            total = _total(node, contributions)
        flags = [arg in linear for arg in node.args]
        for arg, flag, part in zip(
            node.args, flags, TRANSPOSE_RULES[node.op](node, total, flags), strict=True
        ):
            if flag and part is not None:
                pending[arg].append(part if isinstance(part, SlicePiece) else sum_to_shape(part, arg.shape))
    return [_total(node, pending[node]) for node in inputs]


def _total(node: Node, contributions: list[Node | SlicePiece]) -> Tangent:
    if len(contributions) == 1 and isinstance(only := contributions[0], Node):
        return only
    pieces = [part for part in contributions if isinstance(part, SlicePiece)]
    return add_tangents(
        *(part for part in contributions if isinstance(part, Node)), *assemble(node.shape, pieces)
    )


def value_and_gradient(output: Node, inputs: Sequence[Node]) -> tuple[Node, list[Node]]:
    """A scalar and its gradient with respect to some placeholders."""
    directions = [placeholder_like(node) for node in inputs]
    (value,), changes = push_forward([output], dict(zip(inputs, directions, strict=True)))
    gradients = pull_back(changes, [literal(1.0)], directions)
    return value, [zeros_like(x) if g is None else g for x, g in zip(inputs, gradients, strict=True)]
