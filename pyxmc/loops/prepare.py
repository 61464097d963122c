"""Rewrites a graph into the ops that the lowering knows."""

from __future__ import annotations

import itertools
import operator

from pyxmc import graph
from pyxmc.graph import Function, Node, control, gather
from pyxmc.graph.contraction import CONTRACT, as_sum_of_products
from pyxmc.graph.reductions import CUMSUM

_LONGEST_UNROLLED_CUMSUM = 4


def prepare(function: Function, cooperative: bool) -> Function:
    """An optimised function without contractions or cumulative sums.

    Where threads are `cooperative`, sharing each loop, they cannot add to one element in a fixed order. So
    scatters by data become sums over sorted segments.
    """

    def rule(node: Node) -> Node | None:
        if node.op is CONTRACT:
            return as_sum_of_products(node.args[0], node.args[1], **node.attrs)
        if node.op is CUMSUM:
            return _cumulative_sum(node.args[0], node.attrs["axis"])
        if cooperative and node.op is gather.SCATTER_ADD and node.attrs["in_range"]:
            updates, index = node.args
            segments = gather.sort_into_segments(index.attrs["payload"].array.ravel(), node.shape[0])
            return gather.segment_sum(graph.reshape(updates, (index.size, *node.shape[1:])), *segments)
        return None

    function = graph.optimise(function)
    return Function(function.inputs, tuple(graph.rewrite(function.outputs, rule)))


def _cumulative_sum(x: Node, axis: int) -> Node:
    length = x.shape[axis]
    if length <= _LONGEST_UNROLLED_CUMSUM:
        rows = (graph.slice_axis(x, axis, k, 1) for k in range(length))
        return graph.concatenate(*itertools.accumulate(rows, operator.add), axis=axis)
    rows_first = graph.move_axis(x, axis, 0)
    start = graph.full(rows_first.shape[1:], 0.0)
    _, (sums,) = graph.scan(lambda c, row: ([c[0] + row[0]], [c[0] + row[0]]), [start], [rows_first], length)
    return graph.move_axis(sums, 0, axis)


def python_calls(function: Function) -> list[Node]:
    """The nodes that call Python, inside its loops too, in the order of its listing."""
    calls: list[Node] = []
    for node in function.order:
        if node.op is control.CALLBACK:
            calls.append(node)
        elif "body" in node.attrs:
            calls += python_calls(node.attrs["body"])
    return calls


def slot_of(call: Node, calls: list[Node]) -> int:
    """The first of `calls` that is alike but for its arguments, which are other nodes in each form of a function."""
    signatures = [(node.attrs, control.types_of(node.args)) for node in (call, *calls)]
    return signatures[1:].index(signatures[0])
