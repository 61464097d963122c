"""Indices that could not be checked where they were written, since they were symbolic there.

They are observed variables, the rows of a scan, or parameters. Out of range, they read NaN.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from pyxmc.errors import DataError
from pyxmc.graph import Node
from pyxmc.graph.gather import TAKE
from pyxmc.math.indexing import index_node
from pyxmc.modelling.evaluation import evaluate_at


def unchecked_reads(nodes: Iterable[Node]) -> list[Node]:
    return [node for node in nodes if node.op is TAKE and not node.attrs["in_range"]]


def bad_index(reads: Iterable[Node], values: Mapping[Node, np.ndarray]) -> str | None:
    """What is wrong with the first index that is out of range at these values, if any is."""
    for read in reads:
        array, index = read.args
        try:
            index_node(evaluate_at([index], values)[0], array.shape[0])
        except DataError as error:
            return str(error)
    return None
