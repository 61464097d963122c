"""The Cholesky factorisation and triangular solves, over the last two axes."""

from __future__ import annotations

import numpy as np

from pyxmc.errors import ModelError
from pyxmc.graph.elementwise import cast
from pyxmc.graph.node import FLOAT, Node, Op, make


def require_square(matrix: Node, what: str) -> None:
    if matrix.ndim < 2 or matrix.shape[-1] != matrix.shape[-2]:
        raise ModelError(f"{what} needs a square matrix but got shape {matrix.shape}.")


def cholesky(matrix: Node) -> Node:
    """The lower factor, read from the lower triangle. It is all NaN if the matrix is not positive definite."""
    require_square(matrix, "A Cholesky factorisation")
    matrix = cast(matrix, FLOAT)
    return make(CHOLESKY, (matrix,), matrix.shape, FLOAT) if matrix.size else matrix


def solve_lower(matrix: Node, right: Node, transposed: bool = False) -> Node:
    """The X with `L X = right`, or `L' X = right`, for the lower triangle L of `matrix`.

    Both are matrices with the same leading axes. A zero on the diagonal gives infinities or NaN.
    """
    require_square(matrix, "A triangular solve")
    if right.shape[:-1] != matrix.shape[:-1]:
        raise ModelError(f"A system of shape {matrix.shape} cannot be solved for shape {right.shape}.")
    args = (cast(matrix, FLOAT), cast(right, FLOAT))
    return make(SOLVE_LOWER, args, right.shape, FLOAT, transposed=transposed) if right.size else args[1]


def _cholesky(matrix: np.ndarray) -> np.ndarray:
    try:
        factor = np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        if matrix.ndim == 2:
            return np.full(matrix.shape, np.nan)
        return np.stack([_cholesky(part) for part in matrix])
    valid = np.isfinite(np.diagonal(factor, axis1=-2, axis2=-1)).all(axis=-1)
    return np.where(np.reshape(valid, (*np.shape(valid), 1, 1)), factor, np.nan)


def _solve_lower(matrix: np.ndarray, right: np.ndarray, transposed: bool) -> np.ndarray:
    if matrix.ndim == 2 and np.diagonal(matrix).all():
        from scipy.linalg import solve_triangular

        return solve_triangular(matrix, right, trans=int(transposed), lower=True, check_finite=False)
    size = matrix.shape[-1]
    system = np.swapaxes(matrix, -1, -2) if transposed else matrix
    solution = np.zeros(right.shape)
    for row in reversed(range(size)) if transposed else range(size):
        known = slice(row + 1, None) if transposed else slice(row)
        rest = (system[..., row, None, known] @ solution[..., known, :])[..., 0, :]
        solution[..., row, :] = (right[..., row, :] - rest) / system[..., row, row, None]
    return solution


CHOLESKY = Op("cholesky", _cholesky, cholesky)
SOLVE_LOWER = Op("solve_lower", _solve_lower, solve_lower)
