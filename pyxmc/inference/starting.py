"""Finding a starting point for each chain."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pyxmc.errors import SamplingError
from pyxmc.inference.adaptation.adapted import Tuning
from pyxmc.inference.runner import Runner

_CANDIDATES = 3  # more would start the chains too close together to show a second mode
_ATTEMPTS = 100
_SPREADS = (1.0, 1.0, 1.0, 2.0, 0.3, 4.0, 0.03, 8.0)  # after failures, look both nearer and further
_MANY_CHAINS = 128
_FEWEST_SUPERCHAINS = 16


@dataclass(frozen=True)
class Starts:
    """Each chain starts within its row of `jitters` of its row of `centres`, perhaps with an earlier run's tuning."""

    centres: np.ndarray
    jitters: np.ndarray
    tuning: Tuning | None = None

    @staticmethod
    def alike(centre: np.ndarray, jitter: np.ndarray, chains: int) -> Starts:
        shape = (chains, len(centre))
        return Starts(np.broadcast_to(centre, shape), np.broadcast_to(jitter, shape))


def wanted_starts(chains: int) -> int:
    """More groups find more modes, and larger ones make nested R-hat sharper; the root balances the two."""
    return chains if chains < _MANY_CHAINS else max(_FEWEST_SUPERCHAINS, math.isqrt(chains))


def count_superchains(centres: np.ndarray, jitters: np.ndarray) -> int:
    """Into how many groups of successive chains with one start they fall. Few chains each have their own."""
    chains = len(centres)
    if chains < _MANY_CHAINS:
        return chains
    count = wanted_starts(chains)
    same_group = np.diff(superchain_of_each(chains, count)) == 0
    given_alike = all((given[1:] == given[:-1])[same_group].all() for given in (centres, jitters))
    return count if given_alike else chains


def superchain_of_each(chains: int, superchains: int) -> np.ndarray:
    return np.arange(chains) * superchains // chains


def start_chains(
    runner: Runner,
    centres: np.ndarray,
    jitters: np.ndarray,
    superchains: int,
    seed: tuple[int, int],
    explain: Callable[[np.ndarray], str],
) -> None:
    """Put each chain at the best of a few random points at which the density and gradient are finite.

    `seed` is that of the run, and the number of this set of starts.
    """
    best, best_logp = centres.copy(), np.full(len(centres), -np.inf)
    generator = np.random.Generator(np.random.Philox(key=seed))
    groups = superchain_of_each(len(centres), superchains)
    for attempt in range(_ATTEMPTS if jitters.any() else 1):
        offsets = (
            generator.uniform(-1, 1, (superchains, centres.shape[1])) * _SPREADS[attempt % len(_SPREADS)]
        )
        points = centres + jitters * offsets[groups]
        runner.evaluate_at(points)
        logp = runner.chains.read("chosen_logp")
        usable = np.isfinite(logp) & np.isfinite(runner.chains.read("chosen_point_gradient")).all(axis=1)
        better = usable & (logp > best_logp) & ((attempt < _CANDIDATES) | np.isinf(best_logp))
        best[better], best_logp[better] = points[better], logp[better]
        if attempt + 1 >= _CANDIDATES and np.isfinite(best_logp).all():
            break
    if not np.isfinite(best_logp).all():
        chain = int(np.argmin(best_logp))
        raise SamplingError(
            f"Found no starting point for chain {chain} at which the density and its gradient are finite. "
            f"If the model is right, give init= or initval=.\n{explain(centres[chain])}"
        )
    runner.evaluate_at(best)
