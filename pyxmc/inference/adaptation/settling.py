"""The last stage of warm-up: finding the step size, with steps held fixed as they will be in sampling.

Dual averaging ends below the step that meets the target, by about a sixth, and its swings cause divergences of
their own. Windows at a fixed step show the true acceptance, and the true risk.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from pyxmc.inference.adaptation.windows import run_draws
from pyxmc.inference.options import Options
from pyxmc.inference.runner import Runner

RISING_TARGETS = (0.8, 0.85, 0.9, 0.95, 0.975, 0.99)

_POWER = 2.5  # -log(acceptance) grows about as this power of the step: 2 for small steps, 3 near the limit
# Where curvature varies, the step is kept this far below the one that meets the target, as dual averaging keeps it.
_MARGIN = math.log(1.12)
_LARGEST_CHANGE = math.log(2.5)  # of the step, after one window
_SURPRISE = math.log(1.25)  # a larger change voids what earlier windows said
_ATYPICAL = math.log(2.0)  # a chain whose step is further from the median has its reasons
_STUCK = 0.3  # and so has one with a lower acceptance
_SHORTEST_WINDOW = 10
_FIRST_DRAWS = 40  # these counts are over all chains
_DRAWS_IF_NORMAL = 120  # give the step to about 4%
_DRAWS_OTHERWISE = 300
_DRAWS_IF_HARD = 500
_UNSTABLE_SHARE = 0.006  # about a tenth as many would diverge
_MOST_WINDOWS = 24


@dataclass
class _Evidence:
    """Of the windows since the last surprise."""

    draws: int = 0
    unstable: float = 0.0


class Settling:
    """`log_steps` met `met_target` so far. The target rises at unstable draws, unless the user gave it."""

    def __init__(
        self,
        runner: Runner,
        options: Options,
        log_steps: np.ndarray,
        met_target: float,
        nearly_normal: bool,
        least_target: float = RISING_TARGETS[0],
    ) -> None:
        self._runner, self._chains = runner, options.chains
        self.target = options.target_accept or least_target
        self._higher = [] if options.target_accept else [t for t in RISING_TARGETS if t > least_target]
        self.log_steps = _pooled(log_steps, _typical(log_steps)) + _change(met_target, self.target)
        self._evidence = _Evidence()
        self._nearly_normal = nearly_normal
        self._astray = False  # whether a chain with a step of its own is still far from the target

    def run(self, until: int | None) -> None:
        """With no `until` it goes on until the step has settled."""
        self._runner.chains.configure(adapts_step=False)
        for windows_left in reversed(range(_MOST_WINDOWS)):
            known, needed = self._evidence.draws, self._needed
            wanted = min(needed - known, needed // 2 + _FIRST_DRAWS) if known else _FIRST_DRAWS
            draws = max(_SHORTEST_WINDOW, math.ceil(wanted / self._chains))
            left = math.inf if until is None else until - self._runner.draw
            settled = wanted <= 0 and not self._astray
            if left <= 0 or (until is None and settled):
                return
            if until is not None and (settled or left < draws + _SHORTEST_WINDOW or not windows_left):
                draws = int(left)
            self._window(draws)
            if self._higher and self._is_unstable():
                met, self.target = self.target, self._higher.pop(0)
                self.log_steps += _change(met, self.target)
                self._evidence, self._nearly_normal = _Evidence(), False

    @property
    def _needed(self) -> int:
        """Draws of evidence, over all chains. A model that has proved hard is watched for longer."""
        if self._nearly_normal:
            return _DRAWS_IF_NORMAL
        return _DRAWS_IF_HARD if self._higher and self.target >= RISING_TARGETS[2] else _DRAWS_OTHERWISE

    def _is_unstable(self) -> bool:
        draws = max(_DRAWS_OTHERWISE, self._needed, self._evidence.draws)
        return self._evidence.unstable >= _UNSTABLE_SHARE * draws

    def _window(self, draws: int) -> None:
        chains, log_steps = self._runner.chains, self.log_steps
        chains.write(step_size=np.exp(log_steps))
        run_draws(self._runner, draws)
        acceptance, near_median = chains.read("acceptance_mean"), _typical(log_steps)
        typical = near_median & (acceptance > min(_STUCK, self.target / 2))
        if 2 * typical.sum() <= self._chains:  # then it is the step that is wrong, and not a chain
            typical = near_median
        margin = 0.0 if self._nearly_normal else _MARGIN
        change = float(_change(acceptance[typical].mean(), self.target)) - margin
        count = draws * self._chains
        if abs(change) > _SURPRISE and count >= _SHORTEST_WINDOW:
            self._evidence, share = _Evidence(), 1.0
        else:
            self._evidence.draws += count
            self._evidence.unstable += chains.read("unstable_draws").sum()
            share = count / max(self._evidence.draws, _SHORTEST_WINDOW)
        common, own = log_steps[typical].mean(), _change(acceptance, self.target)
        self._astray = bool((np.abs(own[~near_median]) >= _LARGEST_CHANGE).any())
        # A step that collapsed on the way in may be short by many orders, which its acceptance cannot show.
        own = np.where(own >= _LARGEST_CHANGE, np.maximum(own, (common - log_steps) / 2), own)
        own = (own - margin) * min(1, draws / _SHORTEST_WINDOW)
        self.log_steps = np.where(typical, common + share * change, log_steps + own)


def _typical(log_steps: np.ndarray) -> np.ndarray:
    return np.abs(log_steps - np.sort(log_steps)[len(log_steps) // 2]) < _ATYPICAL


def _pooled(log_steps: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """The mean over chains is less noisy than each one's own."""
    return np.where(typical, log_steps[typical].mean(), log_steps)


def _change(acceptance: np.ndarray | float, target: float) -> np.ndarray:
    """In the log of the step, to get from one acceptance to another."""
    loss = -np.log(np.clip(acceptance, 1e-300, 1 - 1e-15))
    return np.clip(np.log(-math.log(target) / loss) / _POWER, -_LARGEST_CHANGE, _LARGEST_CHANGE)
