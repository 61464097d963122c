"""Funnels: the spread of some parameters shrinks with the value of another.

Most hierarchical posteriors have that shape, and are sampled well in other coordinates. So only a scalar that
the sampler had trouble with is tried as the scale.
"""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from pyxmc.results.diagnosis.divergences import Gathering
from pyxmc.results.diagnosis.evidence import FEWEST_DRAWS, Evidence, spread
from pyxmc.results.findings import Finding, listed

_LEAST_NARROWING = 3.0
_NECK, _MOUTH = 0.1, 0.25  # shares of the draws
_MOST_CORRELATION = 0.7
_MOST_SUSPECTS = 12
_MOST_FUNNELS = 3


def funnels(
    evidence: Evidence, gathering: Gathering, drivers: Sequence[int], skipped: Collection[str]
) -> Iterator[Finding]:
    """`drivers` are the scalars behind a low E-BFMI."""
    scalars = evidence.scalars
    sides = {at: int(gathering.sides[at]) for at in gathering.places}
    badness = np.full(len(scalars), np.nan)
    badness[evidence.unmixed] = -np.arange(len(evidence.unmixed))
    troubled = dict.fromkeys([*sides, *drivers, *scalars.leaders(badness)])
    suspects = [at for at in troubled if scalars.variable(at) not in skipped][:_MOST_SUSPECTS]
    if not suspects or not evidence.examined:
        return
    # A chain that stands still has no spread in anything, so repeated draws are dropped.
    moved = (np.diff(evidence.sample, prepend=np.nan) != 0).any(axis=0)
    if np.count_nonzero(moved) < FEWEST_DRAWS:
        return
    widths = {name: _widths(evidence.sample[rows][:, moved]) for name, rows in evidence.rows.items()}
    found = []
    for suspect in suspects:
        values = scalars.values(suspect)[evidence.thinning][moved]
        # Divergences in the mouth are those of a model that is non-centred already.
        for side in [sides[suspect]] if sides.get(suspect) else [-1, 1]:
            order = np.argsort(-side * values)
            ratios = {n: _narrowing(w, order) for n, w in widths.items() if n != scalars.variable(suspect)}
            if members := sorted(
                (n for n in ratios if ratios[n] > _LEAST_NARROWING), key=lambda n: -ratios[n]
            ):
                edge = values[order[int(_NECK * len(order))]]
                found.append((ratios[members[0]], suspect, side, edge, members))
    explained: set[str] = set()
    for ratio, suspect, side, edge, members in sorted(found, reverse=True)[:_MOST_FUNNELS]:
        if explained.isdisjoint([scalars.variable(suspect), members[0]]):
            explained.update([scalars.variable(suspect), *members])
            yield _finding(evidence, suspect, side, edge, members, ratio)


def _widths(rows: np.ndarray) -> list[np.ndarray]:
    """A variable's elements, and their differences, which shed a mean or a level that they share."""
    if (rows > 0).all():  # the spread of a positive value shrinks with it, but the sampler sees its logarithm
        rows = np.log(rows) - (np.log1p(-rows) if (rows < 1).all() else 0)
    return [rows, np.diff(rows, axis=0)] if len(rows) > 1 else [rows]


def _narrowing(widths: list[np.ndarray], order: np.ndarray) -> float:
    """How many times narrower a typical element is in the first draws of `order` than in the last."""
    neck, mouth = order[: int(_NECK * len(order))], order[-int(_MOUTH * len(order)) :]
    ranks = np.argsort(order) - (len(order) - 1) / 2
    narrowing = 1.0
    for rows in widths:
        # What follows the scale is narrow wherever the scale's own draws are crowded.
        apart = abs(rows @ ranks) < _MOST_CORRELATION * len(order) * rows.std(axis=1) * ranks.std()
        ratios = spread(rows[:, mouth]) / spread(rows[:, neck])
        if (usable := apart & np.isfinite(ratios)).any():
            narrowing = max(narrowing, float(np.median(ratios[usable])))
    return narrowing


def _finding(
    evidence: Evidence, scale: int, side: int, edge: float, members: list[str], ratio: float
) -> Finding:
    scalars = evidence.scalars
    name, member = scalars.name(scale), members[0]
    advice = (
        f"Non-centre {member}: draw z from a standard distribution, and make {member} a Deterministic, its "
        f"location + its scale * z. Or give {name} a prior that keeps it out of the neck."
    )
    if "centring" in str(evidence.attrs.get("rewrites", "")):
        advice += " Warm-up's own centring was on, and did not cover this or was not enough."
    elif evidence.attrs.get("inference_library") == "pyxmc":
        advice += " If rewrites are on, warm-up non-centres a Normal and its kin."
    return Finding(
        "funnel",
        (scalars.variable(scale), *members),
        f"The posterior of {listed(members)} narrows as {name} {'rises' if side > 0 else 'falls'}: with {name} "
        f"{'above' if side > 0 else 'below'} {edge:.4g}, {member} is {ratio:,.0f} times narrower than at the other "
        f"end. No one step size suits both, so the draws probably miss the neck and {name} is biased.",
        advice,
        (scale, evidence.examined[evidence.rows[member][0]]),
    )
