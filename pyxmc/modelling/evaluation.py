"""Running parts of a model's graph in NumPy: at one point, or at many draws in bounded memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.graph import Node
from pyxmc.graph.footprint import element_count, last_users, require_room_to_interpret
from pyxmc.graph.reductions import CUMSUM, MAX, SUM

_CHUNK_ELEMENTS = 1 << 20  # in the largest intermediate array
_LARGE = 1 << 18  # elements, from which arrays are worth counting and dropping


class Substitution:
    """Replacements for placeholders, to which more can be added. It rebuilds no node twice."""

    def __init__(self) -> None:
        self._new: dict[Node, Node] = {}

    def bind(self, placeholder: Node, value: Node) -> None:
        self._new[placeholder] = value

    def __call__(self, output: Node) -> Node:
        new = self._new
        for node in graph.topological_order([output], new):
            new[node] = node.rebuilt(tuple([new[arg] for arg in node.args]))
        return new[output]


def evaluate_at(outputs: Sequence[Node], known: Mapping[Node, Any]) -> list[np.ndarray]:
    """Like `graph.evaluate`, but it reads only the values that it needs, and they may be of any nodes."""
    order = graph.topological_order(outputs, known)
    last_user: dict[Node, Node] = {}
    if any(node.size > _LARGE for node in order):
        last_user = last_users(order, outputs)
        require_room_to_interpret(order, last_user)
    values: dict[Node, Any] = {}
    with np.errstate(all="ignore"):
        for node in order:
            operands = [values[arg] if arg in values else known[arg] for arg in node.args]
            values[node] = node.op.evaluate(*operands, **node.attrs)
            for arg in node.args if last_user else ():
                if last_user.get(arg) is node:
                    values.pop(arg, None)
    return [np.asarray(values[node] if node in values else known[node]) for node in outputs]


class AtPoints:
    """Functions of the position, at many points at once."""

    def __init__(self, position: Node, outputs: Sequence[Node]) -> None:
        self.position, self.nodes = position, outputs
        moving = [node for node in graph.topological_order(outputs) if not node.constant]
        self.dim = position.size
        self.shapes = [node.shape for node in outputs]
        self.elements = sum(map(element_count, moving))  # of all the steps, for one point
        self.has_loops = any(node.dtype is graph.TUPLE for node in moving)
        self.reduces = any(node.op in (SUM, MAX, CUMSUM) for node in moving)
        self._interpreters: dict[int, graph.Interpreter] = {}

    def for_count(self, count: int) -> Callable[[np.ndarray], list[np.ndarray]]:
        """A function of so many points, which any thread may call. Its results may be views."""
        if count not in self._interpreters:
            stacked = graph.placeholder((count, self.dim))
            outputs = graph.batch(self.nodes, {self.position: stacked}, count)
            self._interpreters[count] = graph.Interpreter(graph.Function((stacked,), tuple(outputs)))
        return self._interpreters[count]


def in_chunks(
    outputs: Sequence[Node], inputs: Mapping[Node, np.ndarray], count: int
) -> Iterator[tuple[slice, list[np.ndarray]]]:
    """The outputs at `count` draws, some draws at a time. Inputs and results have the draws first."""
    order = graph.topological_order(outputs)
    used = [node for node in order if node in inputs]
    largest = max((node.size for node in order if not node.constant), default=1)
    step = max(1, _CHUNK_ELEMENTS // max(largest, 1))
    interpreters: dict[int, graph.Interpreter] = {}
    for first in range(0, count, step):
        size = min(step, count - first)
        if size not in interpreters:
            stacked = {node: graph.placeholder((size, *node.shape)) for node in used}
            function = graph.Function(tuple(stacked.values()), tuple(graph.batch(outputs, stacked, size)))
            interpreters[size] = graph.Interpreter(function)
        rows = slice(first, first + size)
        yield rows, interpreters[size](*(graph.as_array(inputs[node][rows]) for node in used))


def at_draws(outputs: Sequence[Node], inputs: Mapping[Node, np.ndarray], count: int) -> list[np.ndarray]:
    """`in_chunks`, gathered into new arrays."""
    results = [
        np.empty((count, *node.shape), bool if node.dtype is graph.BOOL else float) for node in outputs
    ]
    for rows, values in in_chunks(outputs, inputs, count):
        for result, value in zip(results, values, strict=True):
            result[rows] = value
    return results
