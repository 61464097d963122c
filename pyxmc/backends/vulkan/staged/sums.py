"""Rewrites long sums as trees of short ones, so that no thread has much more to add than another."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from pyxmc import graph
from pyxmc.backends.vulkan.tuning import Tuning
from pyxmc.graph import Function, Node, gather
from pyxmc.graph.node import longest_axis
from pyxmc.graph.reductions import MAX, SUM
from pyxmc.loops.elements import COMBINERS
from pyxmc.loops.grouping import with_rows_sorted
from pyxmc.loops.schedule import Kind, Schedule

_FAN_IN = (*range(32, 15, -1), *range(33, 49))  # best first


def shorten_sums(function: Function, tuning: Tuning) -> Function:
    """An equal function with no scatter by data, from a prepared one."""
    function = with_rows_sorted(function, tuning.fewest_rows_to_sort)
    scatters = {node for node in function.order if node.op is gather.SCATTER_ADD and node.attrs["in_range"]}
    function = _replaced(function, scatters, lambda node, args: _in_pieces(node, args[0], tuning.piece))
    while axes := _long_serial_axes(function, tuning):
        function = _replaced(function, set(axes), lambda node, args: _in_two_steps(node, args[0], axes[node]))
    return function


def _replaced(
    function: Function, nodes: set[Node], rule: Callable[[Node, tuple[Node, ...]], Node]
) -> Function:
    new: dict[Node, Node] = {}
    for node in function.order:
        args = tuple([new[arg] for arg in node.args])
        new[node] = rule(node, args) if node in nodes else node.rebuilt(args)
    return Function(function.inputs, tuple(new[output] for output in function.outputs))


def _in_pieces(scatter: Node, updates: Node, piece: int) -> Node:
    """A scatter as sums of sorted segments. Each level cuts them into pieces and sums those, until few are left.

    Only the number of levels depends on the segments' lengths, so new groups seldom need new code.
    """
    groups = scatter.args[1].attrs["payload"].array.ravel().astype(np.int64)
    updates = graph.reshape(updates, (len(groups), *scatter.shape[1:]))
    rows, lengths = np.argsort(groups, kind="stable"), np.bincount(groups, minlength=scatter.shape[0])
    edges = np.concatenate([[0], np.cumsum(lengths)])
    while lengths.max() > 2 * piece:
        counts = -(-lengths // piece)
        segment = np.repeat(np.arange(len(lengths)), counts)
        next_edges = np.concatenate([[0], np.cumsum(counts)])
        first = edges[segment] + piece * (np.arange(len(segment)) - next_edges[segment])
        sizes = np.minimum(edges[segment + 1] - first, piece)
        padding = (0, len(rows) // piece + len(lengths) - len(segment))
        updates = _sums_of_runs(updates, rows, np.pad(first, padding), np.pad(sizes, padding), piece)
        rows, edges, lengths = np.arange(updates.shape[0]), next_edges, counts
    width = 1 << max(int(lengths.max()) - 1, 1).bit_length()
    return _sums_of_runs(updates, rows, edges[:-1], lengths, width)


def _sums_of_runs(updates: Node, rows: np.ndarray, first: np.ndarray, sizes: np.ndarray, width: int) -> Node:
    """Row k is the sum of `updates[rows[first[k]:][:sizes[k]]]`. At a fixed width, no read waits for another."""
    steps = np.arange(width)
    table = rows[np.where(steps < sizes[:, None], first[:, None] + steps, 0)]
    ones = (1,) * (updates.ndim - 1)
    used = graph.reshape(graph.arange(width), (1, width, *ones)) < graph.data(sizes.reshape(-1, 1, *ones))
    return graph.reduce_sum(graph.where(used, graph.take(updates, graph.data(table)), 0.0), [1])


def _long_serial_axes(function: Function, tuning: Tuning) -> dict[Node, int]:
    """The reductions that would leave a few threads with much to do, and the axis to cut in each."""
    found, stored = {}, Schedule(function.outputs).stored
    for node in function.order:
        if node.op not in (SUM, MAX) or node.args[0].size < tuning.least_wide_work:
            continue
        shape, serial, threads = node.args[0].shape, list(node.attrs["axes"]), node.size
        if stored.get(node) is Kind.REDUCE and longest_axis(shape) in serial:
            serial.remove(longest_axis(shape))
            threads = max(shape)
        if serial and threads < tuning.threads * tuning.workgroups // 4:
            axis = max(serial, key=shape.__getitem__)
            long = math.prod(shape[k] for k in serial) > tuning.longest_serial_sum
            if long and shape[axis] >= 2 * max(_FAN_IN):
                found[node] = axis
    return found


def _in_two_steps(node: Node, x: Node, axis: int) -> Node:
    """A reduction like `node` of `x`, by way of a shorter array. Neighbours along `axis` go to different threads."""
    length, axes = x.shape[axis], node.attrs["axes"]
    fan_in = next((count for count in _FAN_IN if length % count == 0), _FAN_IN[0])
    parts, rest = divmod(length, fan_in)
    whole = graph.slice_axis(x, axis, 0, length - rest)
    folded = graph.reshape(whole, (*x.shape[:axis], fan_in, parts, *x.shape[axis + 1 :]))
    partial = node.op.build(folded, [axis])
    stored = graph.take(partial, graph.data(np.arange(partial.shape[0])))  # what is gathered from is stored
    total = node.op.build(stored, axes)
    if not rest:
        return total
    return COMBINERS[node.op].op(total, node.op.build(graph.slice_axis(x, axis, length - rest, rest), axes))
