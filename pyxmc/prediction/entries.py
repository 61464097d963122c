"""Arranging a pointwise log density as entries: one for each observed row, or for each group of rows."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.errors import DataError
from pyxmc.graph import Node
from pyxmc.modelling.dimensions import DimNames
from pyxmc.modelling.labels import complete_labels, keys, own_levels, positions
from pyxmc.modelling.trace import Trace
from pyxmc.modelling.variables import Variable


def by_row(
    trace: Trace, variable: Variable, density: Node, seen: np.ndarray, coords: dict[str, np.ndarray]
) -> tuple[Node, DimNames]:
    """Without the missing rows. The others then get a dim of their own, with their labels or flat positions."""
    dims, known = variable.dims[: density.ndim], trace.dimensions.labels
    if seen.all():
        return density, tuple(
            dim and (_claim(coords, dim, known[dim], variable.name) if dim in known else dim) for dim in dims
        )
    dim, rows = f"{variable.name}_observed", np.flatnonzero(seen)
    labels = known.get(dims[0] or "") if len(dims) == 1 else None
    coords[dim] = rows if labels is None else labels[rows]
    return _observed(density, seen), (dim,)


def groups_of(
    trace: Trace, variable: Variable, seen: np.ndarray, by: Any, coords: dict[str, np.ndarray]
) -> tuple[np.ndarray, str]:
    """The group of each observed row, and their dim. Groups with no observed row are left out."""
    if isinstance(by, str):
        indexed = [codes for dim, codes in trace.codes if dim == by and _suits(codes, seen)]
        if not indexed or any(not np.array_equal(codes, indexed[0]) for codes in indexed):
            raise DataError(f"by={by!r} must name one px.index of its rows. Or pass a label for each row.")
        dim, codes, levels = by, indexed[0], trace.dimensions.labels[by]
    else:
        copy.deepcopy(trace.row_indexes).notice(by, "by")
        trace.dimensions.require_order("by", by, variable.dims[:1])
        name = getattr(by, "name", None)
        dim = name if isinstance(name, str) and name and name not in trace.names else "group"
        levels = own_levels(by, labels := complete_labels(by))
        codes = positions(labels, levels)
    if not _suits(codes, seen):
        raise DataError(
            f"by has shape {codes.shape}, but it needs a label for each of the rows, of shape {seen.shape}. For "
            "outcomes of different sizes, pass a dict of labels by name."
        )
    spread = np.broadcast_to(codes.reshape(codes.shape + (1,) * (seen.ndim - codes.ndim)), seen.shape)
    used, groups = np.unique(spread[seen], return_inverse=True)
    return groups, _claim(coords, dim, levels[used], variable.name)


def by_group(density: Node, seen: np.ndarray, groups: np.ndarray) -> Node:
    return graph.scatter_add(_observed(density, seen), graph.data(groups), int(groups.max(initial=-1)) + 1)


def _claim(coords: dict[str, np.ndarray], dim: str, labels: np.ndarray, owner: str) -> str:
    """The dim, or one of the outcome's own if another outcome has given it other labels."""
    if dim in coords and keys(coords[dim]) != keys(labels):
        dim = f"{owner}_{dim}"
    coords[dim] = labels
    return dim


def _suits(codes: np.ndarray, seen: np.ndarray) -> bool:
    return codes.ndim > 0 and codes.shape == seen.shape[: codes.ndim]


def _observed(density: Node, seen: np.ndarray) -> Node:
    flat = graph.reshape(density, (density.size,))
    return flat if seen.all() else graph.take(flat, graph.data(np.flatnonzero(seen)))
