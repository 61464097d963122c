"""Writing a value with many rows as data times a few coefficients, which may be any functions of unknowns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from pyxmc import graph
from pyxmc.graph import Node, Op, ops
from pyxmc.graph.contraction import CONTRACT
from pyxmc.graph.gather import TAKE
from pyxmc.graph.reductions import CUMSUM, SUM
from pyxmc.graph.rows import Rows, axes_of_arguments, find_rows
from pyxmc.graph.structure import CONCATENATE, VIEWS, unbroadcast, with_length
from pyxmc.modelling.evaluation import evaluate_at

_MOST_STEPS = 400  # bounds the depth of the recursion, and the multiplying out of nested products
_BLOCK_ELEMENTS = 1 << 17

# The sets of arguments in which an op is linear while its others are constant. The rest are in `_ADDITIVE`.
_LINEAR_IN: dict[Op, list[tuple[int, ...]]] = {
    ops.multiply: [(0,), (1,)],
    CONTRACT: [(0,), (1,)],
    ops.divide: [(0,)],
    ops.select: [(1, 2)],
    TAKE: [(0,)],
}
_ADDITIVE = {ops.add, ops.subtract, ops.negative, SUM, CUMSUM, CONCATENATE, *VIEWS}
_SCALED: dict[Op, tuple[int, ...]] = {ops.multiply: (0, 1), ops.divide: (0,)}  # by their other argument


@dataclass(frozen=True, eq=False)
class LinearForm:
    """A value that equals a design matrix times the elements of its coefficients, laid end to end."""

    slots: dict[Node, Node]  # for each coefficient, the placeholder that stands for it in `rows`
    rows: Rows

    @property
    def width(self) -> int:
        return sum(coefficient.size for coefficient in self.slots)

    @property
    def block_length(self) -> int:
        """How many rows of the design to make at a time."""
        length = self.rows.length
        widest = max(node.size // length for node, _ in self.rows.steps)
        return min(length, max(1, _BLOCK_ELEMENTS // (widest * self.width)))

    def split(self, matrix: np.ndarray) -> list[np.ndarray]:
        """The columns that belong to each coefficient."""
        return np.split(matrix, np.cumsum([coefficient.size for coefficient in self.slots])[:-1], axis=-1)

    def blocks(self, basis: np.ndarray, first_row: int = 0) -> Iterator[tuple[slice, np.ndarray]]:
        """The value for each row of `basis` as coefficients, a block at a time from that with `first_row`.

        The identity gives the design, transposed.
        """
        length, size = self.rows.length, self.block_length
        values = evaluate_at([node for node, _ in self.rows.columns], {})
        columns = {
            (node, axis): graph.placeholder(with_length(node.shape, axis, size), node.dtype)
            for node, axis in self.rows.columns
        }
        stacked = {slot: graph.placeholder((len(basis), *slot.shape)) for slot in self.slots.values()}
        design = graph.batch(self.rows.with_columns(columns, size), stacked, len(basis))
        parts = zip(stacked.values(), self.split(basis), strict=True)
        known = {node: part.reshape(node.shape) for node, part in parts}
        for start in sorted(range(0, length, size), key=lambda start: not start <= first_row < start + size):
            stop = min(start + size, length)  # a short block starts early, and its overlap is dropped
            for ((_, axis), column), value in zip(columns.items(), values, strict=True):
                known[column] = value[(slice(None),) * axis + (slice(stop - size, stop),)]
            (block,) = evaluate_at(design, known)
            yield slice(start, stop), block[:, start - stop :].reshape(len(basis), -1)


def linear_form(value: Node) -> LinearForm | None:
    """None unless the value is affine in what its rows share. Its constant part has the coefficient 1."""
    expansion = _Expansion()
    try:
        linear = expansion.of(value, 0, graph.literal(1.0))
    except _NotLinearError:
        return None
    rows = find_rows([linear])
    return None if rows is None else LinearForm(expansion.slots, rows)


class _NotLinearError(Exception):
    pass


@dataclass
class _Expansion:
    slots: dict[Node, Node] = field(default_factory=dict)
    done: dict[tuple[Node, int | None, Node], Node] = field(default_factory=dict)
    steps: int = 0

    def of(self, node: Node, axis: int | None, factor: Node) -> Node:
        """The node times a scalar factor, as a linear function of slots."""
        if node.constant:
            return node * self._slot(factor)
        if axis is None:
            return self._slot(factor * node)
        if (node, axis, factor) not in self.done:
            self.steps += 1
            if self.steps > _MOST_STEPS or (axes := axes_of_arguments(node, axis)) is None:
                raise _NotLinearError
            if (scaled := _without_scalar(node, factor)) is not None:
                position, product = scaled
                linear = graph.broadcast(self.of(node.args[position], axes[position], product), node.shape)
            else:
                args = list(node.args)
                for position in _linear_arguments(node):
                    args[position] = self.of(args[position], axes[position], factor)
                linear = node.rebuilt(tuple(args))
            self.done[node, axis, factor] = linear
        return self.done[node, axis, factor]

    def _slot(self, coefficient: Node) -> Node:
        source = unbroadcast(coefficient)
        if source not in self.slots:
            self.slots[source] = graph.placeholder(source.shape)
        return graph.broadcast(self.slots[source], coefficient.shape)


def _without_scalar(node: Node, factor: Node) -> tuple[int, Node] | None:
    """If the node scales an argument by an unknown scalar: which one, and `factor` scaled likewise."""
    for position in _SCALED.get(node.op, ()):
        scalar = node.args[1 - position]
        if scalar.size == 1 and not scalar.constant:
            return position, node.op.build(factor, graph.reshape(scalar, ()))
    return None


def _linear_arguments(node: Node) -> tuple[int, ...]:
    if node.op in _ADDITIVE:
        return tuple(range(len(node.args)))
    for positions in _LINEAR_IN.get(node.op, ()):
        if all(arg.constant for position, arg in enumerate(node.args) if position not in positions):
            return positions
    raise _NotLinearError
