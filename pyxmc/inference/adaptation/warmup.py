"""The three stages of warm-up.

1. Each chain finds its own way in, with short windows, shallow trees and a diagonal metric of its own.
   If even those trees are cut short, the chains share a richer metric already.
2. Windows that double in length are pooled across chains into one metric, and one form of centring.
3. Both are frozen and the step size settles.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyxmc.inference.adaptation.choice import MOST_LOW_RANK, Choice, Chooser
from pyxmc.inference.adaptation.installing import copy_step_sizes, install_metric, use_model_coordinates
from pyxmc.inference.adaptation.metrics import Metric, diagonal_variance
from pyxmc.inference.adaptation.recentring import Recentring
from pyxmc.inference.adaptation.settling import RISING_TARGETS, Settling
from pyxmc.inference.adaptation.stragglers import log_masses, stalled, stragglers
from pyxmc.inference.adaptation.windows import Window, disagree, has_long_trees, is_climbing, run_window
from pyxmc.inference.options import Options
from pyxmc.inference.runner import Runner
from pyxmc.inference.scouting import Finding

_APPROACH_WINDOW = 10
_LONGEST_APPROACH = 200
_LONGEST_SCOUTING = 50
_APPROACH_DEPTH = 6
_FIRST_POOLED_WINDOW = 15
_FIRST_POOLED_DEPTH = 8
_LONGEST_POOLED_WINDOW = 240
_ENOUGH_POOLED_DRAWS = 200  # in the last window, over all chains
_SETTLED_GAIN = 1.3  # a new metric that is predicted to gain less than this ends the stage
# Dual averaging raises the log of the step by at most 1 - target a draw, so a collapsed step would stay so.
_HIGHEST_AVERAGING_TARGET = 0.95


@dataclass(frozen=True)
class Adapted:
    """What warm-up decided."""

    draws: int
    metric: str
    target_accept: float
    restarted_chains: int


class WarmUp:
    def __init__(
        self, runner: Runner, options: Options, chooser: Chooser, recentring: Recentring | None = None
    ) -> None:
        self.runner, self.chains, self.options, self.chooser = runner, runner.chains, options, chooser
        self.recentring = recentring
        self.target = min(options.target_accept or RISING_TARGETS[0], _HIGHEST_AVERAGING_TARGET)
        self.nearly_normal = False
        self.restarted = np.zeros(options.chains, bool)
        self.last: Window | None = None
        gradient = self.chains.read("chosen_point_gradient")
        self.variances = 1.0 / np.clip(np.abs(gradient), 1.0, 1e200)  # a row for each chain
        self.metric: Metric | None = None  # once the chains share one
        self.first_step = 0.25 / gradient.shape[1] ** 0.25
        self.chains.configure(target_accept=self.target, adapts_step=True)
        self.chains.write(
            inverse_metric=self.variances,
            step_size=self.first_step,
            shrinkage_target=math.log(10 * self.first_step),
            log_step_average=math.log(self.first_step),
        )

    def scout(self) -> Finding:
        """Run the first stage alone, report the best chain, and wind the chains back."""
        with np.errstate(all="ignore"):
            self._approach(_LONGEST_SCOUTING, may_share=False)
        assert self.last is not None
        best = int(np.argmax(log_masses(self.last.logp, self.variances)))
        finding = Finding(self.chains.read("chosen_point")[best], self.last.logp[best], self.variances[best])
        self.chains.write(draw=0, updates=0.0, averaged=0.0, error_average=0.0)
        self.runner.draw = 0
        return finding

    def run(self, findings: Sequence[Finding] = ()) -> Adapted:
        tune = self.options.tune
        with np.errstate(all="ignore"):
            self._approach(_LONGEST_APPROACH if tune is None else int(0.3 * tune), may_share=True)
            if findings:
                self._follow(max(findings, key=lambda finding: finding.log_mass))
            self._pool(None if tune is None else int(0.85 * tune))
            self.chains.configure(max_depth=self.options.max_treedepth)
            log_steps = self.chains.read("log_step_average")
            settling = Settling(self.runner, self.options, log_steps, self.target, self.nearly_normal)
            settling.run(tune)
        self.chains.write(step_size=np.exp(settling.log_steps))
        kind = "diag" if self.metric is None else self.metric.kind
        if self.options.metric != "auto" and kind != "diag":
            kind = self.options.metric
        return Adapted(self.runner.draw, kind, settling.target, int(self.restarted.sum()))

    def _window(self, draws: int, depth: int | None = None) -> tuple[Window, bool]:
        """Run a window, and say whether the chains were still climbing in it."""
        limit = self.options.max_treedepth
        self.chains.configure(max_depth=min(limit, depth or limit))
        window = run_window(self.runner, draws, self.options.chains)
        self.variances = diagonal_variance(window.variance, window.gradient_variance, self.variances)
        climbing, self.last = is_climbing(window, self.last), window
        return window, climbing

    def _approach(self, until: int, may_share: bool) -> None:
        climbing, everyone = True, np.ones(self.options.chains, bool)
        while climbing and self.runner.draw + _APPROACH_WINDOW <= until:
            window, climbing = self._window(_APPROACH_WINDOW, _APPROACH_DEPTH)
            if may_share and (self.metric is not None or has_long_trees(window)):
                # Gradients give a quadratic's curvature wherever they are taken, so climbing does no harm.
                metric = self._pooled_metric(window, everyone).metric
                if metric.rank or self.metric is not None:
                    self._install(metric, window, ~everyone, ~everyone)
                    continue
            self.chains.write(inverse_metric=self.variances)

    def _follow(self, finding: Finding) -> None:
        """If a scout did far better than every chain, move the worst there. The rest follow only if they stall."""
        if self.last is None or not finding.dwarfs(self.last.logp, self.variances):
            return
        worst, points = int(np.argmin(self.last.logp)), self.chains.read("chosen_point")
        points[worst], self.variances[worst] = finding.point, finding.variances
        self.metric = None
        self.chains.write(inverse_metric=self.variances)
        use_model_coordinates(self.runner, points)
        self.restarted[worst] = True

    def _pool(self, until: int | None) -> None:
        """With no `until` it goes on until the metric has settled."""
        draws, first = _FIRST_POOLED_WINDOW, True
        while (
            draws <= _LONGEST_POOLED_WINDOW if until is None else until - self.runner.draw >= _APPROACH_WINDOW
        ):
            if until is not None and until - self.runner.draw < 3 * draws:
                draws = until - self.runner.draw  # the next window would not fit
            previous = None if first else self.last  # a straggler first gets the pooled metric
            window, climbing = self._window(draws, _FIRST_POOLED_DEPTH if first else None)
            behind, old = stragglers(window, self.variances), self.metric
            stuck = stalled(window, previous, behind)
            if self.recentring and (change := self.recentring.adapt(window, ~behind)):
                window = self.last = change.window
                self.variances = diagonal_variance(window.variance, window.gradient_variance, self.variances)
                climbing |= change.large
            choice = self._pooled_metric(window, ~behind)
            self._install(choice.metric, window, behind, stuck)
            self.nearly_normal = choice.nearly_normal
            at_rest = until is None and not (climbing or behind.any() or disagree(window))
            if at_rest and self._has_settled(window, old, choice):
                return
            # A metric that already serves need not be refined on the way to a window that is long enough.
            skips = first and at_rest and not has_long_trees(window) and self._is_short(2 * draws)
            draws, first = (4 if skips else 2) * draws, False

    def _is_short(self, draws: int) -> bool:
        return draws < 2 * _FIRST_POOLED_WINDOW or draws * self.options.chains < _ENOUGH_POOLED_DRAWS

    def _has_settled(self, window: Window, old: Metric | None, choice: Choice) -> bool:
        if choice.nearly_normal:
            return True
        new = choice.metric
        if old is None or self._is_short(window.draws):
            return False
        # New directions fit the samples that they came from, so their gain alone could be noise.
        if np.abs(np.log(new.variance / old.variance)).max() < 1.0:
            return True
        samples = [rows.reshape(-1, rows.shape[-1]) for rows in (window.points, window.gradients)]
        return self.chooser.cost(old, *samples) < _SETTLED_GAIN * self.chooser.cost(new, *samples)

    def _pooled_metric(self, window: Window, pooled: np.ndarray) -> Choice:
        # Variances within chains, so that chains in different modes do not inflate the metric.
        points = window.variance[pooled].mean(axis=0)
        gradients = window.gradient_variance[pooled].mean(axis=0)
        variance = diagonal_variance(points, gradients, self.variances[np.argmax(pooled)])
        return self.chooser.choose(window, pooled, variance, self.metric)

    def _install(self, metric: Metric, window: Window, behind: np.ndarray, stuck: np.ndarray) -> None:
        """Give every chain the metric, and restart those that are stuck from where the leaders are."""
        points = self.chains.read("chosen_point")
        if stuck.any():
            donors = np.resize(np.flatnonzero(~behind), stuck.sum())
            points[stuck] = points[donors]
            copy_step_sizes(self.chains, stuck, donors)
            self.restarted |= stuck
        capacity = rank_capacity(self.options.metric, points.shape[1])
        install_metric(self.runner, metric, points, window.mean[~behind].mean(axis=0), capacity)
        self.metric = metric


def rank_capacity(metric: str, dim: int) -> int:
    """The most directions that a metric of this kind can have."""
    return {"diag": 1, "dense": dim}.get(metric, min(dim, MOST_LOW_RANK))
