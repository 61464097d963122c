"""Running a user's function on placeholders, which is how every transformation begins."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pyxmc import graph
from pyxmc.backends.vulkan.array import DeviceArray
from pyxmc.graph import Node
from pyxmc.math.containers import Structure, flatten, flatten_to_nodes, from_nodes
from pyxmc.math.tensor import Tensor, Value, to_node


@dataclass(frozen=True)
class Trace:
    """A function's outputs in terms of new placeholders, one for each leaf of its arguments.

    As the placeholders are new, a value that the function closes over is never mistaken for an argument,
    even when it is the very value that was passed.
    """

    leaves: list[Value]
    input_structure: Structure
    inputs: list[Node]
    output_structure: Structure
    outputs: list[Node]

    def at_arguments(self, nodes: Sequence[Node]) -> list[Node]:
        """Nodes made from the placeholders, as made from the arguments."""
        return graph.substitute(nodes, dict(zip(self.inputs, map(to_node, self.leaves), strict=True)))

    def values(self, nodes: Sequence[Node]) -> list[Value]:
        """The same for the caller: Tensors, or NumPy values if nothing is symbolic."""
        return from_nodes(self.at_arguments(nodes), self.leaves)


def trace(function: Callable[..., Any], arguments: Sequence[Any]) -> Trace:
    leaves, input_structure = flatten(tuple(arguments))
    name = f"an argument of {name_of(function)}"
    inputs = [graph.placeholder(*type_of(leaf), name) for leaf in leaves]
    outputs, output_structure = flatten_to_nodes(function(*input_structure.fill(map(Tensor, inputs))))
    return Trace(leaves, input_structure, inputs, output_structure, outputs)


def type_of(leaf: Value) -> tuple[graph.Shape, graph.DType]:
    array = leaf if isinstance(leaf, Tensor | DeviceArray) else graph.as_array(leaf)
    return array.shape, graph.BOOL if array.dtype == bool else graph.FLOAT


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", "the function")
