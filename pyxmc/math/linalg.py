"""Linear algebra over the last two axes. Leading axes broadcast.

There is no LU factorisation: `solve`, `inv` and `logdet` are for symmetric positive-definite matrices.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from pyxmc import graph
from pyxmc.errors import ModelError
from pyxmc.graph import Node, ops
from pyxmc.graph.linalg import require_square
from pyxmc.graph.structure import with_rank
from pyxmc.math.axes import Axes, positions
from pyxmc.math.construction import diagonal_of
from pyxmc.math.reductions import reduce
from pyxmc.math.tensor import Value, apply, value_of

__all__ = ["cho_solve", "cholesky", "inv", "logdet", "norm", "solve", "solve_triangular"]

# Mirrored elements may differ by this much, relative to the two diagonal elements in their row and column.
_SYMMETRY_TOLERANCE = 1e-8
_TRANSPOSED = {0: False, "N": False, 1: True, "T": True, 2: True, "C": True}


def _identity(matrix: Node) -> Node:
    return ops.equal(positions(matrix, matrix.ndim - 1), positions(matrix, matrix.ndim - 2))


def _solved(solver: Callable[[Node, Node], Node], matrix: Node, right: Node) -> Node:
    """Call a solver that wants two stacks of matrices alike, with NumPy's rules for the right-hand side."""
    if right.ndim == 0 or right.shape[max(right.ndim - 2, 0)] != matrix.shape[-1]:
        raise ModelError(
            f"A system of shape {matrix.shape} cannot be solved for shape {right.shape}. The right-hand side "
            "is a vector or has its vectors as columns; pass a batch of vectors as `b[..., None]`."
        )
    if right.ndim == 1:
        column = _solved(solver, matrix, graph.reshape(right, (right.size, 1)))
        return graph.reshape(column, column.shape[:-1])
    batch = graph.broadcast_shapes(matrix.shape[:-2], right.shape[:-2])
    if math.prod(matrix.shape[:-2]) != 1:
        return solver(*(graph.broadcast(x, batch + x.shape[-2:]) for x in (matrix, right)))
    columns = graph.move_axis(with_rank(right, len(batch) + 2), -2, 0)  # one matrix: one solve for the batch
    merged = graph.reshape(columns, (columns.shape[0], math.prod(columns.shape[1:])))
    solution = solver(graph.reshape(matrix, matrix.shape[-2:]), merged)
    return graph.move_axis(graph.reshape(solution, columns.shape), 0, -2)


def _solve_factored(factor: Node, right: Node) -> Node:
    return graph.solve_lower(factor, graph.solve_lower(factor, right), transposed=True)


def _checked(factor: Node, matrix: Node, name: str) -> Node:
    """The Cholesky factor of a matrix, unless that is constant and has none."""
    if not factor.constant or not (failed := np.isnan(value_of(factor)).any(axis=(-2, -1))).any():
        return factor
    index = tuple(np.argwhere(failed)[0].tolist())
    culprit, which = value_of(matrix)[index], f"the one at index {index}" if index else "this one"
    if not np.isfinite(np.tril(culprit)).all():
        raise ModelError(f"{name} needs a positive-definite matrix, but {which} holds NaN or infinity.")
    least, greatest = np.linalg.eigvalsh(culprit)[[0, -1]]
    raise ModelError(
        f"{name} needs a positive-definite matrix, but {which} has eigenvalues from {least:.3g} to "
        f"{greatest:.3g}. If the least is only lost in rounding, add a small number to the diagonal."
    )


def _symmetric_factor(matrix: Node, name: str) -> tuple[Node, Node]:
    """The Cholesky factor of each matrix, and whether that matrix is not symmetric."""
    require_square(matrix, name)
    mirrored, roots = graph.swap_last_axes(matrix), ops.sqrt(abs(diagonal_of(matrix)))
    column = graph.reshape(roots, (*roots.shape, 1))
    differs = abs(matrix - mirrored) > _SYMMETRY_TOLERANCE * column * graph.swap_last_axes(column)
    if matrix.constant and (found := value_of(differs)).any():
        position = tuple(np.argwhere(found)[0].tolist())
        raise ModelError(
            f"{name} is for symmetric positive-definite matrices, but element {position} is "
            f"{value_of(matrix)[position]} and its mirror image {value_of(mirrored)[position]}. "
            "Use solve_triangular for a triangular matrix, or numpy.linalg for plain data."
        )
    # Averaging the two triangles makes the gradient symmetric too.
    factor = graph.cholesky(0.5 * matrix + 0.5 * mirrored)
    return factor, graph.reduce_sum(differs, [matrix.ndim - 2, matrix.ndim - 1]) > 0


def _solve(matrix: Node, right: Node, name: str) -> Node:
    factor, asymmetric = _symmetric_factor(matrix, name)
    factor = _checked(factor, matrix, name)
    factor = graph.where(graph.reshape(asymmetric, (*asymmetric.shape, 1, 1)), math.nan, factor)
    return _solved(_solve_factored, factor, right)


def cholesky(a: Value, *, lower: bool = True) -> Value:
    """The factor L with `L @ L.T == a`, read from the lower triangle.

    A matrix that is not positive definite is an error if constant, and gives all NaN if symbolic.
    As in NumPy, and unlike SciPy, it is the lower factor unless `lower=False`.

    Examples
    --------
    >>> px.math.cholesky([[4.0, 2.0], [2.0, 10.0]])
    array([[2., 0.],
           [1., 3.]])
    """

    def factor(x: Node) -> Node:
        require_square(x, "cholesky")
        x = x if lower else graph.swap_last_axes(x)
        result = _checked(graph.cholesky(x), x, "cholesky")
        return result if lower else graph.swap_last_axes(result)

    return apply(factor, a)


def solve_triangular(
    a: Value, b: Value, trans: int | str = 0, lower: bool = False, unit_diagonal: bool = False
) -> Value:
    """The x with `a @ x == b`, or `a.T @ x == b` for `trans=1`.

    As in SciPy, only the upper triangle of `a` is read unless `lower=True`.

    Examples
    --------
    >>> px.math.solve_triangular([[2.0, 0.0], [1.0, 3.0]], [2.0, 7.0], lower=True)
    array([1., 2.])
    """
    if trans not in _TRANSPOSED:
        raise ModelError(f"trans must be 0, 1, 'N' or 'T', not {trans!r}.")

    def solution(matrix: Node, right: Node) -> Node:
        require_square(matrix, "solve_triangular")
        matrix = graph.where(_identity(matrix), 1.0, matrix) if unit_diagonal else matrix
        matrix = matrix if lower else graph.swap_last_axes(matrix)
        transposed = _TRANSPOSED[trans] == bool(lower)
        return _solved(lambda system, side: graph.solve_lower(system, side, transposed), matrix, right)

    return apply(solution, a, b)


def cho_solve(c_and_lower: tuple[Value, bool], b: Value) -> Value:
    """The x with `a @ x == b`, given the pair of a Cholesky factor of `a` and whether it is the lower one.

    Examples
    --------
    >>> px.math.cho_solve((px.math.cholesky([[4.0, 2.0], [2.0, 10.0]]), True), [8.0, 22.0])
    array([1., 2.])
    """
    if not (isinstance(c_and_lower, tuple) and isinstance(c_and_lower[-1], bool | np.bool_)):
        raise ModelError("cho_solve takes a pair first, as SciPy's does: cho_solve((factor, True), b).")
    factor, lower = c_and_lower

    def solution(matrix: Node, right: Node) -> Node:
        require_square(matrix, "cho_solve")
        return _solved(_solve_factored, matrix if lower else graph.swap_last_axes(matrix), right)

    return apply(solution, factor, b)


def solve(a: Value, b: Value, *, assume_a: str = "pos") -> Value:
    """The x with `a @ x == b` for a symmetric positive-definite `a`.

    Any other `a` is an error if constant, and gives NaN if symbolic.

    Examples
    --------
    >>> px.math.solve([[4.0, 2.0], [2.0, 10.0]], [8.0, 22.0])
    array([1., 2.])
    """
    if assume_a not in ("pos", "positive definite"):
        raise ModelError(f"solve is for positive-definite matrices only, so assume_a cannot be {assume_a!r}.")
    return apply(lambda matrix, right: _solve(matrix, right, "solve"), a, b)


def inv(a: Value) -> Value:
    """The inverse of a symmetric positive-definite matrix. Other matrices fare as in `solve`."""

    def inverse(matrix: Node) -> Node:
        require_square(matrix, "inv")
        return _solve(matrix, _identity(matrix), "inv")

    return apply(inverse, a)


def logdet(a: Value) -> Value:
    """The log determinant of a symmetric matrix, or -inf if it is not positive definite.

    A matrix that is not symmetric is an error if constant, and gives NaN if symbolic. One that holds NaN or
    infinity gives NaN.

    Examples
    --------
    >>> px.math.logdet([np.eye(2), -np.eye(2)])
    array([  0., -inf])
    """

    def log_determinant(matrix: Node) -> Node:
        factor, asymmetric = _symmetric_factor(matrix, "logdet")
        total = 2.0 * graph.reduce_sum(ops.log(diagonal_of(factor)), [matrix.ndim - 2])
        spoilt = graph.reduce_sum(~ops.is_finite(matrix), [matrix.ndim - 2, matrix.ndim - 1]) > 0
        return graph.where(asymmetric | spoilt, math.nan, graph.where(ops.is_nan(total), -math.inf, total))

    return apply(log_determinant, a)


def norm(x: Value, ord: float | str | None = None, axis: Axes = None, keepdims: bool = False) -> Value:
    """The Euclidean or Frobenius norm. Over one axis, `ord` may be any positive number or `inf`."""

    def length(node: Node, axes: Sequence[int]) -> Node:
        if ord is None or (ord, len(axes)) in ((2, 1), ("fro", 2)):
            return ops.sqrt(graph.reduce_sum(ops.square(node), axes))
        if isinstance(ord, str) or len(axes) != 1 or not ord > 0:
            raise ModelError(f"There is no norm of order {ord!r} over {len(axes)} axes here.")
        if ord == math.inf:
            return graph.reduce_max(abs(node), axes)
        return graph.reduce_sum(abs(node) ** float(ord), axes) ** (1 / float(ord))

    return reduce(length, x, axis, keepdims)
