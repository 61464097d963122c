"""Chains that each mix well but in different places, and chains that do not move."""

import math
from collections.abc import Iterator

import numpy as np

from pyxmc.results.diagnosis.evidence import Evidence
from pyxmc.results.findings import Finding, chains_named, listed
from pyxmc.results.nested import superchain_of_each
from pyxmc.results.summary import number

_LEAST_GAP = 5.0  # between the means of neighbouring chains, in the sd of the wider
_FEWEST_DRAWS = 10
_MOST_DRAWS = 250
_MOST_NUMBERS = 2**23
_MOST_MODES = 4  # that are described
_STUCK_SHARE = 0.9


def separate_modes(evidence: Evidence, switched: bool) -> Iterator[Finding]:
    """`switched` says that labels switch, which explains modes of equal height."""
    scalars = evidence.scalars
    if scalars.chains < 2 or not evidence.examined:
        return
    draws = slice(None, None, math.ceil(scalars.draws / _MOST_DRAWS))
    most = max(8, _MOST_NUMBERS // (scalars.chains * min(scalars.draws, _MOST_DRAWS)))
    # Nested R-hat is blind to modes that each superchain shares out alike.
    suspects = (evidence.unmixed + (evidence.examined if evidence.superchains else []))[:most]
    units = _units(evidence)
    badness, groupings = np.full(len(scalars), np.nan), {}
    for suspect in suspects if units.size else ():
        values = scalars.values(suspect)[:, draws][units].reshape(len(units), -1)
        badness[suspect], groupings[suspect] = _groups(values)
    if not (leaders := scalars.leaders(badness)):
        return
    groups = [np.sort(units[group].ravel()) for group in groupings[leaders[0]]]
    logp = evidence.statistics.get("lp")
    heights = [] if logp is None else [float(logp[group].mean()) for group in groups]
    unequal = logp is not None and np.ptp(heights) > max(1, np.median(logp[units].std(axis=(1, 2))))
    if switched and not unequal:
        return
    values = scalars.values(leaders[0])
    places = [
        f"near {number(values[group].mean(), 10 * values[group].std())} in {chains_named(group.tolist())}"
        for group in groups
    ]
    message = (
        f"The chains settled in {len(groups)} separate modes: {scalars.name(leaders[0])} is "
        f"{'; '.join(places[:_MOST_MODES])}{'; and so on' * (len(places) > _MOST_MODES)}."
    )
    if others := scalars.variables_of(leaders[1:]):
        message += f" They also differ in {listed(others)}."
    if unequal:
        message += (
            f" The log density is highest in {chains_named(groups[np.argmax(heights)].tolist())}, by up to "
            f"{np.ptp(heights):.3g}."
        )
    yield Finding(
        "modes",
        scalars.variables_of(leaders),
        f"{message} The share of the draws in a mode shows where chains started, not how probable it is.",
        "If the modes mirror each other, remove the symmetry with a constraint, such as a positive sign. If one "
        "is implausible, rule it out with a prior, or start in the other with init. If all matter, px.smc weighs "
        "them. More draws will not help.",
        tuple(leaders[:3]),
    )


def _units(evidence: Evidence) -> np.ndarray:
    """The chains of each unit that is compared: one, or a superchain if one is too short to have a spread."""
    chains, draws = evidence.scalars.chains, evidence.scalars.draws
    if draws >= _FEWEST_DRAWS:
        return np.arange(chains)[:, None]
    if (count := evidence.superchains) is None or chains // count * draws < _FEWEST_DRAWS:
        return np.zeros((0, 0), int)
    firsts = np.searchsorted(superchain_of_each(chains, count), np.arange(count))
    return firsts[:, None] + np.arange(chains // count)


def _groups(values: np.ndarray) -> tuple[float, list[np.ndarray]]:
    """The widest gap between rows, or NaN if they do not lie in separate modes; and the rows in each."""
    means, sds = values.mean(axis=1), values.std(axis=1)
    order = np.argsort(means)
    gaps = np.diff(means[order]) / np.maximum(np.maximum(sds[order][1:], sds[order][:-1]), np.median(sds))
    groups = np.split(order, np.flatnonzero(gaps > _LEAST_GAP) + 1)
    # Chains that creep along a ridge are apart too. This ratio is 1 for independent draws, and 3 / n for a walk.
    mixing = np.mean(np.diff(values) ** 2, axis=1) / (2 * sds**2)
    least = np.clip(25 / values.shape[1], 0.1, 0.5)
    settled = all(np.median(mixing[group]) > least for group in groups)
    return (float(np.nanmax(gaps)) if len(groups) > 1 and settled else np.nan), groups


def stuck_chains(evidence: Evidence) -> Iterator[Finding]:
    scalars = evidence.scalars
    if scalars.draws < 2 * _FEWEST_DRAWS or not evidence.examined:
        return
    still = np.ones((scalars.chains, scalars.draws - 1), bool)
    for scalar in evidence.examined[:: math.ceil(len(evidence.examined) / 4)]:
        values = scalars.values(scalar)
        still &= values[:, 1:] == values[:, :-1]
    # Whole numbers are discrete values that were stored as floats, and may rightly stay as they are.
    if (stuck := np.flatnonzero(still.mean(axis=1) > _STUCK_SHARE).tolist()) and (evidence.sample % 1).any():
        yield Finding(
            "stuck",
            (),
            f"In {chains_named(stuck)}, over {_STUCK_SHARE:.0%} of the draws repeat the one before: nearly every "
            "proposal is rejected there.",
            "Raise tune and target_accept, for a smaller step. Look for a jump or a wall in the density at the "
            "values where the chain stands.",
        )
