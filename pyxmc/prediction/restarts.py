"""Warning where a value that builds up along an axis is computed without its fitted beginning."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from pyxmc import graph
from pyxmc.graph import Node
from pyxmc.graph.control import RESULT
from pyxmc.graph.rows import Along
from pyxmc.modelling.axes import accumulated, along, arguments_along
from pyxmc.modelling.blame import warn
from pyxmc.modelling.labels import keys, listed
from pyxmc.modelling.trace import Trace
from pyxmc.prediction.fitted import Fitted, places_among


def warn_of_restarts(trace: Trace, fitted: Fitted, used: Sequence[Node]) -> None:
    """Warn where a scan, a running sum or a product with a triangular factor lacks its fitted beginning."""
    order = graph.topological_order(used)
    runs = {
        (node, axis)
        for node in order
        if not node.constant
        for axis in range(node.ndim)
        if accumulated(node, axis) is not None
    }
    if not runs:
        return
    labels, advice = trace.dimensions.labels, "It starts afresh, so pass the history followed by the future."
    dims, placed = _dims_of(trace, runs)
    # A scan that is read through an index is tied to no axis, and only its length tells of its dim.
    lengths = {node.shape[0] for node, _ in runs - placed if node.op is RESULT}
    for dim in labels:
        if (dim in dims or len(labels[dim]) in lengths) and (old := fitted.labels(dim)) is not None:
            places = places_among(labels[dim], old)[: len(old)]
            if not np.array_equal(places, np.arange(len(places))):
                warn(
                    f"A scan or a running sum goes along {dim!r}, whose labels {listed(keys(labels[dim]))} do not "
                    f"begin with the fitted ones, {listed(keys(old))}. {advice}"
                )
    for name, observed in fitted.group("observed_data").items():
        variable = trace.variables.get(name)
        if variable is None or not variable.dims or not observed.ndim or variable.dims[0] in labels:
            continue
        rows = variable.node.shape[0]
        if rows < len(observed) and runs & along(arguments_along(variable, 0)):
            warn(
                f"A scan or a running sum goes along the {rows} rows of {name!r}, which was fitted to "
                f"{len(observed)}. {advice}"
            )


def _dims_of(trace: Trace, runs: set[Along]) -> tuple[set[str], set[Along]]:
    """The dims along which these axes lie, and those of the axes that have one."""
    behind = {run: along([run]) for run in runs}
    dims, placed = set(), set()
    for dim, item, sources in _named_axes(trace):
        ahead = along([item, *sources])
        if found := {run for run in runs if run in ahead or item in behind[run]}:
            dims.add(dim)
            placed |= found
    return dims, placed


def _named_axes(trace: Trace) -> Iterator[tuple[str, Along, list[Along]]]:
    for variable in trace.variables.values():
        for axis, dim in enumerate(variable.dims):
            if dim:
                yield dim, (variable.node, axis), arguments_along(variable, axis)
    others = [(each.node, each.dims) for each in trace.deterministics.values()]
    others += [(graph.data(each.values), each.dims) for each in trace.data.values() if any(each.dims)]
    for node, dims in others:
        yield from ((dim, (node, axis), []) for axis, dim in enumerate(dims) if dim)
