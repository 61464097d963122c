"""Telling a chain that is stuck where there is no mass from one that has found a second mode."""

from __future__ import annotations

import math

import numpy as np

from pyxmc.inference.adaptation.windows import Window

_LEAST_PROGRESS = 0.1  # in a window, as a share of the log density that a chain still lacks


def stragglers(window: Window, variances: np.ndarray) -> np.ndarray:
    """Which chains are far below the best both in density and in mass, given each one's own variances.

    A wide mode has a low density and may still hold half of the posterior, so density alone cannot decide.
    """
    margin = 12.0 + 3.0 * math.sqrt(variances.shape[1])
    log_mass = window.logp + 0.5 * np.log(variances).sum(axis=1)
    best = int(np.argmax(log_mass))
    return (window.logp < window.logp[best] - margin) & (log_mass < log_mass[best] - margin)


def stalled(window: Window, previous: Window | None, behind: np.ndarray) -> np.ndarray:
    """Which stragglers have stopped gaining. One that still climbs may be on its way to another mode."""
    if previous is None:
        return np.zeros_like(behind)
    lacking = window.logp[~behind].max() - window.logp
    return behind & (window.logp - previous.logp < _LEAST_PROGRESS * lacking)
