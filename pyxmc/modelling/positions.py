"""What the positions along a latent's unlabelled axis stand for, as a checksum that the fit keeps.

A latent with an element for each row, each code of `px.index` or each column of a table means something else
under other data, even when its shape is the same.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np

from pyxmc import graph
from pyxmc.distributions import MvNormal, MvStudentT
from pyxmc.graph import Node
from pyxmc.graph.contraction import CONTRACT
from pyxmc.graph.gather import TAKE
from pyxmc.graph.leaves import DATA
from pyxmc.graph.rows import Along
from pyxmc.modelling.axes import along, arguments_along
from pyxmc.modelling.labels import keys
from pyxmc.modelling.trace import Trace
from pyxmc.modelling.variables import Variable

CHECKSUM = "inputs_checksum"  # the attr of a latent's draws


def checksum(arrays: Iterable[np.ndarray]) -> int:
    """Of a set of arrays. Numbers are rounded, since their last digits may differ between machines."""
    digests = set()
    for array in arrays:
        if array.dtype.kind in "biuf":
            mantissa, exponent = np.frexp(array.astype(np.float64))
            rounded = np.ldexp(np.rint(mantissa * 2.0**36), exponent - 36) + 0.0
            content = np.nan_to_num(rounded).astype("<f8").tobytes()
        else:
            content = repr(keys(array)).encode()
        digests.add(hashlib.sha256(content).digest())
    return int.from_bytes(hashlib.sha256(b"".join(sorted(digests))).digest()[:6])  # exact as an f64


def data_among(nodes: Iterable[Node]) -> list[np.ndarray]:
    return [node.attrs["payload"].array for node in nodes if node.op is DATA]


def position_checksums(trace: Trace) -> dict[str, int]:
    """For each latent that has such an axis, the checksum of its rows' inputs or of the labels that it meets."""
    unlabelled = {
        (variable.node, axis): variable
        for variable in trace.variables.values()
        for axis, dim in enumerate(variable.dims)
        if not variable.outcome and variable.name not in trace.anchored and dim not in trace.dimensions.labels
    }
    if not unlabelled:
        return {}
    meanings: dict[str, list[np.ndarray]] = {}
    for variable in trace.variables.values():
        if (rows := _rows(variable, unlabelled)) and (inputs := data_among(node for node, _ in rows)):
            for item in rows & unlabelled.keys():
                meanings.setdefault(unlabelled[item].name, []).extend(inputs)
    for start, labels in (*_indexed_by_codes(trace), *multiplied_by_tables(trace)):
        for item in along([start]) & unlabelled.keys():
            meanings.setdefault(unlabelled[item].name, []).append(labels)
    return {name: checksum(arrays) for name, arrays in meanings.items()}


def _rows(variable: Variable, unlabelled: dict[Along, Variable]) -> set[Along]:
    """All that lies along the rows of an outcome, or along the points of a process written out by hand."""
    is_process = isinstance(variable.distribution, MvNormal | MvStudentT) and variable.node.ndim == 1
    if not (is_process or (variable.outcome and variable.node.ndim)):
        return set()
    found, pending = {(variable.node, 0)}, [(variable, 0)]
    while pending:
        reached = along(arguments_along(*pending.pop())) - found
        found |= reached
        pending += [(unlabelled[item], item[1]) for item in reached & unlabelled.keys()]
    return found if found & unlabelled.keys() else set()


def computed_nodes(trace: Trace) -> list[Node]:
    arguments = [node for each in trace.variables.values() for node in each.distribution.symbolic_arguments()]
    quantities = (trace.deterministics | trace.potentials).values()
    return graph.topological_order([*arguments, *(each.node for each in quantities)])


def _indexed_by_codes(trace: Trace) -> Iterator[tuple[Along, np.ndarray]]:
    """Each axis that the codes of `px.index` pick from, with the labels that they stand for."""
    labels = {graph.data(codes): trace.dimensions.labels[dim] for dim, codes in trace.codes}
    for node in computed_nodes(trace) if labels else ():
        if node.op is TAKE and node.args[1] in labels:
            yield (node.args[0], 0), labels[node.args[1]]


def multiplied_by_tables(trace: Trace) -> Iterator[tuple[Along, np.ndarray]]:
    """Each axis that a product pairs with a table's columns, with their names."""
    tables = trace.row_indexes.columns
    for node in computed_nodes(trace) if tables else ():
        for k, table in enumerate(node.args if node.op is CONTRACT else ()):
            own, other = node.attrs["subscripts"][k], node.attrs["subscripts"][1 - k]
            if table.constant and table.shape in tables and own[1] in other:
                yield from (((node.args[1 - k], other.index(own[1])), names) for names in tables[table.shape])
