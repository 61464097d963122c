"""E-BFMI: how far one draw of the momentum moves the energy (Betancourt, arXiv:1604.00695)."""

from collections.abc import Iterator

import numpy as np

from pyxmc.results.diagnosis.evidence import Evidence
from pyxmc.results.findings import Finding, chains_named, listed
from pyxmc.results.ranks import normal_scores

MIN_FRACTION = 0.3
_FEWEST_DRAWS = 100  # of a chain that is judged alone
_MOST_CHAINS = 16  # among more, one is low by chance
_LEAST_CORRELATION = 0.5


def low_energy_fraction(evidence: Evidence) -> Iterator[Finding]:
    energy = evidence.statistics.get("energy")
    if energy is None or energy.shape[1] < 4 or energy.size < _FEWEST_DRAWS:
        return
    steps, variances = np.mean(np.diff(energy) ** 2, axis=1), energy.var(axis=1)
    alone = energy.shape[1] >= _FEWEST_DRAWS and len(energy) <= _MOST_CHAINS
    fractions = steps / variances if alone else np.array([steps.mean() / variances.mean()])
    if not (low := np.flatnonzero(fractions < MIN_FRACTION).tolist()):
        return
    drivers = _drivers(evidence, energy[evidence.thinning])
    names = listed([evidence.scalars.name(at) for at in drivers])
    yield Finding(
        "energy",
        evidence.scalars.variables_of(drivers),
        f"E-BFMI is under {MIN_FRACTION}{f' in {chains_named(low)}' if alone else ''} (as low as "
        f"{fractions[low].min():.2f}): the sampler moves slowly between the posterior's narrow and wide parts, "
        f"and may miss its tails.{f' The energy rises and falls with {names}.' if drivers else ''}",
        "Non-centre what has a random scale, or give a prior with lighter tails. More draws help only slowly.",
        tuple(drivers),
    )


def _drivers(evidence: Evidence, energy: np.ndarray) -> list[int]:
    """The scalars whose ranks follow the energy's most closely."""
    if not evidence.examined:
        return []
    scores = normal_scores(np.concatenate([energy[None], evidence.sample])).reshape(-1, energy.size)
    correlation = np.full(len(evidence.scalars), np.nan)
    correlation[evidence.examined] = abs(scores[1:] @ scores[0]) / (scores[0] @ scores[0])
    return evidence.scalars.leaders(np.where(correlation > _LEAST_CORRELATION, correlation, np.nan))[:3]
