"""Following an axis of a value back through the graph, to the variables and data that lie along it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from pyxmc import graph
from pyxmc.distributions.base import Distribution
from pyxmc.graph import Node
from pyxmc.graph.contraction import CONTRACT
from pyxmc.graph.control import RESULT, SCAN, inline_custom
from pyxmc.graph.linalg import CHOLESKY, SOLVE_LOWER
from pyxmc.graph.reductions import CUMSUM
from pyxmc.graph.rows import Along, axes_of_arguments
from pyxmc.graph.scans import split_arguments
from pyxmc.graph.structure import CONCATENATE, SLICE, TRANSPOSE
from pyxmc.modelling.variables import Variable


def along(starts: Iterable[Along]) -> set[Along]:
    """The starts, and each axis whose positions stand for the same things. An index from data ends the way."""
    found: set[Along] = set()
    stack = list(starts)
    while stack:
        if (item := stack.pop()) not in found:
            found.add(item)
            stack += _sources(*item)
    return found


def arguments_along(variable: Variable, axis: int) -> list[Along]:
    """Where an axis of a variable lies in its distribution's arguments."""
    shape, distribution = variable.node.shape, variable.distribution
    if axis >= len(distribution.batch_shape):  # of a mean and a covariance, say
        nodes = distribution.argument_nodes()
        return [(node, node.ndim - 1) for node in nodes if node.shape[-1:] == (shape[axis],)]
    return [
        (node, own)
        for node, rank in batched_arguments(distribution)
        if (own := axis + rank - len(distribution.batch_shape)) >= 0 and node.shape[own] == shape[axis]
    ]


def batched_arguments(distribution: Distribution, kept: int = 0) -> Iterator[tuple[Node, int]]:
    """Each argument, those of wrapped distributions too, and how many of its first axes run over the batch."""
    for _, part, rank in distribution._parts():
        if isinstance(part, Distribution):
            yield from batched_arguments(part, kept + rank)
        else:
            yield part.node, max(part.ndim - kept - rank, 0)


def accumulated(node: Node, axis: int) -> list[Along] | None:
    """The axes that this one gathers as it goes, if each of its elements depends on those before it."""
    if node.op is RESULT and (loop := node.args[0]).op is SCAN:
        if axis or node.attrs["position"] < loop.attrs["carries"]:
            return None
        return [(x, 0) for x in split_arguments(loop, loop.args)[1]]
    if node.op is CUMSUM and node.attrs["axis"] == axis:
        return [(node.args[0], axis)]
    if node.op is CONTRACT:
        *operands, out = node.attrs["subscripts"]
        for k, matrix in enumerate(node.args):
            if out[axis] in operands[k] and _is_triangular(matrix):
                others = [own for own, label in enumerate(operands[1 - k]) if label not in out]
                return [(matrix, operands[k].index(out[axis])), *((node.args[1 - k], own) for own in others)]
    return None


def _is_triangular(matrix: Node) -> bool:
    while matrix.op is TRANSPOSE:
        matrix = matrix.args[0]
    if matrix.op is CHOLESKY:
        return True
    if not (matrix.constant and matrix.ndim == 2 and 2 < matrix.shape[0] == matrix.shape[1]):
        return False
    (values,) = graph.evaluate([matrix])
    return np.tril(values, -1).any() != np.triu(values, 1).any()


def _sources(node: Node, axis: int) -> list[Along]:
    if (sources := accumulated(node, axis)) is not None:
        return sources
    if node.op in (SLICE, CONCATENATE, CHOLESKY):
        return [(arg, axis) for arg in node.args]
    if node.op is SOLVE_LOWER:
        return [(arg, axis) for arg in node.args[axis == node.ndim - 1 :]]
    if (inlined := inline_custom(node)) is not None:
        return [(inlined, axis)]
    if not node.args or (axes := axes_of_arguments(node, axis)) is None:
        return []
    return [(arg, own) for arg, own in zip(node.args, axes, strict=True) if own is not None]
