"""A Poisson distribution cut off far below its mean, measured from the largest count that is kept.

There the log mass of a count and that of the interval are both about minus the mean. Once that had cancelled,
any data would seem certain, which a sampler would take for a mode.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pyxmc import math
from pyxmc.distributions.discrete.counts import Poisson
from pyxmc.distributions.formulas.logarithms import log_of, times
from pyxmc.math.tensor import Tensor, Value

# Each count is then this many times less likely than the next, so the terms left out are under 1e-16.
_FAR = 1e4
_TERMS = 3


@dataclass(frozen=True, eq=False)
class PoissonTail:
    """The part of `poisson` up to `end`. Its logarithms are less the log mass at `end`."""

    poisson: Poisson
    end: Tensor

    @property
    def is_far(self) -> Value:
        return self.poisson._mean > _FAR * (self.end + 1)

    def logp(self, x: Value) -> Value:
        steps = self.end - x
        return math.log_poch(x + 1, steps) - times(steps, log_of(self.poisson._mean))

    def log_mass(self, above: Tensor | None, up_to: Tensor | None) -> Value:
        """That of an interval within the tail."""
        first, last = -1 if above is None else above, self.end if up_to is None else up_to
        inverse, rest = math.exp(-log_of(self.poisson._mean)), 0.0
        for k in reversed(range(_TERMS)):
            rest = math.where(last - k - 1 > first, (last - k) * inverse * (1 + rest), 0.0)
        return math.where(last > first, self.logp(last) + math.log1p(rest), -np.inf)
