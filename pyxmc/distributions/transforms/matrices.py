"""Transforms onto correlation matrices and Cholesky factors."""

from __future__ import annotations

import math

import numpy as np

import pyxmc.math.special as special
from pyxmc import graph
from pyxmc.distributions.constraints import CholeskyCorr, Correlation, PackedCholesky, diagonal, sum_of_last
from pyxmc.distributions.transforms.registry import Transform, join_last, transform_of
from pyxmc.errors import ModelError
from pyxmc.graph import Node, Shape, ops
from pyxmc.math.tensor import Tensor, to_node


def _take_last(x: Node, index: np.ndarray) -> Node:
    taken = graph.take(graph.move_axis(x, -1, 0), graph.data(index.ravel()))
    return graph.reshape(graph.move_axis(taken, 0, -1), (*x.shape[:-1], *index.shape))


def _place_below_diagonal(values: Node, n: int, shift: int = 0) -> Node:
    """Matrices with the values below the diagonal, row by row, moved `shift` columns right. The rest is 0."""
    rows, columns = np.tril_indices(n, -1)
    index = np.full((n, n), len(rows))
    index[rows, columns + shift] = np.arange(len(rows))
    return _take_last(join_last(values, graph.full((*values.shape[:-1], 1), 0.0)), index)


@transform_of(CholeskyCorr)
class CholeskyCorrTransform(Transform):
    """Each element below the diagonal takes the share tanh(u) of the length that its row has left.

    The Jacobian is that of the elements below the diagonal.
    """

    def __init__(self, constraint: CholeskyCorr | Correlation, event_shape: Shape) -> None:
        if event_shape[0] != event_shape[1]:
            raise ModelError(f"A value of shape {event_shape} cannot be {constraint}: it is not square.")
        super().__init__(constraint, event_shape)

    @property
    def free_shape(self) -> Shape:
        return (math.comb(self.event_shape[0], 2),)

    def forward(self, u: Node) -> tuple[Node, Node]:
        n = self.event_shape[0]
        # The logarithm of sqrt(1 - tanh(u)**2), which stays exact where tanh rounds to 1.
        log_kept = math.log(2) + u - to_node(special.softplus(Tensor(2.0 * u)))
        log_left = graph.cumulative_sum(_place_below_diagonal(log_kept, n, shift=1), u.ndim)
        factor = (_place_below_diagonal(ops.tanh(u), n) + np.eye(n)) * ops.exp(log_left)
        rows, columns = np.tril_indices(n, -1)
        return factor, sum_of_last(log_kept * (rows - columns + 1))

    def inverse(self, x: Node) -> Node:
        n, last = self.event_shape[0], x.ndim - 1
        left = graph.flip(graph.cumulative_sum(graph.flip(x * x, last), last), last)
        rows, columns = np.tril_indices(n, -1)
        elements, left = (graph.reshape(matrix, (*x.shape[:-2], n * n)) for matrix in (x, left))
        index = rows * n + columns
        return ops.arcsinh(_take_last(elements, index) / ops.sqrt(_take_last(left, index + 1)))


@transform_of(Correlation)
class CorrelationTransform(CholeskyCorrTransform):
    def forward(self, u: Node) -> tuple[Node, Node]:
        n = self.event_shape[0]
        factor, log_jacobian = super().forward(u)
        matrix = ops.select(np.eye(n, dtype=bool), 1.0, graph.matmul(factor, graph.swap_last_axes(factor)))
        return matrix, log_jacobian + sum_of_last(ops.log(diagonal(factor)) * np.arange(n)[::-1])

    def inverse(self, x: Node) -> Node:
        return super().inverse(graph.cholesky(x))


@transform_of(PackedCholesky)
class PackedCholeskyTransform(Transform):
    def forward(self, u: Node) -> tuple[Node, Node]:
        on_diagonal = PackedCholesky.on_diagonal(u.shape[-1])
        return ops.select(on_diagonal, ops.exp(u), u), sum_of_last(u * on_diagonal)

    def inverse(self, x: Node) -> Node:
        return ops.select(PackedCholesky.on_diagonal(x.shape[-1]), ops.log(x), x)
