"""Refusing labelled data that a finished model pairs with a dim whose labels are in another order."""

from __future__ import annotations

from collections.abc import Iterator

from pyxmc import graph
from pyxmc.errors import DataError
from pyxmc.graph import Node
from pyxmc.graph.contraction import CONTRACT
from pyxmc.graph.gather import TAKE
from pyxmc.graph.rows import Along
from pyxmc.modelling.axes import along, arguments_along
from pyxmc.modelling.blame import blame
from pyxmc.modelling.labelled_axes import LabelledAxis
from pyxmc.modelling.labels import (
    are_row_numbers,
    as_labels,
    is_out_of_order,
    keys,
    listed,
    require_same_order,
)
from pyxmc.modelling.positions import computed_nodes, multiplied_by_tables
from pyxmc.modelling.trace import Trace
from pyxmc.modelling.variables import Quantity, Variable


def require_label_order(trace: Trace) -> None:
    _require_column_order(trace)
    _require_axis_order(trace)
    _require_aligned_rows(trace)


def _require_column_order(trace: Trace) -> None:
    """Refuse a table times coefficients whose labels are its columns in another order."""
    for start, columns in multiplied_by_tables(trace):
        reached = along([start])
        for variable in trace.variables.values():
            for axis, dim in enumerate(variable.dims):
                if dim in trace.dimensions.labels and (variable.node, axis) in reached:
                    with blame(variable.name, variable.line):
                        what = "the columns that multiply it"
                        require_same_order(what, columns, dim, trace.dimensions.labels[dim])


def _require_axis_order(trace: Trace) -> None:
    """Refuse predictors or observations that arithmetic has paired with a dim."""
    for dim, labels in trace.dimensions.labels.items():
        suspects = [axis for axis in trace.row_indexes.labelled if len(axis.index) == len(labels)]
        # Row numbers would match the index of a shuffled frame by chance.
        if not suspects or are_row_numbers(labels):
            continue
        differing = {
            _place(trace, axis): axis for axis in suspects if is_out_of_order(as_labels(axis.index), labels)
        }
        for reached in _axes_of(trace, dim) if differing else ():
            for axis in (axis for place, axis in differing.items() if place in reached):
                require_same_order(axis.what, as_labels(axis.index), dim, labels)


def _require_aligned_rows(trace: Trace) -> None:
    """Refuse rows left in their own order beside those that px.data aligned, unless px.index connects them."""
    for dim, name in trace.aligned_rows.items():
        labels = trace.dimensions.labels[dim]
        indexed = any(own == dim and codes.size == len(labels) for own, codes in trace.codes)
        if indexed or len(labels) not in trace.row_indexes.used:
            continue
        what, index = trace.row_indexes.used[len(labels)]
        if is_out_of_order(own := as_labels(index), labels):
            raise DataError(
                f"px.data put {name!r} in the order of the dim {dim!r}, {listed(keys(labels))}, but the labels "
                f"of {what} are {listed(keys(own))}. Align that too, with px.data(name, value, dims={dim!r})."
            )


def _place(trace: Trace, axis: LabelledAxis) -> Along:
    source = axis.source
    return trace.variables[source].node if isinstance(source, str) else graph.data(source), axis.axis


def _axes_of(trace: Trace, dim: str) -> Iterator[set[Along]]:
    """All that lies along each axis that has a dim, or that meets one with it."""
    length = len(trace.dimensions.labels[dim])
    items: list[Variable | Quantity] = [*trace.variables.values(), *trace.deterministics.values()]
    own = {(item.node, axis) for item in items for axis, name in enumerate(item.dims) if name == dim}
    codes = {graph.data(codes) for name, codes in trace.codes if name == dim}
    nodes = computed_nodes(trace)
    yield from (along([(node.args[0], 0)]) for node in nodes if node.op is TAKE and node.args[1] in codes)
    meetings = [
        [(variable.node, axis), *arguments_along(variable, axis)]
        for variable in trace.variables.values()
        for axis in range(variable.node.ndim)
    ]
    seen: set[Along] = set()
    for starts in [*meetings, *(meeting for node in reversed(nodes) for meeting in _meetings(node))]:
        node, axis = starts[0]
        if node.shape[axis] == length and (len(starts) > 1 or starts[0] not in seen):
            seen |= (reached := along(starts))
            if not reached.isdisjoint(own):
                yield reached


def _meetings(node: Node) -> Iterator[list[Along]]:
    """Each axis of a node, and each pair that a product sums over."""
    yield from ([(node, axis)] for axis in range(node.ndim))
    if node.op is CONTRACT:
        left, right, out = node.attrs["subscripts"]
        for label in (label for label in left if label in right and label not in out):
            yield [(node.args[0], left.index(label)), (node.args[1], right.index(label))]
