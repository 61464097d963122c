"""Metrics estimated from draws and their gradients (Seyboldt et al., arXiv:2603.18845)."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

_REGULARISATION = 1e-5
_EIGENVALUE_CUTOFF = 2.0


@dataclass(frozen=True)
class Metric:
    """The inverse metric S (I + Uᵀ (Λ - I) U) S, where S² is `variance` and U is `directions`."""

    variance: np.ndarray
    directions: np.ndarray
    eigenvalues: np.ndarray

    @staticmethod
    def diagonal(variance: np.ndarray) -> Metric:
        return Metric(variance, np.zeros((0, variance.shape[-1])), np.zeros(0))

    @property
    def rank(self) -> int:
        return len(self.eigenvalues)

    @property
    def kind(self) -> str:
        return "diag" if self.rank == 0 else "dense" if self.rank == len(self.variance) else "low_rank"

    def truncated(self, most: int) -> Metric:
        """Only the directions that are stretched or shrunk by enough to matter."""
        size = np.abs(np.log(self.eigenvalues))
        kept = np.argsort(-size, kind="stable")[: min(most, int((size > np.log(_EIGENVALUE_CUTOFF)).sum()))]
        return replace(self, directions=self.directions[kept], eigenvalues=self.eigenvalues[kept])

    def _stretched(self, rows: np.ndarray, power: float) -> np.ndarray:
        if self.rank == 0:
            return rows
        return rows + (rows @ self.directions.T * (self.eigenvalues**power - 1)) @ self.directions

    def whiten(self, points: np.ndarray) -> np.ndarray:
        return self._stretched(points / np.sqrt(self.variance), -0.5)

    def whiten_both(self, points: np.ndarray, gradients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.whiten(points), self._stretched(gradients * np.sqrt(self.variance), 0.5)


def diagonal_variance(points: np.ndarray, gradients: np.ndarray, old: np.ndarray) -> np.ndarray:
    """sqrt(var(x) / var(g)), from those variances. Where a window says nothing, the old value stands."""
    estimate = np.sqrt(points) / np.sqrt(gradients)
    # A gradient that never changed, as in an exponential tail, says only that the scale is larger.
    estimate = np.where((gradients == 0) & (points > 0), 4 * old, estimate)
    return np.where((estimate > 1e-200) & (estimate < 1e200), estimate, old)


def full_metric(points: np.ndarray, gradients: np.ndarray, variance: np.ndarray) -> Metric | None:
    """The geometric mean of cov(x) and cov(g)⁻¹ within the span of centred samples. None if there is none."""
    scale = np.sqrt(variance / len(points))
    x, g = points / (scale * len(points)), gradients * scale
    basis = None
    if not (np.isfinite(x).all() and np.isfinite(g).all()):
        return None
    if 2 * len(x) < x.shape[1]:
        basis = np.linalg.qr(np.concatenate([x, g]).T)[0]
        x, g = x @ basis, g @ basis
    ridge = _REGULARISATION * np.eye(x.shape[1])
    try:
        # With cov(g) = L Lᵀ the mean is L⁻ᵀ (Lᵀ cov(x) L)^½ L⁻¹.
        factor = np.linalg.cholesky(g.T @ g + ridge)
        values, vectors = np.linalg.eigh(factor.T @ (x.T @ x + ridge) @ factor)
        root = np.linalg.solve(factor.T, vectors * np.maximum(values, _REGULARISATION**2) ** 0.25)
        eigenvalues, vectors = np.linalg.eigh(root @ root.T)
    except np.linalg.LinAlgError:
        return None
    if not (eigenvalues > 0).all():
        return None
    return Metric(variance, (vectors if basis is None else basis @ vectors).T, eigenvalues)
