"""Exact draws from a truncated distribution: by rejection where that is quick, else by inverting the CDF."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pyxmc import graph
from pyxmc.distributions.base import Distribution
from pyxmc.errors import ModelError
from pyxmc.graph import Shape
from pyxmc.math.tensor import Tensor

_SMALLEST_ACCEPTANCE = 0.1
_SIGN = np.uint64(1 << 63)


def draw_between(
    rng: np.random.Generator,
    distribution: Distribution,
    size: Shape,
    bounds: tuple[np.ndarray, np.ndarray],
    log_mass: np.ndarray,
    rounds: int,
) -> np.ndarray:
    """Draws given that `bounds[0] < X <= bounds[1]`, an event of log probability `log_mass`."""
    above, up_to, log_mass = (np.broadcast_to(array, size).ravel() for array in (*bounds, log_mass))
    for empty in np.flatnonzero(~(log_mass > -np.inf)):
        raise ModelError(
            f"{type(distribution).__name__} has no mass in ({above[empty]:g}, {up_to[empty]:g}], "
            "so its truncation cannot be drawn from."
        )
    draws = np.full(log_mass.shape, np.nan)
    pending = np.flatnonzero(log_mass > np.log(_SMALLEST_ACCEPTANCE))
    while distribution.can_draw and pending.size and (rounds := rounds - 1) >= 0:
        proposals = distribution.select(pending, size).draw_batch(rng, pending.shape)
        inside = (proposals > above[pending]) & (proposals <= up_to[pending])
        draws[pending[inside]] = proposals[inside]
        pending = pending[~inside]
    if (rest := np.flatnonzero(np.isnan(draws))).size:
        part = distribution.select(rest, size)
        draws[rest] = _invert(rng, part, above[rest], up_to[rest], log_mass[rest])
    return draws.reshape(size)


def _invert(
    rng: np.random.Generator, part: Distribution, above: np.ndarray, up_to: np.ndarray, log_mass: np.ndarray
) -> np.ndarray:
    uniform = (rng.integers(1 << 52, size=above.shape) + 0.5) * 2.0**-52  # never 0 or 1
    log_below = np.logaddexp(part.logcdf(above), np.log(uniform) + log_mass)
    log_beyond = np.logaddexp(part.logccdf(up_to), np.log1p(-uniform) + log_mass)
    draws = np.empty(above.shape)
    # Each draw is found in its smaller tail, whose logarithm keeps its digits.
    left = log_below < log_beyond
    sides: list[tuple[np.ndarray, Callable[[Distribution, Tensor], Tensor], np.ndarray]] = [
        (np.flatnonzero(left), lambda each, x: each.logcdf(x), log_below),
        (np.flatnonzero(~left), lambda each, x: -each.logccdf(x), -log_beyond),
    ]
    for rows, increasing, levels in sides:
        if rows.size:
            x = graph.placeholder(rows.shape)
            excess = increasing(part.select(rows), Tensor(x)) - levels[rows]
            function = graph.Interpreter(graph.optimise(graph.Function((x,), (excess.node,))))
            draws[rows] = _first_root(function, above[rows], up_to[rows], part.support.discrete)
    return draws


def _first_root(function: graph.Interpreter, low: np.ndarray, high: np.ndarray, whole: bool) -> np.ndarray:
    """The least number in (low, high] at which an increasing function is not negative."""

    def narrowed(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (excess,) = function(x)
        if np.isnan(excess).any():
            raise ModelError(f"A log CDF is NaN at {x[np.isnan(excess)][0]:g}, so it cannot be inverted.")
        inside = (low < x) & (x < high)
        return np.where(inside & (excess < 0), x, low), np.where(inside & (excess >= 0), x, high)

    # Step out to finite ends first, so that no CDF is asked about 1e150 without need.
    for reach in 16.0 ** np.arange(256):
        if (np.isfinite(low) & np.isfinite(high)).all():
            break
        low, high = narrowed(
            np.where(np.isfinite(low), low + reach, np.where(high < np.inf, high - reach, 0))
        )
    # Halving the count of floats between the ends takes at most 64 steps; halving a distance, 1,025.
    for _ in range(1025):
        first, last = _rank(low), _rank(high)
        if ((last - first <= 1) | (whole and high - low <= 1)).all():
            break
        low, high = narrowed(np.floor(low / 2 + high / 2) if whole else _float(first + (last - first) // 2))
    return high


def _rank(x: np.ndarray) -> np.ndarray:
    """The place of each float in the order of all floats, with the two zeros as one."""
    bits = np.abs(x).view(np.uint64)
    return np.where(x < 0, _SIGN - bits, _SIGN + bits)


def _float(rank: np.ndarray) -> np.ndarray:
    return np.where(rank < _SIGN, -(_SIGN - rank).view(np.float64), (rank - _SIGN).view(np.float64))
