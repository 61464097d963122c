"""Running parts of a model's graph in NumPy: at one point, or at many draws in bounded memory."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.graph import Node

_CHUNK_ELEMENTS = 1 << 20  # in the largest intermediate array
_CHUNK_ROWS = 256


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
    values: dict[Node, Any] = {}
    with np.errstate(all="ignore"):
        for node in graph.topological_order(outputs, known):
            operands = [values[arg] if arg in values else known[arg] for arg in node.args]
            values[node] = node.op.evaluate(*operands, **node.attrs)
    return [np.asarray(values[node] if node in values else known[node]) for node in outputs]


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


class RowFunction:
    """Outputs at many rows of some vectors, given others that all rows share. It is batched only once."""

    def __init__(self, varying: Sequence[Node], shared: Sequence[Node], outputs: Sequence[Node]) -> None:
        largest = max(
            (node.size for node in graph.topological_order(outputs) if not node.constant), default=1
        )
        self._step = max(1, min(_CHUNK_ROWS, _CHUNK_ELEMENTS // max(largest, 1)))
        self._shapes = [node.shape for node in outputs]
        stacked = {node: graph.placeholder((self._step, node.size)) for node in varying}
        batched = tuple(graph.batch(outputs, stacked, self._step))
        self._interpreter = graph.Interpreter(graph.Function((*stacked.values(), *shared), batched))

    def __call__(self, varying: Sequence[np.ndarray], shared: Sequence[np.ndarray]) -> list[np.ndarray]:
        leading, tables = varying[0].shape[:-1], [rows.reshape(-1, rows.shape[-1]) for rows in varying]
        count = len(tables[0])
        results = [np.empty((count, *shape)) for shape in self._shapes]
        for first in range(0, count, self._step):
            rows = np.minimum(np.arange(first, first + self._step), count - 1)  # the last row fills a chunk
            values = self._interpreter(*(table[rows] for table in tables), *shared)
            for result, value in zip(results, values, strict=True):
                result[first : first + self._step] = value[: count - first]
        return [result.reshape(leading + result.shape[1:]) for result in results]
