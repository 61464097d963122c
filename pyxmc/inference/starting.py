"""Finding a starting point for each chain."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pyxmc.errors import SamplingError
from pyxmc.inference.adaptation.adapted import Tuning
from pyxmc.inference.adaptation.stragglers import OVERFLOWING
from pyxmc.inference.runner import Runner

_CANDIDATES = 3  # more would start the chains too close together to show a second mode
_ATTEMPTS = 100
_SPREADS = (1.0, 1.0, 1.0, 2.0, 0.3, 4.0, 0.03, 8.0)  # after failures, look both nearer and further
_STEEP = (
    1e3  # the gain of a move that shows the wall of an exponential. Halving the way along a square gains 4.
)


@dataclass(frozen=True)
class Starts:
    """Each chain starts within its row of `jitters` of its row of `centres`, perhaps with an earlier run's tuning."""

    centres: np.ndarray
    jitters: np.ndarray
    groups: np.ndarray  # each chain's superchain, in rising order. Those of one start at one point.
    tuning: Tuning | None = None

    @property
    def superchains(self) -> int:
        return int(self.groups[-1]) + 1


def start_chains(
    runner: Runner, starts: Starts, seed: tuple[int, int], explain: Callable[[np.ndarray], str]
) -> None:
    """Put each chain at the best of a few random points at which the density and gradient are finite.

    `seed` is that of the run, and the number of this set of starts.
    """
    centres, jitters = starts.centres, starts.jitters
    best, best_logp = centres.copy(), np.full(len(centres), -np.inf)
    generator = np.random.Generator(np.random.Philox(key=seed))
    for attempt in range(_ATTEMPTS if jitters.any() else 1):
        spread = _SPREADS[attempt % len(_SPREADS)]
        offsets = generator.uniform(-1, 1, (starts.superchains, centres.shape[1])) * spread
        points = centres + jitters * offsets[starts.groups]
        logp = _usable_logp(runner, points)
        better = (logp > best_logp) & ((attempt < _CANDIDATES) | np.isinf(best_logp))
        best[better], best_logp[better] = points[better], logp[better]
        if attempt + 1 >= _CANDIDATES and np.isfinite(best_logp).all():
            break
    if not np.isfinite(best_logp).all():
        chain = int(np.argmin(best_logp))
        runner.evaluate_at(centres)
        # The centre is the easiest point to read, but its round numbers may be the only ones that work.
        failed = points if np.isfinite(runner.chains.read("chosen_logp")[chain]) else centres
        raise SamplingError(
            f"Found no starting point for chain {chain} at which the density and its gradient are finite. "
            f"If the model is right, give init= or initval=.\n{explain(failed[chain])}"
        )
    _leave_walls(runner, centres, best, best_logp)
    runner.evaluate_at(best)


def _usable_logp(runner: Runner, points: np.ndarray) -> np.ndarray:
    """The log density, or -inf where it or its gradient is not finite."""
    runner.evaluate_at(points)
    logp, gradient = runner.chains.read("chosen_logp"), runner.chains.read("chosen_point_gradient")
    return np.where(np.isfinite(logp) & np.isfinite(gradient).all(axis=1), logp, -np.inf)


def _leave_walls(runner: Runner, centres: np.ndarray, points: np.ndarray, logp: np.ndarray) -> None:
    """Move, in place, the points that are far up an exponential, as a slope of 0.2 on years near 2000 is.

    The gradient there is so large that warm-up would spend itself on shrinking the step and growing it again.
    """
    deep = logp < OVERFLOWING
    for factor in (0.5, 2.0):  # towards the centre, or away if it is further up still
        moving = deep
        while moving.any():
            trial = np.where(moving[:, None], centres + factor * (points - centres), points)
            found = _usable_logp(runner, trial)
            moving = moving & (logp < -_STEEP) & (found > logp / _STEEP)
            points[moving], logp[moving] = trial[moving], found[moving]
