"""The multivariate normal and Student t distributions."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pyxmc import graph, math
from pyxmc.distributions import constraints
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.formulas import variates
from pyxmc.distributions.formulas.logarithms import HALF_LOG_TWO_PI
from pyxmc.errors import ModelError
from pyxmc.graph import Shape
from pyxmc.math.tensor import Tensor, Value, apply, as_tensor


def diagonal(matrix: Value) -> Value:
    return math.diagonal(matrix, axis1=-2, axis2=-1)


class _Elliptical(Distribution):
    """A location `mu`, and a matrix given as itself, as its inverse `tau` or as its factor `chol`."""

    support = constraints.array(constraints.real)
    mu: Value
    tau: Value
    chol: Value
    _matrix_name: str

    def _location_and_matrix(self, mu: Value, lower: bool, **matrices: Value) -> dict[str, Value]:
        owner = type(self).__name__
        given = {name: matrix for name, matrix in matrices.items() if matrix is not None}
        if len(given) != 1:
            raise ModelError(f"{owner} takes exactly one of {', '.join(matrices)}, but got {len(given)}.")
        ((name, matrix),) = given.items()
        matrix, mu = as_tensor(matrix), as_tensor(mu)
        if matrix.ndim < 2 or matrix.shape[-1] != matrix.shape[-2]:
            raise ModelError(f"{owner}'s {name} must be a square matrix, but it has shape {matrix.shape}.")
        if mu.shape[-1:] not in ((), (1,), matrix.shape[-1:]):
            raise ModelError(f"{owner}'s mu has shape {mu.shape}, but its {name} has shape {matrix.shape}.")
        mu = math.broadcast_to(mu, (*mu.shape[:-1], matrix.shape[-1]))
        return {"mu": mu, name: matrix.mT if name == "chol" and not lower else matrix}

    def _factor(self) -> Value:
        """The lower Cholesky factor of whichever matrix was given."""
        if self.chol is not None:
            return self.chol
        matrix = getattr(self, self._matrix_name) if self.tau is None else self.tau
        return apply(graph.cholesky, matrix)

    def _distance_and_log_scale(self, x: Tensor) -> tuple[Value, Value]:
        """The squared Mahalanobis distance, and half the log determinant of the covariance or scale."""
        factor, column = self._factor(), (x - self.mu)[..., None]
        log_scale = math.sum(math.log(diagonal(factor)), -1)
        if self.tau is not None:
            return math.sum(math.square(factor.mT @ column), (-2, -1)), -log_scale
        whitened = math.solve_triangular(factor, column, lower=True)
        return math.sum(math.square(whitened), (-2, -1)), log_scale

    def _centred_normal(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        factor = self._factor()
        root = factor if self.tau is None else np.linalg.inv(factor).mT
        return (root @ rng.standard_normal((*size, *self.event_shape, 1)))[..., 0]

    def _typical(self) -> Value:
        return self.mu


class MvNormal(_Elliptical):
    """The multivariate normal distribution.

    A constant matrix that is not symmetric and positive definite, or for `chol` not triangular with a
    positive diagonal, is an error. A symbolic one gives a log density of -inf.

    Parameters
    ----------
    mu
        The mean.
    cov, tau, chol
        The covariance, or its inverse, or its Cholesky factor.
    lower
        Whether `chol` is the lower factor.

    Examples
    --------
    >>> round(float(px.MvNormal.dist([0, 0], [[1, 0.5], [0.5, 2]]).logp([1, 1])), 4)
    -2.6891
    """

    arguments = {
        "mu": constraints.array(constraints.real),
        "cov": constraints.positive_definite,
        "tau": constraints.positive_definite,
        "chol": constraints.lower_cholesky,
    }
    _matrix_name = "cov"

    def _parameters(
        self, mu: Value = 0, cov: Value = None, *, tau: Value = None, chol: Value = None, lower: bool = True
    ) -> Mapping[str, Value]:
        return self._location_and_matrix(mu, lower, cov=cov, tau=tau, chol=chol)

    def _logp(self, x: Tensor) -> Value:
        distance, log_scale = self._distance_and_log_scale(x)
        return -0.5 * distance - log_scale - x.shape[-1] * HALF_LOG_TWO_PI

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return self.mu + self._centred_normal(rng, size)


class MvStudentT(_Elliptical):
    """The multivariate Student t distribution.

    Parameters
    ----------
    nu
        The degrees of freedom.
    mu
        The location.
    scale, Sigma, tau, chol
        The scale matrix under either name, or its inverse, or its Cholesky factor.
    lower
        Whether `chol` is the lower factor.

    Examples
    --------
    >>> round(float(px.MvStudentT.dist(4, scale=np.eye(2)).logp([1, 1])), 4)
    -3.0543
    """

    arguments = {
        "nu": constraints.positive,
        "mu": constraints.array(constraints.real),
        "scale": constraints.positive_definite,
        "tau": constraints.positive_definite,
        "chol": constraints.lower_cholesky,
    }
    nu: Value
    _matrix_name = "scale"

    def _parameters(
        self,
        nu: Value,
        *,
        Sigma: Value = None,
        mu: Value = 0,
        scale: Value = None,
        tau: Value = None,
        chol: Value = None,
        lower: bool = True,
    ) -> Mapping[str, Value]:
        if Sigma is not None and scale is not None:
            raise ModelError("MvStudentT takes scale or Sigma, not both.")
        scale = Sigma if scale is None else scale
        return {"nu": nu, **self._location_and_matrix(mu, lower, scale=scale, tau=tau, chol=chol)}

    def _logp(self, x: Tensor) -> Value:
        distance, log_scale = self._distance_and_log_scale(x)
        half = 0.5 * x.shape[-1]
        normaliser = math.log_poch(0.5 * self.nu, half) - half * math.log(np.pi * self.nu)
        return normaliser - log_scale - (0.5 * self.nu + half) * math.log1p(distance * (1 / self.nu))

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        log_spread = 0.5 * (np.log(0.5 * self.nu) - variates.log_gamma(rng, 0.5 * self.nu, size))
        with np.errstate(over="ignore"):
            offsets = variates.positive_exp(log_spread)[..., None] * self._centred_normal(rng, size)
        return self.mu + np.clip(offsets, -variates.HUGE, variates.HUGE)
