"""Computing one element of a node that is not stored: one rule for each op."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from pyxmc.errors import BackendError
from pyxmc.graph import Elementwise, Node, Op, Shape, gather, ops, structure
from pyxmc.graph.leaves import DATA, LITERAL
from pyxmc.graph.reductions import MAX, SUM
from pyxmc.loops import indices, ir
from pyxmc.loops.builder import Builder
from pyxmc.loops.indices import Index, Position
from pyxmc.loops.ir import F64, INT, Value
from pyxmc.loops.rounding import apply_repeatably
from pyxmc.loops.scalars import type_of
from pyxmc.loops.schedule import Schedule
from pyxmc.loops.storage import DataPool, Source

_UNROLLED_INSTRUCTIONS = 512  # the most that an inner reduction unrolls to
_MOST_UNROLLED_TERMS = 64


@dataclass(frozen=True)
class Combiner:
    name: str
    op: Elementwise
    identity: float


COMBINERS = {SUM: Combiner("sum", ops.add, 0.0), MAX: Combiner("max", ops.maximum, -math.inf)}


class Elements:
    """The elements of the nodes of one graph, each computed once for a position in an open block."""

    def __init__(self, b: Builder, pool: DataPool, sources: dict[Node, Source], schedule: Schedule) -> None:
        self.b = b
        self.pool = pool
        self.sources = sources  # of the nodes that are given or stored
        self.schedule = schedule
        self._known: dict[tuple[Node, Position], Value] = {}

    def at(self, node: Node, position: Position) -> Value:
        if node in self.sources:
            return self.sources[node](position)
        known = self._known.get((node, position))
        if known is None or not known.frame.open:
            rule = _elementwise if isinstance(node.op, Elementwise) else _RULES.get(node.op)
            if rule is None:
                raise BackendError(f"The op {node.op.name!r} has no lowering.")
            known = self._known[node, position] = rule(self, node, position)
        return known

    def row(self, user: Node, position: Position, length: int) -> tuple[Index, Value | None]:
        """The row that a gather or scatter means, always in range, and whether its index was, if in doubt."""
        b, index = self.b, user.args[1]
        if user.attrs["in_range"]:
            return Index.over(self.pool.element(b, index, position, ir.INDICES), length), None
        value = self.at(index, position)
        inside = b.apply("logical_and", b.apply("less_equal", 0.0, value), b.apply("less", value, length))
        valid = b.apply("logical_and", inside, b.apply("equal", b.apply("floor", value), value))
        return Index.over(b.convert(b.select(valid, value, 0.0), INT), length), valid

    def _combined(
        self, combiner: Combiner, shape: Shape, cost: int, term: Callable[[Position], Value]
    ) -> Value:
        """A reduction over `shape` by one lane: unrolled while that stays small, and otherwise a loop."""
        b, count = self.b, math.prod(shape)
        if count <= 2 or (count <= _MOST_UNROLLED_TERMS and count * (cost + 1) <= _UNROLLED_INSTRUCTIONS):
            terms = map(term, indices.unrolled(shape))  # each just before its use, so that few are live
            chains = list(islice(terms, 4 if count > 16 else 1))  # several, so that latency does not bind
            for k, value in enumerate(terms):
                chains[k % len(chains)] = apply_repeatably(b, combiner.op, [chains[k % len(chains)], value])
            while len(chains) > 1:
                chains = [*chains[2:], apply_repeatably(b, combiner.op, chains[:2])]
            return chains[0]
        total = b.variable(b.constant(combiner.identity, F64))
        with indices.nested_loops(b, shape) as position:
            value = term(position)
            b.assign(total, apply_repeatably(b, combiner.op, [b.get(total), value]))
        return b.get(total)

    def reduced(self, node: Node, position: Position, fixed: dict[int, Index]) -> Value:
        """One result of a sum or maximum, over the reduced axes that are not `fixed` at an index."""
        (x,), axes = node.args, node.attrs["axes"]
        kept = dict(zip((axis for axis in range(x.ndim) if axis not in axes), position, strict=True))
        free = [axis for axis in axes if axis not in fixed]

        def term(inner: Position) -> Value:
            by_axis = kept | fixed | dict(zip(free, inner, strict=True))
            return self.at(x, tuple(by_axis[axis] for axis in range(x.ndim)))

        cost = 0 if x in self.sources else self.schedule.costs.get(x, 0)
        return self._combined(COMBINERS[node.op], tuple(x.shape[axis] for axis in free), cost, term)


def _elementwise(e: Elements, node: Node, position: Position) -> Value:
    assert isinstance(node.op, Elementwise)
    args = [e.at(arg, indices.broadcast_from(position, arg.shape)) for arg in node.args]
    return apply_repeatably(e.b, node.op, args, node in e.schedule.shared)


def _transpose(e: Elements, node: Node, position: Position) -> Value:
    axes = node.attrs["axes"]
    return e.at(node.args[0], tuple(position[axes.index(axis)] for axis in range(node.ndim)))


def _slice(e: Elements, node: Node, position: Position) -> Value:
    axis = node.attrs["axis"]
    index = position[axis] * node.attrs["step"] + node.attrs["start"]
    return e.at(node.args[0], (*position[:axis], index, *position[axis + 1 :]))


def _take(e: Elements, node: Node, position: Position) -> Value:
    x, index = node.args
    row, valid = e.row(node, position[: index.ndim], x.shape[0])
    value = e.at(x, (row, *position[index.ndim :]))
    return value if valid is None else e.b.select(valid, value, math.nan)


def _segment_sum(e: Elements, node: Node, position: Position) -> Value:
    b, (updates, order, starts) = e.b, node.args
    start, stop = (e.pool.element(b, starts, (position[0] + k,), ir.INDICES) for k in (0, 1))
    total = b.variable(b.constant(0.0, F64))
    with b.loop(start, stop) as counter:
        row = e.pool.element(b, order, (Index.over(counter, order.size),), ir.INDICES)
        value = e.at(updates, (Index.over(row, order.size), *position[1:]))
        b.assign(total, b.apply("add", b.get(total), value))
    return b.get(total)


_RULES: dict[Op, Callable[[Elements, Node, Position], Value]] = {
    LITERAL: lambda e, node, position: e.b.constant(node.attrs["value"], type_of(node)),
    DATA: lambda e, node, position: e.b.convert(e.pool.element(e.b, node, position), type_of(node)),
    gather.ARANGE: lambda e, node, position: e.b.convert(position[0].emit(e.b), F64),
    structure.BROADCAST: lambda e, node, position: e.at(
        node.args[0], indices.broadcast_from(position, node.args[0].shape)
    ),
    structure.RESHAPE: lambda e, node, position: e.at(
        node.args[0], indices.reshaped(e.b, position, node.shape, node.args[0].shape)
    ),
    structure.TRANSPOSE: _transpose,
    structure.SLICE: _slice,
    gather.TAKE: _take,
    gather.SEGMENT_SUM: _segment_sum,
    SUM: lambda e, node, position: e.reduced(node, position, {}),
    MAX: lambda e, node, position: e.reduced(node, position, {}),
}
