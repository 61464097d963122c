"""Proving that each row of a value depends on that row of the data alone, and on what all rows share."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from pyxmc.graph.contraction import CONTRACT
from pyxmc.graph.elementwise import Elementwise
from pyxmc.graph.gather import TAKE
from pyxmc.graph.linalg import SOLVE_LOWER
from pyxmc.graph.node import Node, Op
from pyxmc.graph.reductions import CUMSUM, MAX, SUM
from pyxmc.graph.structure import BROADCAST, CONCATENATE, RESHAPE, SLICE, TRANSPOSE, with_length

type Along = tuple[Node, int]  # a node, and its axis of rows
type Axes = list[int | None]  # that axis in each argument of a node; None where all rows read the same


@dataclass(frozen=True, eq=False)
class Rows:
    """The way from the data to some values that have an axis of rows."""

    outputs: Sequence[Along]
    steps: dict[Along, Axes]  # each after those that it reads
    columns: list[Along]  # the data that vary by row

    @property
    def length(self) -> int:
        node, axis = self.outputs[0]
        return node.shape[axis]

    def shared(self) -> list[Node]:
        return [
            arg
            for (node, _), axes in self.steps.items()
            for arg, axis in zip(node.args, axes, strict=True)
            if axis is None
        ]

    def with_columns(self, columns: Mapping[Along, Node], count: int) -> list[Node]:
        """The outputs for other data, of `count` rows."""
        new = dict(columns)
        for (node, axis), axes in self.steps.items():
            args = [arg if own is None else new[arg, own] for arg, own in zip(node.args, axes, strict=True)]
            new[node, axis] = with_rows(node, axis, args, count)
        return [new[output] for output in self.outputs]


def with_rows(node: Node, axis: int, args: Sequence[Node], count: int) -> Node:
    """The same operation on arguments of `count` rows."""
    shaped = node.op in (BROADCAST, RESHAPE)
    return node.op.build(*args, **({"shape": with_length(node.shape, axis, count)} if shaped else node.attrs))


def find_rows(outputs: Sequence[Node], along_axes: Sequence[int] | None = None) -> Rows | None:
    """None if an op mixes rows, or if a row has an unknown of its own. By default the rows are the first axis."""
    rows = Rows(list(zip(outputs, along_axes or [0] * len(outputs), strict=True)), {}, [])
    seen: set[Along] = set()
    stack: list[tuple[Along, Axes | None]] = [(output, None) for output in rows.outputs]
    while stack:
        along, axes = stack.pop()
        node = along[0]
        if axes is not None:
            rows.steps[along] = axes
        elif along not in seen:
            seen.add(along)
            if node.constant and node.op is not BROADCAST:
                rows.columns.append(along)
                continue
            if (axes := axes_of_arguments(*along)) is None:
                return None
            stack.append((along, axes))
            stack += [((arg, own), None) for arg, own in zip(node.args, axes, strict=True) if own is not None]
    return rows


def axes_of_arguments(node: Node, axis: int) -> Axes | None:
    """Where the rows lie in each argument, or None if the op is not known to keep them apart."""
    rule = _broadcast if isinstance(node.op, Elementwise) else _RULES.get(node.op)
    return None if rule is None else rule(node, axis)


def _broadcast(node: Node, axis: int) -> Axes:
    aligned = [(arg, axis - node.ndim + arg.ndim) for arg in node.args]
    return [own if own >= 0 and arg.shape[own] == node.shape[axis] else None for arg, own in aligned]


def _reshape(node: Node, axis: int) -> Axes | None:
    source, before = node.args[0].shape, math.prod(node.shape[:axis])
    for own, length in enumerate(source):
        if length == node.shape[axis] and math.prod(source[:own]) == before:
            return [own]
    return None


def _along_another_axis(node: Node, axis: int) -> Axes | None:
    return None if node.attrs["axis"] == axis else [axis for _ in node.args]


def _reduction(node: Node, axis: int) -> Axes:
    return [[own for own in range(node.args[0].ndim) if own not in node.attrs["axes"]][axis]]


def _take(node: Node, axis: int) -> Axes:
    rank = node.args[1].ndim
    return [None, axis] if axis < rank else [axis - rank + 1, None]


def _contract(node: Node, axis: int) -> Axes:
    *operands, out = node.attrs["subscripts"]
    return [labels.index(out[axis]) if out[axis] in labels else None for labels in operands]


_RULES: dict[Op, Callable[[Node, int], Axes | None]] = {
    BROADCAST: _broadcast,
    RESHAPE: _reshape,
    TRANSPOSE: lambda node, axis: [node.attrs["axes"][axis]],
    SLICE: _along_another_axis,
    CONCATENATE: _along_another_axis,
    CUMSUM: _along_another_axis,
    SUM: _reduction,
    MAX: _reduction,
    TAKE: _take,
    CONTRACT: _contract,
    SOLVE_LOWER: lambda node, axis: [None, axis] if axis == node.ndim - 1 else None,
}
