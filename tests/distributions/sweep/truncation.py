"""The references of any row's truncation, and the error that the manual allows in it."""

import functools
from dataclasses import dataclass, replace

import mpmath as mp
import numpy as np

from pyxmc import graph
from tests.distributions.rows_compound import between
from tests.distributions.table import Row


def _floats(values):
    return [np.asarray(value, float) for value in values]


@dataclass(frozen=True)
class Truncation:
    """Its arguments are the row's, then the two bounds."""

    row: Row
    step: int  # 1 if it is discrete, since the lower bound is included

    @functools.cached_property
    def _first(self):
        """The least value, below which a row's tails have no meaning."""
        support = self.row.make(self.row.cases[0][0]).support
        fixed = self.step and "lower" not in self.row.names
        return float(graph.evaluate([support.lower])[0]) if fixed else -np.inf

    @functools.cached_property
    def _one_part(self):
        """The row, for where all the weight is on one part. A nudge could make another weight negative."""
        return replace(self.row, fixed=f"{self.row.fixed} psi w")

    def _tails(self, parameters):
        return lambda x: self.row.tails(x, *parameters) if x >= self._first else (mp.mpf(0), mp.mpf(1))

    def _parts(self, first, *rest):
        """The weight and the parameters of each part of a mixture, between whose modes the CDF is flat."""
        if self.row.arguments[1] not in ("psi", "w"):
            return [(1, [first, *rest])]
        weights = [*np.ravel(first), 1 - np.sum(first)]
        corners = np.eye(len(weights), len(weights) - 1).astype(object) * mp.mpf(1)
        return [
            (w, [corner.reshape(np.shape(first))[()], *rest])
            for w, corner in zip(weights, corners, strict=True)
        ]

    def _mass(self, parameters, above, up_to):
        if self.row.distribution == "Categorical":
            values = [k for k in range(len(parameters[0])) if above < k <= up_to]
            return mp.fsum(mp.exp(self.row.logp(mp.mpf(k), *parameters)) for k in values)
        return mp.fsum(w * between(self._tails(part), above, up_to) for w, part in self._parts(*parameters))

    def logp(self, x, *arguments):
        *parameters, low, high = arguments
        return self.row.logp(x, *parameters) - mp.log(self._mass(parameters, low - self.step, high))

    def tails(self, x, *arguments):
        *parameters, low, high = arguments
        lower, upper = self._mass(parameters, low - self.step, x), self._mass(parameters, x, high)
        return lower / (lower + upper), upper / (lower + upper)

    def _terms(self, parameters, above, up_to):
        """The tails from which an interval's mass is made: a point, a method, and their ratio to that mass."""
        exact = [np.vectorize(mp.mpf, otypes=[object])(each)[()] for each in parameters]
        ends = [mp.mpf(float(end)) for end in (above, up_to)]
        mass = self._mass(exact, *ends)
        for weight, part in self._parts(*exact) if mass else ():
            low, high = (self._tails(part)(end) if mp.isfinite(end) else (end > 0, end < 0) for end in ends)
            side = int(high[0] >= low[1])
            for end, tails in zip(ends, (low, high), strict=True):
                if all(tails):
                    point = self._one_part.point(_floats([end, *part]), self.row.methods)
                    yield point, self.row.methods[1 + side], float(weight * tails[side] / mass)

    @mp.workdps(300)
    def cancellation(self, point):
        """A truncation subtracts logarithms and tails, so its error is a share of theirs, not of the result."""
        x, *parameters, low, high = point.arguments
        kept = list(self._terms(parameters, low - self.step, high))
        own = [(self.row.point([x, *parameters], ["logp"]), "logp", 1)]
        lower_is_smaller = point.answers["logcdf"].value < point.answers["logccdf"].value
        smaller = list(self._terms(parameters, *((low - self.step, x) if lower_is_smaller else (x, high))))

        def rounding(terms):
            return 2e-13 * sum(
                ratio * (1 + abs(at.answers[m].value) + at.sensitivity(m)) for at, m, ratio in terms
            )

        def allowed(method, position):
            masses = kept + (smaller if method != "logp" else [])
            if rounding(masses) > 10:  # no digit of a mass is left
                return np.inf
            error = rounding(masses + own) * (
                1 if method == "logp" else min(1, 2 * abs(point.answers[method].value))
            )
            if position is None:
                return error
            of_row = position if position <= len(parameters) else 0  # a bound is a value of the row
            slopes = sum(
                min(ratio, 1) * np.max(abs(at.answers[m].gradient.get(of_row, 0)))
                for at, m, ratio in masses + own
            )
            size = abs(point.arguments[position])
            return 10 * error * (slopes + 1 / np.where(size > 0, size, np.inf))

        return allowed
