"""Where in the posterior the divergences gather."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from pyxmc.results.diagnosis.evidence import Evidence
from pyxmc.results.diagnostics import blocks
from pyxmc.results.findings import Finding, percent
from pyxmc.results.ranks import normal_scores
from pyxmc.results.scalars import Scalars, evenly
from pyxmc.results.summary import number

_MOST_DIVERGENT = 200
_FEWEST_OTHERS, _MOST_OTHERS = 20, 1000
_COUNTED = 100_000  # of the others, for the share that is quoted
_FALSE_ALARMS = 0.01  # a fit, over all its scalars
_LEAST_SHIFT = 0.5  # of the divergent draws' mean normal score
_MOST_PLACES = 3
_APART = 5  # draws, within which a chain's divergences are one visit to a place


@dataclass(frozen=True)
class Gathering:
    """How far the divergent draws lie from the others in each scalar, in sds of normal scores."""

    evidence: Evidence
    shifts: np.ndarray
    sides: np.ndarray  # -1 where they are low, 1 where they are high, 0 in both tails
    places: list[int]  # the scalars in which that is no chance: one of each variable, clearest first

    def explain(self, finding: Finding, necks: Sequence[int]) -> Finding:
        """The finding of divergences, with where they are. `necks` are the scales of funnels."""
        scalars, diverging = self.evidence.scalars, self.evidence.statistics["diverging"] != 0
        counts = np.count_nonzero(diverging, axis=1)
        sentences = [finding.message]
        if len(counts) > 2 and counts.max() >= max(10, 0.9 * counts.sum()):
            sentences.append(f"Of them, {counts.max()} are in chain {counts.argmax()}.")
        # One visit to a place could be chance, but not if that is where a funnel was found.
        places = [at for at in necks if self.shifts[at] > 2 * _LEAST_SHIFT] or self.places
        if not places:
            return replace(
                finding, message=" ".join([*sentences, "They show no sign of gathering in one place."])
            )
        first, *others = (_place(scalars, at, self.sides[at], diverging) for at in places)
        sentences += [f"They gather where {first}.", *(f"Also where {place}." for place in others)]
        advice = (
            f"Look at what the model does at those values of {scalars.name(places[0])}: a scale near zero, a "
            "bound with no constraint, a jump, or an overflow. Reparameterise, or rule them out with a prior if "
            "they are implausible. A target_accept of 0.95 or 0.99 cures mild cases."
        )
        return Finding(finding.kind, scalars.variables_of(places), " ".join(sentences), advice, tuple(places))


def locate_divergences(evidence: Evidence) -> Gathering:
    """Compare the ranks of the divergent draws with those of the others, in every scalar."""
    diverging = evidence.statistics.get("diverging", np.zeros(0)) != 0
    location, tails = np.zeros((2, len(evidence.scalars)))
    if not diverging.any() or np.count_nonzero(~diverging) < _FEWEST_OTHERS or not evidence.eligible.any():
        return Gathering(evidence, location, location, [])
    bad, good = evenly(diverging, _MOST_DIVERGENT), evenly(~diverging, _MOST_OTHERS)
    chosen = np.unravel_index(np.concatenate([bad, good]), diverging.shape)
    for place, block in blocks([values[chosen][None] for values in evidence.scalars.arrays]):
        if evidence.eligible[place].any():
            scores = normal_scores(block[:, 0])
            for shifts, values in ((location, scores), (tails, abs(scores))):
                difference = values[:, : len(bad)].mean(axis=1) - values[:, len(bad) :].mean(axis=1)
                shifts[place] = difference / values.std(axis=1)
    # A chain that is caught diverges again and again, which says no more than the first time.
    steps = np.flatnonzero(np.pad(diverging, ((0, 0), (0, _APART))))
    visits = min(1 + int(np.count_nonzero(np.diff(steps) > _APART)), _MOST_DIVERGENT)
    sure = -NormalDist().inv_cdf(_FALSE_ALARMS / (4 * np.count_nonzero(evidence.eligible)))
    least = max(_LEAST_SHIFT, sure * math.sqrt(1 / visits + 1 / len(good)))
    # Distances from the median have a long tail, so a few of them are large by chance.
    two_sided = (tails > 1.5 * least) & (abs(location) < tails / 2)
    shifts = np.where(two_sided, tails, abs(location))
    leaders = evidence.scalars.leaders(np.where(evidence.eligible & (shifts > least), shifts, np.nan))
    places = [at for at in leaders[:_MOST_PLACES] if shifts[at] > 0.7 * shifts[leaders[0]]]
    return Gathering(evidence, shifts, np.where(two_sided, 0, np.sign(location)), places)


def _place(scalars: Scalars, scalar: int, side: int, diverging: np.ndarray) -> str:
    values = scalars.values(scalar)
    bad, good = values[diverging], values[np.unravel_index(evenly(~diverging, _COUNTED), values.shape)]
    centre = np.median(good)
    bad, good = (side * x if side else abs(x - centre) for x in (bad, good))
    # Of the cuts that leave most divergences beyond them, the one that best parts them from the rest.
    cuts = np.quantile(bad, np.linspace(0, 0.5, 11), method="lower")
    cut = max(cuts, key=lambda cut: np.mean(bad >= cut) - np.mean(good >= cut))
    bound, low, high = (
        number(x, min(values.std(), abs(x))) for x in (side * cut, centre - cut, centre + cut)
    )
    how, where = {
        -1: ("low", f"at or below {bound}"),
        0: ("extreme", f"outside {low} to {high}"),
        1: ("high", f"at or above {bound}"),
    }[side]
    return (
        f"{scalars.name(scalar)} is {how}: it is {where} in {percent(np.mean(bad >= cut))} of them, and in "
        f"{percent(np.mean(good >= cut))} of the other draws"
    )
