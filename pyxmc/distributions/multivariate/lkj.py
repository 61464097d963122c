"""The LKJ distribution of correlation matrices, and of the factors of correlations and covariances."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from pyxmc import graph, math
from pyxmc.distributions import constraints
from pyxmc.distributions.arguments import Component, holds
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.compound.wrapper import Wrapper, require_scalar_density
from pyxmc.distributions.formulas.variates import TINY
from pyxmc.distributions.multivariate.elliptical import diagonal
from pyxmc.distributions.registration import Registry
from pyxmc.errors import ModelError
from pyxmc.graph import Shape
from pyxmc.math.tensor import Tensor, Value


def _order(owner: Distribution, n: Any) -> int:
    if not isinstance(n, int | np.integer) or n < 1:
        raise ModelError(
            f"{type(owner).__name__}'s n is the number of rows, a whole number from 1, not {n!r}. "
            "Passing n= and eta= by name avoids mixing them up."
        )
    return int(n)


def _log_normaliser(eta: Value, n: int) -> Value:
    """The log integral of det(R)^(eta - 1). Each partial correlation at a level gives one beta function."""
    count = np.arange(1.0, n)
    return math.sum(count * math.betaln(eta[..., None] + 0.5 * (count - 1), 0.5), -1)


def _factor_logp(log_diagonal: Value, eta: Value) -> Value:
    """The log density of the elements below the diagonal of a correlation matrix's factor."""
    n = log_diagonal.shape[-1]
    powers = 2 * eta[..., None] + (n - 3 - np.arange(1.0, n))
    return math.sum(powers * log_diagonal[..., 1:], -1) - _log_normaliser(eta, n)


def _unless_singular(log_diagonal: Value, logp: Value) -> Value:
    """-inf where a transform's result has rounded to a singular matrix, which is off the support."""
    return math.where(math.sum(log_diagonal, -1) > -np.inf, logp, -np.inf)


def _draw_factor(rng: np.random.Generator, eta: np.ndarray, n: int, size: Shape) -> np.ndarray:
    # The rows of a Wishart matrix's factor, scaled to unit length.
    rows = np.tril(rng.standard_normal((*size, n, n)), -1)
    squares = rng.chisquare(2 * eta[..., None] + np.arange(n)[::-1], (*size, n))
    rows[..., range(n), range(n)] = np.sqrt(np.maximum(squares, TINY))
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


class _Correlations(Distribution):
    arguments = {"eta": constraints.positive}
    eta: Value

    def _parameters(self, n: int, eta: Value) -> Mapping[str, Value]:
        self.n = _order(self, n)
        return {"eta": eta}

    def _event_shape(self) -> Shape:
        return (self.n, self.n)

    def _typical(self) -> Value:
        return np.eye(self.n)


class LKJCorr(_Correlations):
    """Correlation matrices with density proportional to `det(R) ** (eta - 1)`.

    Parameters
    ----------
    n
        The number of rows.
    eta
        1 is uniform over correlation matrices, and larger values favour the identity.

    Examples
    --------
    >>> round(float(px.LKJCorr.dist(n=2, eta=1).logp(np.eye(2))), 4)
    -0.6931
    """

    support = constraints.correlation

    def _logp(self, x: Tensor) -> Value:
        log_diagonal = math.log(diagonal(Tensor(graph.cholesky(x.node))))
        logp = 2 * (self.eta - 1) * math.sum(log_diagonal, -1) - _log_normaliser(self.eta, self.n)
        return _unless_singular(log_diagonal, logp)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        factor = _draw_factor(rng, self.eta, self.n, size)
        # A small eta gives matrices within rounding of singular; this keeps them positive definite.
        shrinkage = 1 - 4 * self.n**2 * np.finfo(float).eps
        return np.where(np.eye(self.n, dtype=bool), 1.0, shrinkage * (factor @ factor.mT))


class LKJCholeskyCorr(_Correlations):
    """The lower Cholesky factor of a matrix drawn from `LKJCorr`, with the same arguments.

    Examples
    --------
    >>> factor = px.LKJCholeskyCorr.dist(n=3, eta=2).draw(seed=1)
    >>> np.diag(factor @ factor.T).round(12).tolist()
    [1.0, 1.0, 1.0]
    """

    support = constraints.cholesky_corr

    def _logp(self, x: Tensor) -> Value:
        log_diagonal = math.log(diagonal(x))
        return _unless_singular(log_diagonal, _factor_logp(log_diagonal, self.eta))

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return _draw_factor(rng, self.eta, self.n, size)


class LKJCholeskyCov(Wrapper):
    """The Cholesky factor of a covariance with LKJ correlations and independent standard deviations.

    The variable is the lower triangle, packed row by row. The named form returns `(chol, corr, stds)`.

    Parameters
    ----------
    eta, n
        As for `LKJCorr`, but in the other order.
    sd_dist
        An unnamed distribution of positive numbers: one for all rows, or one for each.
    compute_corr
        If False, the named form returns the packed triangle.
    store_in_trace
        Whether to keep `{name}_corr` and `{name}_stds` in the fit.

    Examples
    --------
    >>> with px.Model():
    ...     chol, corr, stds = px.LKJCholeskyCov("cov", eta=2, n=3, sd_dist=px.Exponential.dist(1))
    >>> chol.shape, corr.shape, stds.shape
    ((3, 3), (3, 3), (3,))
    """

    arguments = {"eta": constraints.positive, "sd_dist": Component(1)}
    support = constraints.packed_cholesky
    eta: Value
    sd_dist: Distribution

    def _parameters(
        self,
        eta: Value,
        n: int,
        sd_dist: Distribution,
        *,
        compute_corr: bool = True,
        store_in_trace: bool = True,
    ) -> Mapping[str, Any]:
        self.n, self.compute_corr, self.store_in_trace = _order(self, n), compute_corr, store_in_trace
        support = require_scalar_density(self, "sd_dist", sd_dist)
        if support.lower.constant and not holds(support.lower >= 0.0):
            raise ModelError(
                f"LKJCholeskyCov's sd_dist must be of positive numbers, but {type(sd_dist).__name__} gives "
                f"{support}. Use, say, px.HalfNormal.dist or px.Exponential.dist."
            )
        if sd_dist.batch_shape[-1:] not in ((), (1,), (n,)):
            raise ModelError(f"LKJCholeskyCov has n = {n}, but its sd_dist has shape {sd_dist.shape}.")
        return {"eta": eta, "sd_dist": sd_dist}

    def _event_shape(self) -> Shape:
        return (self.n * (self.n + 1) // 2,)

    def _unpacked(self, packed: Tensor) -> tuple[Value, Value]:
        """The factor, and the lengths of its rows, which are the standard deviations."""
        rows = [
            math.concatenate(
                [
                    packed[..., row * (row + 1) // 2 : (row + 1) * (row + 2) // 2],
                    Tensor(graph.full((*packed.shape[:-1], self.n - 1 - row), 0.0)),
                ],
                axis=-1,
            )
            for row in range(self.n)
        ]
        factor = math.stack(rows, axis=-2)
        return factor, math.sqrt(math.sum(math.square(factor), -1))

    def _logp(self, x: Tensor) -> Value:
        factor, stds = self._unpacked(x)
        log_stds = math.log(stds)
        # Where the correlations are small the two logarithms cancel, and eta multiplies what is left.
        share = math.sum(math.square(math.tril(factor, -1)), -1) / math.square(stds)
        log_diagonal = math.where(
            share < 0.5, 0.5 * math.log1p(-share), math.log(diagonal(factor)) - log_stds
        )
        # Row i in polar coordinates: a radius, and a point on a sphere that lies over its first i elements.
        log_jacobian = log_diagonal - np.arange(self.n) * log_stds
        logp = _factor_logp(log_diagonal, self.eta) + math.sum(self.sd_dist.logp(stds) + log_jacobian, -1)
        return _unless_singular(log_diagonal, logp)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        stds = self.sd_dist.draw_batch(rng, (*size, self.n))
        return (stds[..., None] * _draw_factor(rng, self.eta, self.n, size))[..., *np.tril_indices(self.n)]

    def _typical(self) -> Value:
        rows, columns = np.tril_indices(self.n)
        point = self.sd_dist.typical()
        stds = 1.0 if point is None else math.broadcast_to(point, (*self.batch_shape, self.n))[..., rows]
        return math.where(rows == columns, stds, 0.0)

    def _named(self, name: str, value: Tensor, model: Registry) -> Any:
        if not self.compute_corr:
            return value
        factor, stds = self._unpacked(value)
        unit = factor / stds[..., None]
        corr = math.where(np.eye(self.n, dtype=bool), 1.0, unit @ unit.mT)
        if self.store_in_trace:
            corr = model.add_deterministic(f"{name}_corr", corr)
            stds = model.add_deterministic(f"{name}_stds", stds)
        return factor, corr, stds
