"""Giving many chains their starts in groups, which nested R-hat then compares."""

from __future__ import annotations

import math

import numpy as np

from pyxmc.backends.protocol import MANY_CHAINS
from pyxmc.inference.adaptation.adapted import Tuning
from pyxmc.inference.starting import Starts
from pyxmc.results.nested import superchain_of_each

_FEWEST_SUPERCHAINS = 16
UNGROUPED = (
    "Short chains need nested R-hat, which compares groups with different starts: leave out init and initval, or "
    "use init='pathfinder'."
)


def wanted_starts(chains: int) -> int:
    """More groups find more modes, and larger ones make nested R-hat sharper; the root balances the two."""
    return chains if chains < MANY_CHAINS else max(_FEWEST_SUPERCHAINS, math.isqrt(chains))


def grouped(centres: np.ndarray, jitters: np.ndarray, tuning: Tuning | None = None) -> Starts:
    """Each chain is its own superchain unless starts are the same within groups, and differ between them.

    If all groups had one start they would agree from the first draw on, however far off that is.
    """
    chains, count = len(centres), wanted_starts(len(centres))
    if count < chains:
        groups = superchain_of_each(chains, count)
        new_centre, new_jitter = ((given[1:] != given[:-1]).any(axis=1) for given in (centres, jitters))
        alike_within = not (new_centre | new_jitter)[np.diff(groups) == 0].any()
        if alike_within and (new_centre.any() or jitters.any()):
            return Starts(centres, jitters, groups, tuning)
    return Starts(centres, jitters, np.arange(chains), tuning)
