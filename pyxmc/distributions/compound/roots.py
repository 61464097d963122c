"""Inverting many CDFs at once, over the whole range of f64 and across jumps and flat stretches."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pyxmc.distributions.formulas.variates import HUGE
from pyxmc.errors import ModelError

type Increasing = Callable[[np.ndarray], np.ndarray]
type Pair = tuple[np.ndarray, np.ndarray]

_SIGN = np.uint64(1 << 63)
_TOLERANCE = 1e-10  # of a tail's probability, relative


@dataclass
class _Brackets:
    """Intervals (low, high] in which increasing functions reach zero."""

    rows: np.ndarray
    low: np.ndarray
    high: np.ndarray
    at_low: np.ndarray
    at_high: np.ndarray
    tolerance: np.ndarray
    last: np.ndarray  # the function's latest value
    stalled: np.ndarray  # whether the latest step interpolated, and did not halve that value

    def only(self, chosen: np.ndarray) -> _Brackets:
        return _Brackets(*(array[chosen] for array in vars(self).values()))

    def is_open(self, whole: bool) -> np.ndarray:
        return np.asarray(self.high - self.low > whole) & (_rank(self.high) - _rank(self.low) > 1)

    def guess(self, reach: float, whole: bool) -> np.ndarray:
        low, high = self.low, self.high
        # Halving the count of floats between the ends takes at most 64 steps; halving a distance, 1,025.
        middle = _float(_rank(low) + (_rank(high) - _rank(low)) // 2)
        secant = low + (high - low) * (self.at_low / (self.at_low - self.at_high))
        x = np.where(self.stalled | ~np.isfinite(secant), middle, secant)
        # Step out to finite ends first, so that no CDF is asked about 1e150 without need.
        outward = np.where(low > -np.inf, low + reach, np.where(high < np.inf, high - reach, 0))
        x = np.where((low > -np.inf) & (high < np.inf), x, outward)
        x = np.clip(np.floor(x), low + 1, high - 1) if whole else x
        return np.asarray(np.clip(x, np.nextafter(low, np.inf), np.nextafter(high, -np.inf)))

    def narrow(self, x: np.ndarray, value: np.ndarray, moving: np.ndarray, whole: bool) -> None:
        below, found = moving & (value < 0), moving & (abs(value) < self.tolerance) & (not whole)
        # Anderson and Björck's regula falsi: an end that stays twice loses weight, so that both close in.
        ratio = value / self.last
        weight = np.where(ratio > 0, np.where(ratio < 1, 1 - ratio, 0.5), 1.0)
        self.at_low = np.where(below, value, self.at_low * weight)
        self.at_high = np.where(below, self.at_high * weight, value)
        self.low = np.where(below | found, x, self.low)
        self.high = np.where((moving & ~below) | found, x, self.high)
        self.stalled, self.last = ~self.stalled & ~(abs(ratio) < 0.5), value


@np.errstate(all="ignore")
def first_root(
    of_rows: Callable[[np.ndarray], Increasing], ends: Pair, at_ends: Pair, whole: bool
) -> np.ndarray:
    """For each row, the least number in (low, high] at which an increasing function is not negative.

    `of_rows` makes that function for some rows, so that the few that are slow do not keep the rest at work.
    """
    count = len(ends[0])
    tolerance = _TOLERANCE * np.minimum(-at_ends[0], at_ends[1])
    state = _Brackets(
        np.arange(count), *ends, *at_ends, tolerance, np.full(count, np.inf), np.zeros(count, bool)
    )
    roots, reach, function = np.array(state.high), 1.0, None
    while (moving := state.is_open(whole)).any():
        if function is None or np.count_nonzero(~moving) > max(moving.size / 2, 1000):
            state, moving = state.only(moving), moving[moving]
            function = of_rows(state.rows)
        x = state.guess(reach, whole)
        if (failed := np.isnan(value := function(x)) & moving).any():
            raise ModelError(f"A log CDF is NaN at {x[failed][0]:g}, so it cannot be inverted.")
        state.narrow(x, value, moving, whole)
        roots[state.rows], reach = state.high, 16 * reach
    return np.minimum(roots, HUGE)


def _rank(x: np.ndarray) -> np.ndarray:
    """The place of each float in the order of all floats, with the two zeros as one."""
    bits = np.abs(x).view(np.uint64)
    return np.where(x < 0, _SIGN - bits, _SIGN + bits)


def _float(rank: np.ndarray) -> np.ndarray:
    return np.where(rank < _SIGN, -(_SIGN - rank).view(np.float64), (rank - _SIGN).view(np.float64))
