"""Mapping a graph over a new leading axis: one rule for each op."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pyxmc.graph.scans as scans  # scans and batching are each defined with the other
from pyxmc.errors import ModelError
from pyxmc.graph import control, gather, linalg, reductions, structure
from pyxmc.graph import elementwise as ops
from pyxmc.graph.contraction import CONTRACT, contract
from pyxmc.graph.function import topological_order
from pyxmc.graph.leaves import placeholder
from pyxmc.graph.node import Node, Op
from pyxmc.graph.structure import broadcast, move_axis, reshape


def batch(outputs: Sequence[Node], batched: Mapping[Node, Node], size: int) -> list[Node]:
    """The outputs for `size` values of some nodes at once.

    `batched` maps each of those nodes to an array with a leading axis of that size. Every result has one.
    """
    new: dict[Node, Any] = dict(batched)
    for node in topological_order(outputs, batched):
        if new.keys().isdisjoint(node.args):
            continue
        rule = _elementwise if isinstance(node.op, ops.Elementwise) else _RULES.get(node.op)
        if rule is None:
            raise ModelError(f"The op {node.op.name!r} has no batching rule.")
        new[node] = rule(_Batch(node, new, size))
    return [new[node] if node in new else broadcast(node, (size, *node.shape)) for node in outputs]


class _Batch:
    """One node and the batched forms of its arguments."""

    def __init__(self, node: Node, new: Mapping[Node, Any], size: int) -> None:
        self.node, self.attrs, self.size = node, node.attrs, size
        self.shape = (size, *node.shape)
        self.mapped = [arg in new for arg in node.args]
        self.args = [new.get(arg, arg) for arg in node.args]

    def full(self, position: int) -> Node:
        """An argument with the batch axis, whether or not it varies along it."""
        arg = self.args[position]
        return arg if self.mapped[position] else broadcast(arg, (self.size, *arg.shape))

    def all_full(self) -> list[Node]:
        return [self.full(position) for position in range(len(self.args))]

    def padded(self, x: Node) -> Node:
        """A batched argument with the rank of the batched result, ready to broadcast."""
        return reshape(x, (self.size, *(1,) * (len(self.shape) - x.ndim), *x.shape[1:]))

    def call_body(self, args: Sequence[Node], mapped: Sequence[bool]) -> list[Node]:
        body = self.attrs["body"]
        return _map_function(lambda inputs: body(*inputs), args, mapped, self.size)


def _map_function(
    function: Callable[[list[Node]], Sequence[Node]], args: Sequence[Node], mapped: Sequence[bool], size: int
) -> list[Node]:
    inputs = [
        placeholder(arg.shape[1:], arg.dtype) if is_mapped else arg
        for arg, is_mapped in zip(args, mapped, strict=True)
    ]
    rows = {row: arg for row, arg in zip(inputs, args, strict=True) if row is not arg}
    return batch(function(inputs), rows, size)


def _elementwise(b: _Batch) -> Node:
    return b.node.op.build(
        *(b.padded(x) if mapped else x for x, mapped in zip(b.args, b.mapped, strict=True))
    )


def _shifted(b: _Batch) -> Node:
    """For an op whose attributes name axes: the same op, one axis further on."""
    attrs = dict(b.attrs)
    if "axis" in attrs:
        attrs["axis"] += 1
    if "axes" in attrs:
        attrs["axes"] = tuple(axis + 1 for axis in attrs["axes"])
    return b.node.op.build(*b.all_full(), **attrs)


def _flat_index(b: _Batch, length: int) -> Node:
    """Batched indices into `length` rows, as indices into the rows of all batches laid end to end."""
    index = b.full(1)
    offsets = reshape(gather.arange(b.size) * length, (b.size,) + (1,) * (index.ndim - 1))
    return ops.select(gather.is_valid_index(index, length), index + offsets, -1.0)


def _take(b: _Batch) -> Node:
    x, index = b.args
    if not b.mapped[0]:
        return gather.take(x, index)
    if not b.mapped[1]:
        return move_axis(gather.take(move_axis(x, 0, 1), index), index.ndim, 0)
    return gather.take(reshape(x, (b.size * x.shape[1], *x.shape[2:])), _flat_index(b, x.shape[1]))


def _scatter_add(b: _Batch) -> Node:
    updates, index, length = b.full(0), b.args[1], b.attrs["length"]
    if not b.mapped[1]:
        return move_axis(gather.scatter_add(move_axis(updates, 0, index.ndim), index, length), 1, 0)
    return reshape(gather.scatter_add(updates, _flat_index(b, length), b.size * length), b.shape)


def _contract(b: _Batch) -> Node:
    labels = zip(b.attrs["subscripts"], [*b.mapped, True], strict=True)
    subscripts = [(-1, *axes) if mapped else axes for axes, mapped in labels]
    return contract(b.args[0], b.args[1], subscripts, b.attrs["zero_wins"])


def _solve_lower(b: _Batch) -> Node:
    if b.mapped[0]:
        return _shifted(b)
    columns = move_axis(b.args[1], 0, -1)  # one matrix: the batch becomes more right-hand sides
    merged = reshape(columns, (*columns.shape[:-2], columns.shape[-2] * b.size))
    return move_axis(reshape(linalg.solve_lower(b.args[0], merged, **b.attrs), columns.shape), -1, 0)


def _scan(b: _Batch) -> list[Node]:
    initial = scans.split_arguments(b.node, b.all_full())[0]
    _, xs, captured = scans.split_arguments(b.node, b.args)
    _, xs_mapped, captured_mapped = scans.split_arguments(b.node, b.mapped)

    def step(carry: Sequence[Node], rows: Sequence[Node]) -> tuple[list[Node], list[Node]]:
        outputs = b.call_body(
            [*carry, *rows, *captured], [*[True] * len(carry), *xs_mapped, *captured_mapped]
        )
        return outputs[: len(carry)], outputs[len(carry) :]

    xs = [move_axis(x, 0, 1) if mapped else x for x, mapped in zip(xs, xs_mapped, strict=True)]
    carry, ys = scans.scan(step, initial, xs, b.attrs["length"], b.attrs["reverse"])
    return [*carry, *(move_axis(y, 1, 0) for y in ys)]


def _while(b: _Batch) -> list[Node]:
    count = len(b.attrs["types"])

    def step(carry: Sequence[Node]) -> list[Node]:
        stepped = b.call_body([*carry, *b.args[count:]], [*[True] * count, *b.mapped[count:]])
        return [
            ops.where(reshape(carry[0], (b.size,) + (1,) * (old.ndim - 1)), new, old)
            for new, old in zip(stepped, carry, strict=True)
        ]

    return control.while_loop(lambda carry: reductions.reduce_sum(carry[0]) > 0, step, b.all_full()[:count])


def _custom(b: _Batch) -> list[Node]:
    rule: control.CustomRule = b.attrs["rule"]
    mapped, captured = b.mapped[: rule.count], b.args[rule.count :]

    def jvp(primals: Sequence[Node], tangents: Sequence[Node | None]) -> tuple[list[Node], list[Node]]:
        given = [position for position, tangent in enumerate(tangents) if tangent is not None]

        def one(args: list[Node]) -> list[Node]:
            by_position = dict(zip(given, args[rule.count :], strict=True))
            outputs, changes = rule.jvp(args[: rule.count], [by_position.get(k) for k in range(rule.count)])
            pairs = zip(outputs, changes, strict=True)
            return [*outputs, *(structure.zeros_like(y) if dy is None else dy for y, dy in pairs)]

        args = [*primals, *(tangent for tangent in tangents if tangent is not None)]
        both = _map_function(one, args, [*mapped, *(mapped[k] for k in given)], b.size)
        return both[: len(both) // 2], both[len(both) // 2 :]

    return control.with_custom_jvp(
        lambda args: b.call_body([*args, *captured], b.mapped), jvp, b.args[: rule.count], rule.name
    )


def _callback(b: _Batch) -> list[Node]:
    def step(carry: Sequence[Node], rows: Sequence[Node]) -> tuple[list[Node], list[Node]]:
        return [], control.call_python(b.attrs["call"], rows)

    return scans.scan(step, [], b.all_full(), b.size)[1]


_RULES: dict[Op, Callable[[_Batch], Any]] = {
    structure.BROADCAST: lambda b: broadcast(b.padded(b.args[0]), b.shape),
    structure.RESHAPE: lambda b: reshape(b.args[0], b.shape),
    structure.TRANSPOSE: lambda b: structure.transpose(b.args[0], [0, *(k + 1 for k in b.attrs["axes"])]),
    structure.SLICE: _shifted,
    structure.CONCATENATE: _shifted,
    reductions.SUM: _shifted,
    reductions.MAX: _shifted,
    reductions.CUMSUM: _shifted,
    gather.TAKE: _take,
    gather.SCATTER_ADD: _scatter_add,
    CONTRACT: _contract,
    linalg.CHOLESKY: _shifted,
    linalg.SOLVE_LOWER: _solve_lower,
    control.RESULT: lambda b: b.args[0][b.attrs["position"]],
    control.SCAN: _scan,
    control.WHILE: _while,
    control.CUSTOM: _custom,
    control.CALLBACK: _callback,
}
