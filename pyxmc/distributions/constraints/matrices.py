"""Covariance and correlation matrices, and their factors."""

from __future__ import annotations

import math

import numpy as np

from pyxmc import graph
from pyxmc.distributions.constraints.base import TOLERANCE, Constraint, all_of_last, sum_of_last
from pyxmc.distributions.constraints.vectors import Vector
from pyxmc.graph import Node, ops
from pyxmc.math.construction import diagonal_of


class _Matrix(Constraint):
    @property
    def event_rank(self) -> int:
        return 2


class LowerCholesky(_Matrix):
    def check(self, x: Node) -> Node:
        triangular = ops.equal(x, 0.0) | graph.data(np.tri(*x.shape[-2:], dtype=bool))
        return all_of_last(triangular & ops.is_finite(x), 2) & all_of_last(diagonal_of(x) > 0.0, 1)

    def __str__(self) -> str:
        return "a lower triangular matrix with a positive diagonal"


class CholeskyCorr(_Matrix):
    def check(self, x: Node) -> Node:
        return lower_cholesky.check(x) & all_of_last(abs(sum_of_last(x * x) - 1.0) <= TOLERANCE, 1)

    def __str__(self) -> str:
        return "the lower Cholesky factor of a correlation matrix"


class PositiveDefinite(_Matrix):
    def check(self, x: Node) -> Node:
        scale = ops.sqrt(abs(diagonal_of(x)))
        scales = graph.reshape(scale, (*scale.shape, 1)) * graph.reshape(
            scale, (*x.shape[:-2], 1, x.shape[-1])
        )
        symmetric = all_of_last(abs(x - graph.swap_last_axes(x)) <= TOLERANCE * scales, 2)
        return symmetric & all_of_last(diagonal_of(graph.cholesky(x)) > 0.0, 1)

    def __str__(self) -> str:
        return "a symmetric, positive definite matrix"


class Correlation(_Matrix):
    def check(self, x: Node) -> Node:
        return positive_definite.check(x) & all_of_last(abs(diagonal_of(x) - 1.0) <= TOLERANCE, 1)

    def __str__(self) -> str:
        return "a correlation matrix"


class PackedCholesky(Vector):
    """The lower triangle of a Cholesky factor, row by row, as `numpy.tril_indices` orders it."""

    @staticmethod
    def on_diagonal(length: int) -> np.ndarray:
        rows, columns = np.tril_indices(math.isqrt(2 * length))
        return np.asarray(rows == columns)

    def check(self, x: Node) -> Node:
        return all_of_last(ops.is_finite(x) & ((x > 0.0) | graph.data(~self.on_diagonal(x.shape[-1]))), 1)

    def __str__(self) -> str:
        return "a packed lower triangle with a positive diagonal"


lower_cholesky = LowerCholesky()
cholesky_corr = CholeskyCorr()
positive_definite = PositiveDefinite()
correlation = Correlation()
packed_cholesky = PackedCholesky()
