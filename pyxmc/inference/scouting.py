"""Extra short runs from other starts, lest every chain agree on a mode that holds no mass.

If half of all starts lead to such a mode, four chains end there together in one fit of sixteen, and no
diagnostic can tell. Twelve starts make that one in four thousand.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from pyxmc import graph
from pyxmc.graph.reductions import MAX
from pyxmc.inference.adaptation.stragglers import far_below, log_masses
from pyxmc.inference.options import Options
from pyxmc.math.special.logistic import LOGADDEXP

_STARTS = 12
_MOST_ROUNDS = 7
_LEAST_TUNE = 100  # a shorter warm-up could not bring the other chains over
# Besides loops, which hold recurrences and ODEs, these mark periodic terms and mixtures.
_RUGGED = {graph.ops.sin, graph.ops.cos, MAX, LOGADDEXP}


@dataclass(frozen=True)
class Finding:
    """Where one chain had got to, its mean log density there, and its variances."""

    point: np.ndarray
    logp: float
    variances: np.ndarray

    @property
    def log_mass(self) -> float:
        return float(log_masses(np.asarray(self.logp), self.variances))

    def dwarfs(self, logp: np.ndarray, variances: np.ndarray) -> bool:
        """Whether every one of these chains is far below it."""
        return bool(
            far_below(logp, log_masses(logp, variances), self.logp, self.log_mass, len(self.point)).all()
        )


def scouting_rounds(density: graph.Function, options: Options) -> int:
    """How many times all chains scout. Regressions and their hierarchies rarely have minor modes, and skip it."""
    rugged = any(
        not node.constant and (node.dtype is graph.TUPLE or node.op in _RUGGED) for node in density.order
    )
    if not rugged or (options.tune is not None and options.tune < _LEAST_TUNE):
        return 0
    return min(math.ceil(_STARTS / options.chains) - 1, _MOST_ROUNDS)
