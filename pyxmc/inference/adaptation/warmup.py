"""The three stages of warm-up.

1. Each chain finds its own way in, with short windows, shallow trees and a diagonal metric of its own.
2. Windows that double in length are pooled across chains into one metric, and one form of centring.
3. Both are frozen and the step size settles.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyxmc.inference.adaptation.choice import MOST_LOW_RANK, Chooser
from pyxmc.inference.adaptation.installing import copy_step_sizes, fix_step_sizes, install_metric
from pyxmc.inference.adaptation.metrics import Metric, diagonal_variance
from pyxmc.inference.adaptation.recentring import Recentring
from pyxmc.inference.adaptation.stragglers import log_masses, stalled, stragglers
from pyxmc.inference.adaptation.windows import Window, disagree, is_climbing, run_window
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
_FINAL_WINDOW = 40
_RISING_TARGETS = (0.8, 0.9, 0.95, 0.99)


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
        self.target = options.target_accept or _RISING_TARGETS[0]
        self.restarted = np.zeros(options.chains, bool)
        self.last: Window | None = None
        gradient = self.chains.read("chosen_point_gradient")
        self.variances = 1.0 / np.clip(np.abs(gradient), 1.0, 1e200)  # a row for each chain
        self.metric: Metric | None = None  # once the chains share one
        self.first_step = 0.25 / gradient.shape[1] ** 0.25
        self.chains.configure(target_accept=self.target)
        self.chains.write(
            inverse_metric=self.variances,
            step_size=self.first_step,
            shrinkage_target=math.log(10 * self.first_step),
            log_step_average=math.log(self.first_step),
        )

    def scout(self) -> Finding:
        """Run the first stage alone, report the best chain, and wind the chains back."""
        with np.errstate(all="ignore"):
            self._approach(_LONGEST_SCOUTING)
        assert self.last is not None
        best = int(np.argmax(log_masses(self.last.logp, self.variances)))
        finding = Finding(self.chains.read("chosen_point")[best], self.last.logp[best], self.variances[best])
        self.chains.write(draw=0, updates=0.0, averaged=0.0, error_average=0.0)
        self.runner.draw = 0
        return finding

    def run(self, findings: Sequence[Finding] = ()) -> Adapted:
        tune = self.options.tune
        with np.errstate(all="ignore"):
            self._approach(_LONGEST_APPROACH if tune is None else int(0.3 * tune))
            if findings:
                self._follow(max(findings, key=lambda finding: finding.log_mass))
            self._pool(None if tune is None else int(0.85 * tune))
            self._settle_step_size(tune)
        # Dual averaging begins by trying steps that are far too large, and needs a few draws to come back.
        fix_step_sizes(
            self.chains, largest=self.first_step if self.runner.draw < _APPROACH_WINDOW else math.inf
        )
        self.chains.configure(max_depth=self.options.max_treedepth)
        kind = "diag" if self.metric is None else self.metric.kind
        if self.options.metric != "auto" and kind != "diag":
            kind = self.options.metric
        return Adapted(self.runner.draw, kind, self.target, int(self.restarted.sum()))

    def _window(self, draws: int, depth: int | None = None) -> tuple[Window, bool]:
        """Run a window, and say whether the chains were still climbing in it."""
        limit = self.options.max_treedepth
        self.chains.configure(max_depth=min(limit, depth or limit))
        window = run_window(self.runner, draws, self.options.chains)
        self.variances = diagonal_variance(window.variance, window.gradient_variance, self.variances)
        climbing, self.last = is_climbing(window, self.last), window
        return window, climbing

    def _approach(self, until: int) -> None:
        climbing = True
        while climbing and self.runner.draw + _APPROACH_WINDOW <= until:
            _, climbing = self._window(_APPROACH_WINDOW, _APPROACH_DEPTH)
            self.chains.write(inverse_metric=self.variances)

    def _follow(self, finding: Finding) -> None:
        """If a scout did far better than every chain, move the worst there. The rest follow only if they stall."""
        if self.last is None or not finding.dwarfs(self.last.logp, self.variances):
            return
        worst, points = int(np.argmin(self.last.logp)), self.chains.read("chosen_point")
        points[worst], self.variances[worst] = finding.point, finding.variances
        self.chains.write(inverse_metric=self.variances)
        self.runner.move_to(points)
        self.restarted[worst] = True

    def _pool(self, until: int | None) -> None:
        """With no `until` it goes on until the metric has settled."""
        draws = _FIRST_POOLED_WINDOW
        while (
            draws <= _LONGEST_POOLED_WINDOW if until is None else until - self.runner.draw >= _APPROACH_WINDOW
        ):
            if until is not None and until - self.runner.draw < 3 * draws:
                draws = until - self.runner.draw  # the next window would not fit
            previous = None if self.metric is None else self.last  # a straggler first gets the pooled metric
            window, climbing = self._window(draws, _FIRST_POOLED_DEPTH if self.metric is None else None)
            behind, old = stragglers(window, self.variances), self.metric
            stuck = stalled(window, previous, behind)
            if self.recentring and (change := self.recentring.adapt(window, ~behind)):
                window = self.last = change.window
                self.variances = diagonal_variance(window.variance, window.gradient_variance, self.variances)
                climbing |= change.large
            new = self._pooled_metric(window, ~behind)
            self._install(new, window, behind, stuck)
            enough = draws >= 2 * _FIRST_POOLED_WINDOW and draws * (~behind).sum() >= _ENOUGH_POOLED_DRAWS
            if until is None and old is not None and enough and not (climbing or behind.any()):
                samples = [rows.reshape(-1, rows.shape[-1]) for rows in (window.points, window.gradients)]
                # New directions fit the samples that they came from, so their gain alone could be noise.
                drift = np.abs(np.log(new.variance / old.variance)).max()
                gain = self.chooser.cost(old, *samples) / self.chooser.cost(new, *samples)
                if (gain < _SETTLED_GAIN or drift < 1.0) and not disagree(window, ~behind):
                    return
            draws *= 2

    def _pooled_metric(self, window: Window, pooled: np.ndarray) -> Metric:
        # Variances within chains, so that chains in different modes do not inflate the metric.
        points = window.variance[pooled].mean(axis=0)
        gradients = window.gradient_variance[pooled].mean(axis=0)
        variance = diagonal_variance(points, gradients, self.variances[np.argmax(pooled)])
        return self.chooser.choose(window, pooled, variance)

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

    def _settle_step_size(self, tune: int | None) -> None:
        """With no target from the user, divergences raise it, for as long as there are draws to spare."""
        higher = [
            target for target in _RISING_TARGETS if target > self.target and not self.options.target_accept
        ]
        draws = max(_FINAL_WINDOW, _ENOUGH_POOLED_DRAWS // self.options.chains)
        while (left := math.inf if tune is None else tune - self.runner.draw) > 0:
            self.chains.write(averaged=0.0)
            may_repeat = tune is None or (higher and left >= 2 * draws)
            window, _ = self._window(draws if may_repeat else int(left))
            divergences = self.chains.read("cautious_divergences").sum()
            if higher and may_repeat and divergences >= max(2, 0.004 * window.draws * self.options.chains):
                self.target = higher.pop(0)
                self.chains.configure(target_accept=self.target)
            elif tune is None:
                break
            else:
                higher.clear()


def rank_capacity(metric: str, dim: int) -> int:
    """The most directions that a metric of this kind can have."""
    return {"diag": 1, "dense": dim}.get(metric, min(dim, MOST_LOW_RANK))
