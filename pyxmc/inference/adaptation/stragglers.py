"""Telling a chain that is stuck where there is no mass from one that has found a second mode."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from pyxmc.inference.adaptation.windows import Window

_LEAST_PROGRESS = 0.1  # in a window, as a share of the log density that a chain still lacks
OVERFLOWING = -1e20  # a log density that may be on the wall of an exponential
_FAR_UP = 1e12  # as a multiple of the best chain's log density


def log_masses(logp: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The log of the mass round each chain, up to a constant."""
    return logp + 0.5 * np.log(variances).sum(axis=-1)


def far_below(
    logp: np.ndarray, log_mass: np.ndarray, best_logp: float, best_mass: float, dim: int
) -> np.ndarray:
    """A wide mode has a low density and may still hold half of the posterior, so density alone cannot decide."""
    return (logp < best_logp - _margin(dim)) & (log_mass < best_mass - _margin(dim))


def _margin(dim: int) -> float:
    return 12.0 + 3.0 * math.sqrt(dim)


def stragglers(window: Window, variances: Callable[[], np.ndarray]) -> np.ndarray:
    """Which chains are far below the best both in density and in mass, given each one's own variances."""
    dim = window.mean.shape[1]
    if np.ptp(window.logp) <= _margin(dim):
        return np.zeros(len(window.logp), bool)
    log_mass = log_masses(window.logp, variances())
    best = int(np.argmax(log_mass))
    return far_below(window.logp, log_mass, window.logp[best], log_mass[best], dim)


def on_a_wall(window: Window, before: np.ndarray) -> np.ndarray:
    """Which chains are so far up an exponential that their gradients would swamp those of all the others.

    Those that were so `before` stay so until they lead, since their gradients do harm nearly all the way down.
    """
    best = window.logp.max()
    return (window.logp < min(OVERFLOWING, _FAR_UP * best)) | (before & (window.logp < best))


def stalled(window: Window, previous: Window | None, behind: np.ndarray) -> np.ndarray:
    """Which stragglers have stopped gaining. One that still climbs may be on its way to another mode."""
    if previous is None:
        return np.zeros_like(behind)
    lacking = window.logp[~behind].max() - window.logp
    return behind & (window.logp - previous.logp < _LEAST_PROGRESS * lacking)
