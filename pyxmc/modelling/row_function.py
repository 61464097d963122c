"""Running a small graph at many points in NumPy, with the points along a last axis.

Most ops then need no batching rule, since their axes keep their numbers and broadcasting does the rest. It also
gives NumPy long inner loops, which the few elements of a small model would not.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from pyxmc import graph
from pyxmc.graph import Node
from pyxmc.graph.reductions import CUMSUM, MAX, SUM
from pyxmc.graph.structure import BROADCAST, CONCATENATE, RESHAPE, SLICE
from pyxmc.modelling.evaluation import evaluate_at

_CHUNK_ELEMENTS = 1 << 16  # in the largest intermediate array
_CHUNK_ROWS = 256


class RowFunction:
    """Outputs at many rows of some vectors, given others that all rows share.

    Chunks have one size, of `rows` if that is given, so a row's result does not depend on how many others come with it.
    """

    def __init__(
        self,
        varying: Sequence[Node],
        shared: Sequence[Node],
        outputs: Sequence[Node],
        rows: int | None = None,
    ) -> None:
        order = graph.topological_order(outputs)
        moving = graph.dependents(order, varying)
        self._varying, self._shared, self._outputs = varying, shared, outputs
        self._size = rows or max(
            1, min(_CHUNK_ROWS, _CHUNK_ELEMENTS // max(1, *(node.size for node in moving)))
        )
        self._steps = [
            (node, *_rule(node, moving, self._size))
            for node in order
            if node in moving and node.args and node.dtype is not graph.TUPLE
        ]
        read = [*outputs, *(arg for _, _, args in self._steps for arg in args)]
        last_reader = {arg: node for node, _, args in self._steps for arg in args}
        self._finished: dict[Node, list[Node]] = {node: [] for node, _, _ in self._steps}
        for arg, node in last_reader.items():
            if arg in moving and arg not in outputs:
                self._finished[node].append(arg)
        self._fixed = [node for node in dict.fromkeys(read) if node not in moving]

    def __call__(self, varying: Sequence[np.ndarray], shared: Sequence[np.ndarray]) -> list[np.ndarray]:
        leading, tables = varying[0].shape[:-1], [rows.reshape(-1, rows.shape[-1]) for rows in varying]
        count = len(tables[0])
        fixed = evaluate_at(self._fixed, dict(zip(self._shared, shared, strict=True)))
        values = {node: value[..., None] for node, value in zip(self._fixed, fixed, strict=True)}
        results = [np.empty((count, node.size)) for node in self._outputs]
        with np.errstate(all="ignore"):
            for first in range(0, count, self._size):
                size = min(self._size, count - first)
                for node, table in zip(self._varying, tables, strict=True):
                    # NumPy's inner loops follow the memory, so the longer axis is the contiguous one.
                    order: Literal["C", "F"] = "F" if node.size > self._size else "C"
                    chunk = values[node] = np.empty((node.size, self._size), order=order)
                    chunk[:, :size] = table[first : first + size].T
                    chunk[:, size:] = chunk[:, :1]
                for node, evaluate, args in self._steps:
                    values[node] = evaluate(*[values[arg] for arg in args])
                    for arg in self._finished[node]:
                        del values[arg]
                for result, node in zip(results, self._outputs, strict=True):
                    result[first : first + size] = values[node].reshape(node.size, -1)[:, :size].T
        return [
            result.reshape(leading + node.shape) for result, node in zip(results, self._outputs, strict=True)
        ]


def _rule(node: Node, moving: Container[Node], size: int) -> tuple[Callable[..., Any], Sequence[Node]]:
    """A function for the node, and what it reads. The last axis has length 1 in a value that is fixed."""
    if isinstance(node.op, graph.Elementwise):
        return node.op.evaluate, node.args
    if node.op in (SLICE, SUM, MAX, CUMSUM):
        return partial(node.op.evaluate, **node.attrs), node.args
    if node.op in (RESHAPE, BROADCAST):
        return partial(node.op.evaluate, shape=(*node.shape, size)), node.args
    if node.op is CONCATENATE:
        return partial(_concatenate, size, node.attrs["axis"]), node.args
    return _batched(node, moving, size)


def _concatenate(size: int, axis: int, *parts: np.ndarray) -> np.ndarray:
    shape = [*parts[0].shape[:-1], size]
    shape[axis] = sum(part.shape[axis] for part in parts)
    joined = np.empty(shape, np.result_type(*parts), "F" if shape[axis] > size else "C")
    whole = [
        part if part.shape[-1] == size else np.broadcast_to(part, (*part.shape[:-1], size)) for part in parts
    ]
    return np.concatenate(whole, axis, out=joined)


def _batched(node: Node, moving: Container[Node], size: int) -> tuple[Callable[..., Any], Sequence[Node]]:
    """Any other op, by its batching rule. One with several results is run as part of each."""
    args = list(dict.fromkeys(node.args[0].args if node.args[0].dtype is graph.TUPLE else node.args))
    stacked = {arg: graph.placeholder((size, *arg.shape), arg.dtype) for arg in args if arg in moving}
    outputs = graph.batch([node], stacked, size)

    def evaluate(*values: np.ndarray) -> np.ndarray:
        known = {
            stacked.get(arg, arg): np.moveaxis(value, -1, 0) if arg in stacked else value[..., 0]
            for arg, value in zip(args, values, strict=True)
        }
        return np.moveaxis(evaluate_at(outputs, known)[0], 0, -1)

    return evaluate, args
