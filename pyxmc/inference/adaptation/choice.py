"""Choosing a metric by its predicted cost for an effective draw. It counts operations and reads no clock."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from pyxmc.inference.adaptation.installing import operations_a_tick
from pyxmc.inference.adaptation.metrics import Metric, full_metric
from pyxmc.inference.adaptation.windows import Window

MOST_LOW_RANK = 96
_LEAST_GAIN = 1.15  # a richer metric is also a noisier one, so it must win by this much
_NORMAL_MISFIT = 0.1  # in every dimension
_FITTING_AN_ELEMENT = 80  # operations, for each of the cube of the span
_FREE_FITTING = 2e7  # operations: about a millisecond


@dataclass(frozen=True)
class Choice:
    metric: Metric
    nearly_normal: bool  # on draws that the metric was not fitted to; more draws would then teach it nothing


@dataclass(frozen=True)
class Chooser:
    kind: str
    tick_operations: float  # of a gradient and its leapfrog step, under a diagonal metric

    def choose(self, window: Window, pooled: np.ndarray, variance: np.ndarray, old: Metric | None) -> Choice:
        """Candidates are fitted on one half of the chains, or of the only chain's draws, and judged on the other."""
        diagonal, dim = Metric.diagonal(variance), len(variance)
        x, g = window.points[pooled].reshape(-1, dim), window.gradients[pooled].reshape(-1, dim)
        half = len(x) // 2
        candidates = {"diag": diagonal} if self.kind in ("auto", "diag") else {}
        if self._is_worth_fitting(window, x.shape, old) and (
            full := full_metric(x[:half], g[:half], variance)
        ):
            if self.kind != "dense":
                candidates["low_rank"] = full.truncated(MOST_LOW_RANK)
            if self.kind == "dense" or (self.kind == "auto" and dim < half and dim <= MOST_LOW_RANK):
                candidates["dense"] = full
        kind, normal = self._best(candidates, x[half:], g[half:]) if candidates else (self.kind, False)
        if kind == "diag" or (full := full_metric(x, g, variance)) is None:
            return Choice(diagonal, normal and kind == "diag")
        return Choice(full if kind == "dense" else full.truncated(MOST_LOW_RANK), normal)

    def _is_worth_fitting(self, window: Window, shape: tuple[int, ...], old: Metric | None) -> bool:
        """Short trees are no reason to stop fitting if they are owed to the last fit."""
        samples, dim = shape
        if self.kind == "diag" or dim == 1 or samples < 8:
            return False
        span = min(2 * samples, dim)
        fitting = _FITTING_AN_ELEMENT * span**3 + 4 * samples * span * dim
        next_window = 2 * window.draws * float(window.steps.sum()) * self.tick_operations
        return self.kind != "auto" or bool(old and old.rank) or fitting <= _FREE_FITTING + next_window

    def _best(
        self, candidates: dict[str, Metric], points: np.ndarray, gradients: np.ndarray
    ) -> tuple[str, bool]:
        """Also whether the best one makes the posterior a standard normal."""
        white = {kind: metric.whiten_both(points, gradients) for kind, metric in candidates.items()}
        misfits = {kind: _worst_misfit(*samples) for kind, samples in white.items()}
        normal = {kind: len(points) >= 8 and misfit < _NORMAL_MISFIT for kind, misfit in misfits.items()}
        if len(candidates) == 1:
            costs = dict.fromkeys(candidates, 1.0)
        elif any(normal.values()):
            # Covariances of so few draws are mostly noise, which a misfit is free of.
            costs = {
                kind: _steps_if_normal(misfit) * self._tick(candidates[kind])
                for kind, misfit in misfits.items()
            }
        else:
            costs = {
                kind: _steps(*white[kind]) * self._tick(metric) * (1 if kind == "diag" else _LEAST_GAIN)
                for kind, metric in candidates.items()
            }
        best = min(costs, key=costs.__getitem__)
        return best, normal[best]

    def cost(self, metric: Metric, points: np.ndarray, gradients: np.ndarray) -> float:
        """Operations for an effective draw, up to a constant."""
        return _steps(*metric.whiten_both(points, gradients)) * self._tick(metric)

    def _tick(self, metric: Metric) -> float:
        return self.tick_operations + operations_a_tick(metric)


def rank_capacity(metric: str, dim: int) -> int:
    """The most directions that a metric of this kind can have."""
    return {"diag": 1, "dense": dim}.get(metric, min(dim, MOST_LOW_RANK))


def _steps(points: np.ndarray, gradients: np.ndarray) -> float:
    """Of a trajectory, from whitened samples.

    It must cross the widest direction, in steps that all the narrow ones allow. For a normal distribution that
    takes about (Σ (σ_max / σ_i)⁴)^¼ steps (Langmore et al., arXiv:1905.09813).
    """
    spread, curvature = _gram(points), _gram(gradients)
    if not (np.isfinite(spread).all() and np.isfinite(curvature).all()):
        return math.inf
    return float(np.sqrt(np.linalg.eigvalsh(spread)[-1]) * (curvature**2).sum() ** 0.25)


def _worst_misfit(points: np.ndarray, gradients: np.ndarray) -> float:
    """Over the dimensions, from centred and whitened samples. It is zero if they are of a standard normal."""
    residuals = points + gradients
    worst = float(np.einsum("ij,ij->j", residuals, residuals).max()) / len(residuals)
    return math.inf if math.isnan(worst) else worst


def _steps_if_normal(misfit: float) -> float:
    """Relative to a perfect metric. A direction of width σ has the misfit (σ - 1/σ)², and σ_max sets the length."""
    return 1 + math.sqrt(misfit)


def _gram(rows: np.ndarray) -> np.ndarray:
    """The smaller of the two matrices with the eigenvalues of the rows' covariance."""
    return (rows.T @ rows if len(rows) >= rows.shape[1] else rows @ rows.T) / len(rows)
