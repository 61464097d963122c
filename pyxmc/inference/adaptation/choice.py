"""Choosing a metric by its predicted cost for an effective draw. It counts operations and reads no clock."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pyxmc.inference.adaptation.metrics import Metric, full_metric
from pyxmc.inference.adaptation.windows import Window

MOST_LOW_RANK = 96
_LEAST_GAIN = 1.15  # a richer metric is also a noisier one, so it must win by this much
_DRAWS_TO_PAY_FOR_A_FIT = 300


@dataclass(frozen=True)
class Chooser:
    kind: str
    tick_operations: float  # of a gradient and its leapfrog step, under a diagonal metric

    def choose(self, window: Window, pooled: np.ndarray, variance: np.ndarray) -> Metric:
        diagonal = Metric.diagonal(variance)
        points, gradients = window.points[pooled], window.gradients[pooled]
        kind = self._best_kind(window, points, gradients, diagonal) if self.kind == "auto" else self.kind
        if kind == "diag":
            return diagonal
        dim = len(variance)
        full = full_metric(points.reshape(-1, dim), gradients.reshape(-1, dim), variance)
        return diagonal if full is None else full if kind == "dense" else full.truncated(MOST_LOW_RANK)

    def _best_kind(self, window: Window, points: np.ndarray, gradients: np.ndarray, diagonal: Metric) -> str:
        """Fit on one half of the chains, or of the only chain's draws, and judge on the other."""
        dim = points.shape[-1]
        x, g = points.reshape(-1, dim), gradients.reshape(-1, dim)
        half, span = len(x) // 2, min(2 * len(x), dim)
        fitting = 30 * span**3 + 4 * len(x) * span * dim
        sampling = _DRAWS_TO_PAY_FOR_A_FIT * float(window.steps.sum()) * self.tick_operations
        if dim == 1 or half < 4 or fitting > sampling:
            return "diag"
        full = full_metric(x[:half], g[:half], diagonal.variance)
        if full is None:
            return "diag"
        candidates = {"low_rank": full.truncated(MOST_LOW_RANK)}
        if dim < half and dim <= MOST_LOW_RANK:
            candidates["dense"] = full
        costs = {
            kind: _LEAST_GAIN * self.cost(metric, x[half:], g[half:]) for kind, metric in candidates.items()
        }
        costs["diag"] = self.cost(diagonal, x[half:], g[half:])
        return min(costs, key=costs.__getitem__)

    def cost(self, metric: Metric, points: np.ndarray, gradients: np.ndarray) -> float:
        """Operations for an effective draw, up to a constant.

        A trajectory must cross the widest direction, in steps that all the narrow ones allow. For a normal
        distribution that takes about (Σ (σ_max / σ_i)⁴)^¼ steps (Langmore et al., arXiv:1905.09813).
        """
        spread, curvature = _gram(metric.whiten(points)), _gram(metric.whiten_gradients(gradients))
        if not (np.isfinite(spread).all() and np.isfinite(curvature).all()):
            return np.inf
        steps = np.sqrt(np.linalg.eigvalsh(spread)[-1]) * np.sum(curvature**2) ** 0.25
        return float(steps) * (self.tick_operations + metric.rank * (4 * points.shape[1] + 100))


def _gram(rows: np.ndarray) -> np.ndarray:
    """The smaller of the two matrices with the eigenvalues of the rows' covariance."""
    return (rows.T @ rows if len(rows) >= rows.shape[1] else rows @ rows.T) / len(rows)
