"""Warning where the same code computes something else than was fitted, because a dim's labels have changed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from pyxmc import graph
from pyxmc.graph import Node
from pyxmc.graph.control import RESULT
from pyxmc.graph.reductions import MAX, SUM
from pyxmc.graph.rows import Along
from pyxmc.graph.structure import SLICE
from pyxmc.modelling.axes import accumulated, along, arguments_along
from pyxmc.modelling.blame import warn
from pyxmc.modelling.labels import keys, listed
from pyxmc.modelling.trace import Trace
from pyxmc.prediction.fitted import Fitted, is_in_order, places_among
from pyxmc.prediction.tiles import Step

_RESTARTS = "It starts afresh, so pass the history followed by the future."


def warn_of_shifts(trace: Trace, fitted: Fitted, steps: Sequence[Step], used: Sequence[Node]) -> None:
    """For a plan with these steps, which computes the `used` nodes."""
    moved = {
        dim: old
        for dim, labels in trace.dimensions.labels.items()
        if (old := fitted.labels(dim)) is not None and keys(labels) != keys(old)
    }
    if runs := _runs(trace, used):
        _warn_of_restarts(trace, moved, runs)
        _warn_of_fewer_rows(trace, fitted, runs)
    if moved:
        # A step's check that its arguments are valid sums over them all, and changes no draw.
        needs = [node for step in steps for node in step.needs if node is not step.check]
        _warn_of_mixing(trace, moved, needs)


def _runs(trace: Trace, used: Sequence[Node]) -> set[Along]:
    """The axes of scans, running sums and products with a triangular factor, but for those of `px.gp`."""
    managed = {(trace.variables[name].node, 0) for name in trace.anchored | trace.fresh}
    return {
        (node, axis)
        for node in graph.topological_order(used)
        if not node.constant
        for axis in range(node.ndim)
        if (sources := accumulated(node, axis)) is not None
        and (node.op is RESULT or managed.isdisjoint(sources))
    }


def _warn_of_restarts(trace: Trace, moved: Mapping[str, np.ndarray], runs: set[Along]) -> None:
    dims, placed = _dims_of(trace, runs)
    # A scan that is read through an index is tied to no axis, and only its length tells of its dim.
    lengths = {node.shape[0] for node, _ in runs - placed if node.op is RESULT}
    for dim, old in moved.items():
        labels = trace.dimensions.labels[dim]
        if (dim in dims or len(labels) in lengths) and not is_in_order(places_among(labels, old)[: len(old)]):
            warn(
                f"A scan or a running sum goes along {dim!r}, whose labels {listed(keys(labels))} do not "
                f"begin with the fitted ones, {listed(keys(old))}. {_RESTARTS}"
            )


def _warn_of_fewer_rows(trace: Trace, fitted: Fitted, runs: set[Along]) -> None:
    """Without labels, only a series that is too short to hold its history gives itself away."""
    for name, observed in fitted.group("observed_data").items():
        variable = trace.variables.get(name)
        if variable and variable.dims and observed.ndim and variable.dims[0] not in trace.dimensions.labels:
            rows = variable.node.shape[0]
            if rows < len(observed) and runs & along(arguments_along(variable, 0)):
                warn(
                    f"A scan or a running sum goes along the {rows} rows of {name!r}, which was fitted to "
                    f"{len(observed)}. {_RESTARTS}"
                )


def _warn_of_mixing(trace: Trace, moved: Mapping[str, np.ndarray], arguments: Sequence[Node]) -> None:
    """Effects less their mean, or less the first of them, hold only for the labels that were fitted."""
    latents = {
        (variable.node, axis): (variable.name, dim)
        for variable in trace.variables.values()
        for axis, dim in enumerate(variable.dims)
        if dim and dim in moved and not variable.outcome
    }
    found = {}
    for node in graph.topological_order(arguments) if latents else ():
        picks = node.op is SLICE and node.shape[node.attrs["axis"]] == 1
        for axis in [node.attrs["axis"]] if picks else node.attrs["axes"] if node.op in (SUM, MAX) else ():
            reached = along([(node.args[0], axis)])
            for name, dim in (latents[item] for item in reached & latents.keys()):
                places = places_among(trace.dimensions.labels[dim], moved[dim])
                if picks:
                    start = min(node.attrs["start"], len(places) - 1)  # it may be of a concatenation
                    if places[start] != start and not is_in_order(places[: len(moved[dim])]):
                        found[name, dim] = "picks an element by position"
                # With data along it, a sum is a product with a design matrix.
                elif sorted(places) != list(range(len(moved[dim]))) and not any(
                    n.constant for n, _ in reached
                ):
                    found[name, dim] = "takes a sum, mean or maximum"
    for (name, dim), what in found.items():
        warn(
            f"The model {what} along the dim {dim!r} of {name!r}, whose labels are no longer the fitted "
            f"{listed(keys(moved[dim]))}. That changes every prediction. Declare the dim with the fitted labels."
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
