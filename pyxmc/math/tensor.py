"""The symbolic value that users compute with, and the bridge between it and the graph's nodes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from pyxmc import graph
from pyxmc.graph import Node, Shape

# A symbolic value, or plain numbers: a Python or NumPy scalar, an array, a list, a Series.
type Value = Any


class Tensor:
    """A symbolic array of a fixed shape: a model's variable, a traced argument, or a function of them."""

    __slots__ = ("__weakref__", "node")

    def __init__(self, node: Node) -> None:
        self.node = node

    @property
    def shape(self) -> Shape:
        return self.node.shape


def is_symbolic(value: Value) -> bool:
    """Whether the value is a Tensor, or a list or tuple with one inside."""
    return isinstance(value, Tensor) or (isinstance(value, list | tuple) and any(map(is_symbolic, value)))


def to_node(value: Value) -> Node:
    if isinstance(value, Tensor):
        return value.node
    if is_symbolic(value):
        return graph.stack([graph.cast(to_node(item), graph.FLOAT) for item in value])
    return graph.as_node(value)


def as_tensor(value: Value) -> Tensor:
    return value if isinstance(value, Tensor) else Tensor(to_node(value))


def from_node(node: Node, operands: Sequence[Value]) -> Value:
    """A Tensor if any operand was symbolic, and otherwise the node's NumPy value."""
    if any(map(is_symbolic, operands)) or not node.constant:
        return Tensor(node)
    return graph.evaluate([node])[0].copy()[()]


def apply(function: Callable[..., Node], *operands: Value) -> Value:
    """Call a function of nodes on users' values."""
    return from_node(function(*map(to_node, operands)), operands)
