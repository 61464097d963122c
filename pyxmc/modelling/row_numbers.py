"""A checksum of the predictors beside a latent whose labels are only row numbers.

Every data frame numbers its rows from 0, so such labels match those of a fit although the rows are others.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pyxmc.graph.leaves import DATA
from pyxmc.graph.rows import Along
from pyxmc.modelling.axes import along, arguments_along
from pyxmc.modelling.labels import are_row_numbers
from pyxmc.modelling.positions import checksum
from pyxmc.modelling.trace import Trace


def row_checksums(trace: Trace, lengths: Mapping[str, int] | None = None) -> dict[str, int]:
    """For each such latent along an outcome's rows. With `lengths`, of only so many of each dim's first rows."""
    indexed = {dim for dim, _ in trace.codes}
    numbered = {dim for dim, labels in trace.dimensions.labels.items() if are_row_numbers(labels)} - indexed
    latents = {
        (variable.node, axis): (variable, dim)
        for variable in trace.variables.values()
        for axis, dim in enumerate(variable.dims)
        if dim and dim in numbered and not variable.outcome and variable.name not in trace.anchored
    }
    predictors: dict[str, list[np.ndarray]] = {}
    for outcome in trace.variables.values() if latents else ():
        rows: set[Along] = set()
        pending = [(outcome, 0)] if outcome.outcome and outcome.node.ndim else []
        while pending:
            reached = along(arguments_along(*pending.pop())) - rows
            rows |= reached
            pending += [(latents[item][0], item[1]) for item in reached & latents.keys()]
        columns = [
            np.moveaxis(node.attrs["payload"].array, axis, 0) for node, axis in rows if node.op is DATA
        ]
        for variable, dim in (latents[item] for item in rows & latents.keys()):
            first = (column[: (lengths or {}).get(dim)] for column in columns)
            # A column of one value tells no rows apart, and the graph may hold it as a scalar.
            predictors.setdefault(variable.name, []).extend(x for x in first if (x != x[:1]).any())
    return {name: checksum(arrays) for name, arrays in predictors.items() if arrays}
