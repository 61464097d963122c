"""Ordering rows by group, so that a whole vector of them gathers from and scatters to one place.

Sums over rows do not mind their order. Each group's rows are cut into runs of `RUN`. All the runs come first,
and the rows that are left over follow. Only data change, so the code is the same for any groups.
"""

from __future__ import annotations

from collections import Counter

import numpy as np

from pyxmc import graph
from pyxmc.graph import Function, Node, gather, structure
from pyxmc.graph.leaves import DATA
from pyxmc.graph.reductions import LOG_PRODUCT, MAX, SUM
from pyxmc.graph.rows import Along, axes_of_arguments, find_rows, with_rows

RUN = 8
_FEWEST_ROWS = 256
_LEAST_SHARE = 0.25  # of the rows, in runs


def with_rows_in_runs(function: Function) -> Function:
    scatters = Counter(
        node.args[1]
        for node in function.order
        if node.op is gather.SCATTER_ADD and node.attrs["in_range"] and node.args[1].ndim == 1
    )
    for length in dict.fromkeys(index.size for index in scatters if index.size >= _FEWEST_ROWS):
        indices = {index: count for index, count in scatters.items() if index.size == length}
        if (order := _best_order(indices)) is not None:
            reordered = _Reordering(order).apply(function)
            # If anything still needs the rows as they were, they would be computed twice.
            if indices.keys().isdisjoint(reordered.order):
                function = reordered
    return function


def with_rows_sorted(function: Function, fewest_rows: int) -> Function:
    """With the rows of its largest scatter sorted by group, so that on a GPU neighbouring threads read neighbours."""
    scatters = (node for node in function.order if node.op is gather.SCATTER_ADD and node.attrs["in_range"])
    indices = [
        node.args[1] for node in scatters if node.args[1].ndim == 1 and node.args[1].size >= fewest_rows
    ]
    if not indices:
        return function
    index = max(indices, key=lambda index: (index.size, index.attrs["payload"].index_limit))
    payload = index.attrs["payload"]
    narrowest = np.min_scalar_type(int(payload.index_limit))  # NumPy sorts 16 bits by radix
    groups = payload.array.astype(narrowest)
    reordered = _Reordering(np.argsort(groups, kind="stable")).apply(function)
    return function if index in reordered.order else reordered


def _best_order(indices: dict[Node, int]) -> np.ndarray | None:
    """By one index, or by the cells of the first few together: whichever puts most scattered rows in runs."""
    best, most = None, 0.0
    cells, served = None, 0
    for index in sorted(indices, key=lambda index: index.attrs["payload"].index_limit):
        groups = index.attrs["payload"].array.astype(np.int64)
        served += indices[index]
        candidates = [(groups, indices[index])]
        if cells is None:
            cells = groups
        else:
            cells = np.unique(cells * (groups.max() + 1) + groups, return_inverse=True)[1]
            candidates.append((cells, served))
        for labels, scatters in candidates:
            share = 1 - (np.bincount(labels) % RUN).sum() / len(labels)
            if share >= _LEAST_SHARE and share * scatters > most:
                best, most = labels, share * scatters
    return None if best is None else order_in_runs(best)


def order_in_runs(groups: np.ndarray) -> np.ndarray:
    """Groups take turns, in both parts, since an addition to one place must wait for the one before."""
    by_group = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)
    rank = np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    in_runs = np.repeat(sizes - sizes % RUN, sizes)
    turn = np.where(rank < in_runs, rank // RUN, len(groups) + rank - in_runs)
    return by_group[np.argsort(turn, kind="stable")]


class _Reordering:
    def __init__(self, order: np.ndarray) -> None:
        self._order = order
        self._columns: dict[Along, Node] = {}
        self._replaced: set[Node] = set()

    def apply(self, function: Function) -> Function:
        """Unchanged if it would compute some rows in both orders, which could round them differently."""
        new: dict[Node, Node] = {}
        for node in function.order:
            new[node] = self._over_rows(node.rebuilt(tuple([new[arg] for arg in node.args])))
        reordered = Function(function.inputs, tuple(new[output] for output in function.outputs))
        return reordered if self._replaced.isdisjoint(reordered.order) else function

    def _over_rows(self, node: Node) -> Node:
        """The node with its rows reordered, if it adds them up and each depends on its own data alone."""
        length = len(self._order)
        if node.op is gather.SCATTER_ADD and node.args[1].shape == (length,):
            axes = [0, 0]
        elif node.op in (SUM, MAX, LOG_PRODUCT):
            axes = [axis for axis in node.attrs["axes"] if node.args[0].shape[axis] == length][:1]
        else:
            return node
        if not axes or (rows := find_rows(node.args, axes)) is None:
            return node
        self._replaced.update(step for step, _ in rows.steps if step.op not in structure.VIEWS)
        columns = {along: self._column(*along) for along in rows.columns}
        return node.rebuilt(tuple(rows.with_columns(columns, length)))

    def _column(self, node: Node, axis: int) -> Node:
        """Views are kept, so that a matrix and its transpose still share their memory."""
        if (node, axis) not in self._columns:
            axes = axes_of_arguments(node, axis) if node.op in structure.VIEWS else None
            if axes is not None:
                source = node.args[0] if axes[0] is None else self._column(node.args[0], axes[0])
                column = with_rows(node, axis, [source], len(self._order))
            else:
                array = node.attrs["payload"].array if node.op is DATA else graph.evaluate([node])[0]
                column = graph.data(array.take(self._order, axis), copy=False)
            self._columns[node, axis] = column
        return self._columns[node, axis]
