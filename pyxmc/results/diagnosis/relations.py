"""Linear relations among a few scalars that hold almost exactly in every draw."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pyxmc.results.diagnosis.evidence import spread

_MOST_MEMBERS = 8
_MOST_RELATIONS = 200


@dataclass(frozen=True)
class Relation:
    """`weights @ values[rows]` hardly varies. The first weight is 1."""

    rows: list[int]
    weights: np.ndarray
    tightness: float  # how many times more the widest term varies


def independent_rows(deviations: np.ndarray, rounding: np.ndarray) -> np.ndarray:
    """The rows that are no linear function of earlier ones, to within each one's `rounding`."""
    left = abs(np.diag(np.linalg.qr(deviations.T, mode="r"))) / np.sqrt(deviations.shape[1])
    return np.flatnonzero(left > rounding)


def relations(deviations: np.ndarray, least_tightness: float) -> Iterator[Relation]:
    """For each row (scalar, draw), the fewest others that nearly fix it, if a few do. The smallest sets first."""
    sds = np.sqrt(np.mean(deviations**2, axis=1))
    standard = deviations / sds[:, None]
    correlation = standard @ standard.T / standard.shape[1]
    for rows in _explaining_sets(correlation, least_tightness**-2)[:_MOST_RELATIONS]:
        direction = np.linalg.eigh(correlation[np.ix_(rows, rows)]).eigenvectors[:, 0]
        weights = direction / sds[rows]
        terms = (weights / weights[0])[:, None] * deviations[rows]
        # By quartiles, since a few far draws correlate everything.
        tightness = float(spread(terms).max() / spread(terms.sum(axis=0)))
        if tightness > least_tightness:
            yield Relation(rows, weights / weights[0], tightness)


def _explaining_sets(correlation: np.ndarray, unexplained: float) -> list[list[int]]:
    """Forward selection of regressors, for all targets at once. Each array is (target, candidate)."""
    targets = np.arange(len(correlation))
    covariance, variance = correlation.copy(), np.ones_like(correlation)
    chosen, bases = targets[:, None], np.zeros((0, *correlation.shape))
    found: dict[tuple[int, ...], None] = {}
    for _ in range(min(_MOST_MEMBERS, len(correlation)) - 1):
        each = np.arange(len(chosen))
        gain = np.where(variance > 1e-12, covariance**2 / variance, 0)
        gain[each[:, None], chosen] = -1
        best = gain.argmax(axis=1)
        basis = correlation[best] - np.einsum("kt,ktc->tc", bases[:, each, best], bases)
        basis /= np.sqrt(variance[each, best])[:, None]
        before = variance[each, chosen[:, 0]]
        covariance -= basis[each, chosen[:, 0], None] * basis
        variance -= basis**2
        chosen, after = np.column_stack([chosen, best]), variance[each, chosen[:, 0]]
        found |= dict.fromkeys(map(tuple, np.sort(chosen[after < unexplained]).tolist()))
        # Each term of a sum of n explains at least 1 / (n - 1)**2 of what is left of another.
        going = (after >= unexplained) & (after < before * (1 - _MOST_MEMBERS**-2))
        bases = np.concatenate([bases, basis[None]])[:, going]
        chosen, covariance, variance = chosen[going], covariance[going], variance[going]
    return [list(rows) for rows in found]
