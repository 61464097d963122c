"""Which element of a discrete unknown each element of a graph depends on.

Each element of the unknown gets a number. A rule gives, for each element of an op's result, the largest
number among the elements that it may read. Run once on the numbers and once on their negatives, the rules
give the largest and the smallest: where the two agree, there is just one. A rule may overstate what is read,
never understate it, and an op without one reads everything.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.graph import Node, Op, control, gather, linalg, reductions, structure
from pyxmc.graph.contraction import CONTRACT

NONE, MANY = -1, -2
_NOTHING = -np.inf

type Rule = Callable[[Node, list[np.ndarray]], np.ndarray]


def owners(outputs: Sequence[Node], sources: Sequence[Node]) -> list[np.ndarray]:
    """For each element of each output, the flat position in the sources that it reads, NONE or MANY."""
    numbers = {source: np.arange(source.size, dtype=float).reshape(source.shape) for source in sources}
    largest = _propagate(outputs, numbers)
    smallest = _propagate(outputs, {source: -values for source, values in numbers.items()})
    return [
        np.where(high == _NOTHING, NONE, np.where(high == -low, high, MANY)).astype(np.int64)
        for high, low in zip(largest, smallest, strict=True)
    ]


def _propagate(outputs: Sequence[Node], sources: Mapping[Node, np.ndarray]) -> list[np.ndarray]:
    marks = dict(sources)

    def mark_of(node: Node) -> np.ndarray:
        return marks[node] if node in marks else np.broadcast_to(_NOTHING, node.shape)

    for node in graph.topological_order(outputs, sources):
        if not any(arg in marks for arg in node.args):
            continue
        if node.op is control.RESULT and (call := node.args[0]).op is control.CUSTOM:
            body = call.attrs["body"]
            inputs = dict(zip(body.inputs, map(mark_of, call.args), strict=True))
            (marks[node],) = _propagate([body.outputs[node.attrs["position"]]], inputs)
        else:
            rule = (
                _elementwise if isinstance(node.op, graph.Elementwise) else _RULES.get(node.op, _everything)
            )
            marks[node] = np.broadcast_to(rule(node, [mark_of(arg) for arg in node.args]), node.shape)
    return [mark_of(node) for node in outputs]


def _largest(mark: Any, axes: int | tuple[int, ...] | None, keepdims: bool = False) -> np.ndarray:
    return np.asarray(mark.max(axis=axes, keepdims=keepdims, initial=_NOTHING))


def _everything(node: Node, marks: list[np.ndarray]) -> np.ndarray:
    return np.asarray(max(float(_largest(mark, None)) for mark in marks))


def _elementwise(node: Node, marks: list[np.ndarray]) -> np.ndarray:
    return np.asarray(np.maximum.reduce(np.broadcast_arrays(*marks)))


def _moved(node: Node, marks: list[np.ndarray]) -> np.ndarray:
    return np.asarray(node.op.evaluate(*marks, **node.attrs))


def _known_rows(node: Node, length: int) -> np.ndarray | None:
    """The indices of a gather or scatter, if they are data and all in range."""
    if not node.args[1].constant:
        return None
    index = graph.evaluate([node.args[1]])[0]
    return index.astype(np.intp) if ((index >= 0) & (index < length)).all() else None


def _take(node: Node, marks: list[np.ndarray]) -> np.ndarray:
    x, index = marks
    if (rows := _known_rows(node, len(x))) is not None:
        return x.take(rows, axis=0)
    return np.asarray(np.maximum(index.reshape(index.shape + (1,) * (x.ndim - 1)), _largest(x, 0)))


def _scatter_add(node: Node, marks: list[np.ndarray]) -> np.ndarray:
    if (rows := _known_rows(node, node.shape[0])) is None:
        return _everything(node, marks)
    result = np.full(node.shape, _NOTHING)
    np.maximum.at(result, rows, marks[0])
    return result


def _contract(node: Node, marks: list[np.ndarray]) -> np.ndarray:
    *operands, out = node.attrs["subscripts"]
    aligned = []
    for mark, labels in zip(marks, operands, strict=True):
        reduced = _largest(mark, tuple(axis for axis, label in enumerate(labels) if label not in out))
        kept = [label for label in labels if label in out]
        ordered = reduced.transpose([kept.index(label) for label in out if label in kept])
        aligned.append(ordered[tuple(slice(None) if label in kept else None for label in out)])
    return _elementwise(node, aligned)


_RULES: dict[Op, Rule] = {
    **dict.fromkeys((*structure.VIEWS, structure.CONCATENATE), _moved),
    reductions.SUM: lambda node, marks: _largest(marks[0], node.attrs["axes"]),
    reductions.MAX: lambda node, marks: _largest(marks[0], node.attrs["axes"]),
    reductions.CUMSUM: lambda node, marks: np.maximum.accumulate(marks[0], node.attrs["axis"]),
    gather.TAKE: _take,
    gather.SCATTER_ADD: _scatter_add,
    CONTRACT: _contract,
    linalg.CHOLESKY: lambda node, marks: _largest(marks[0], (-2, -1), True),
    linalg.SOLVE_LOWER: lambda node, marks: np.maximum(
        _largest(marks[0], (-2, -1), True), _largest(marks[1], -2, True)
    ),
}
