"""Transforms onto correlation matrices and Cholesky factors."""

from __future__ import annotations

import math

import numpy as np

from pyxmc import graph
from pyxmc.distributions.constraints import CholeskyCorr, Correlation, PackedCholesky, sum_of_last
from pyxmc.distributions.transforms.registry import (
    Transform,
    join_last,
    slice_last,
    transform_of,
    with_last_axis,
)
from pyxmc.errors import ModelError
from pyxmc.graph import Node, Shape, ops
from pyxmc.math.construction import diagonal_of
from pyxmc.math.special.logistic import SOFTPLUS


def _take_last(x: Node, index: np.ndarray) -> Node:
    taken = graph.take(graph.move_axis(x, -1, 0), graph.data(index.ravel()))
    return graph.reshape(graph.move_axis(taken, 0, -1), (*x.shape[:-1], *index.shape))


def _elements(matrix: Node, rows: np.ndarray, columns: np.ndarray) -> Node:
    n = matrix.shape[-1]
    return _take_last(graph.reshape(matrix, (*matrix.shape[:-2], n * n)), rows * n + columns)


def _place(values: Node, n: int, rows: np.ndarray, columns: np.ndarray) -> Node:
    """Matrices with the values at these positions, and 0 elsewhere."""
    index = np.full((n, n), len(rows))
    index[rows, columns] = np.arange(len(rows))
    return _take_last(join_last(values, graph.full((*values.shape[:-1], 1), 0.0)), index)


def _unit_rows(u: Node, n: int) -> tuple[Node, Node, Node]:
    """A correlation matrix's factor, its log diagonal, and the log Jacobian of the elements below that.

    Each element below the diagonal takes the share tanh(u) of the length that its row has left.
    """
    rows, columns = np.tril_indices(n, -1)
    # The logarithm of sqrt(1 - tanh(u)**2), which stays exact where tanh rounds to 1.
    log_kept = math.log(2) + u - SOFTPLUS(2.0 * u)
    log_left = graph.cumulative_sum(_place(log_kept, n, rows, columns + 1), u.ndim)
    factor = (_place(ops.tanh(u), n, rows, columns) + np.eye(n)) * ops.exp(log_left)
    return factor, diagonal_of(log_left), sum_of_last(log_kept * (rows - columns + 1))


def _shares(factor: Node) -> Node:
    """The inverse of `_unit_rows`, whatever the lengths of the rows."""
    n, last = factor.shape[-1], factor.ndim - 1
    left = graph.flip(graph.cumulative_sum(graph.flip(factor * factor, last), last), last)
    rows, columns = np.tril_indices(n, -1)
    return ops.arcsinh(_elements(factor, rows, columns) / ops.sqrt(_elements(left, rows, columns + 1)))


@transform_of(CholeskyCorr)
class CholeskyCorrTransform(Transform):
    """The Jacobian is that of the elements below the diagonal."""

    def __init__(self, constraint: CholeskyCorr | Correlation, event_shape: Shape) -> None:
        if event_shape[0] != event_shape[1]:
            raise ModelError(f"A value of shape {event_shape} cannot be {constraint}: it is not square.")
        super().__init__(constraint, event_shape)

    @property
    def free_shape(self) -> Shape:
        return (math.comb(self.event_shape[0], 2),)

    def forward(self, u: Node) -> tuple[Node, Node]:
        factor, _, log_jacobian = _unit_rows(u, self.event_shape[0])
        return factor, log_jacobian

    def inverse(self, x: Node) -> Node:
        return _shares(x)


@transform_of(Correlation)
class CorrelationTransform(CholeskyCorrTransform):
    def forward(self, u: Node) -> tuple[Node, Node]:
        n = self.event_shape[0]
        factor, log_diagonal, log_jacobian = _unit_rows(u, n)
        matrix = ops.select(np.eye(n, dtype=bool), 1.0, graph.matmul(factor, graph.swap_last_axes(factor)))
        return matrix, log_jacobian + sum_of_last(log_diagonal * np.arange(n)[::-1])

    def inverse(self, x: Node) -> Node:
        return _shares(graph.cholesky(x))


@transform_of(PackedCholesky)
class PackedCholeskyTransform(Transform):
    """The logarithms of the rows' lengths, then the coordinates of a correlation matrix's factor.

    With the elements themselves as coordinates, each row would be a funnel whose neck is a small length.
    """

    def forward(self, u: Node) -> tuple[Node, Node]:
        n = math.isqrt(2 * u.shape[-1])
        log_lengths = slice_last(u, 0, n)
        unit, log_diagonal, log_jacobian = _unit_rows(slice_last(u, n, u.shape[-1] - n), n)
        packed = _elements(unit * with_last_axis(ops.exp(log_lengths)), *np.tril_indices(n))
        return packed, log_jacobian + sum_of_last(log_lengths * np.arange(1, n + 1) - log_diagonal)

    def inverse(self, x: Node) -> Node:
        n = math.isqrt(2 * x.shape[-1])
        factor = _place(x, n, *np.tril_indices(n))
        return join_last(0.5 * ops.log(sum_of_last(factor * factor)), _shares(factor))
