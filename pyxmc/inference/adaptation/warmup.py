"""The three stages of warm-up.

1. Each chain finds its own way in, with short windows, shallow trees and a diagonal metric of its own.
   If even those trees are cut short, the chains share a richer metric already.
2. Windows that double in length are pooled across chains into one metric, and one form of centring.
3. Both are frozen and the step size settles.

After a warm start, a trial shows whether the earlier metric and form still serve. If so, only stage 3 is left.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pyxmc.inference.adaptation.adapted import Adapted, Tuning
from pyxmc.inference.adaptation.choice import Choice, Chooser, rank_capacity
from pyxmc.inference.adaptation.installing import copy_step_sizes, install_metric
from pyxmc.inference.adaptation.metrics import Metric, diagonal_variance
from pyxmc.inference.adaptation.recentring import Recentring
from pyxmc.inference.adaptation.settling import RISING_TARGETS, Settling
from pyxmc.inference.adaptation.spreads import Fetched, Spread
from pyxmc.inference.adaptation.stragglers import log_masses, on_a_wall, stalled, stragglers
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
_TRIAL_DRAWS = 120  # of an earlier run's tuning, over all chains
_LEAST_TRIAL_ACCEPTANCE = 0.3
_LEAST_TUNE_TO_REFINE = 200  # a shorter warm-up would replace that tuning with a noisier one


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
        self._variances = 1.0 / np.clip(np.abs(gradient), 1.0, 1e200)
        self._unread: Spread | None = None
        self.metric: Metric | None = None  # once the chains share one
        self.first_step = 0.25 / gradient.shape[1] ** 0.25
        self.centre = np.zeros(gradient.shape[1])
        self.capacity = rank_capacity(options.metric, gradient.shape[1])
        self.chains.write(inverse_metric=self.variances)
        self._adapt_steps_from(self.first_step)

    @property
    def variances(self) -> np.ndarray:
        """A row for each chain. Those on a device are fetched only if needed, which pooled windows seldom do."""
        if self._unread is not None:
            self._variances, self._unread = diagonal_variance(*self._unread.of_each(), self._variances), None
        return self._variances

    def _note(self, spread: Spread) -> None:
        if isinstance(spread, Fetched):
            self._variances, self._unread = diagonal_variance(*spread.of_each(), self._variances), None
        else:
            self._unread = spread

    def _adapt_steps_from(self, step: float) -> None:
        self.chains.configure(target_accept=self.target, adapts_step=True)
        self.chains.write(
            step_size=step, shrinkage_target=math.log(10 * step), log_step_average=math.log(step)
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
            return self._settle(self.chains.read("log_step_average"), self.target, RISING_TARGETS[0])

    def run_from(self, earlier: Tuning) -> Adapted:
        """Start with an earlier run's tuning. Where it no longer serves, warm up anew from where the chains are."""
        tune, step = self.options.tune, float(np.median(earlier.step_sizes))
        with np.errstate(all="ignore"):
            if self.recentring and earlier.form is not None:
                self.recentring.adopt(self.chains, earlier.form)
            self._share(earlier.metric, self.chains.read("chosen_point"), earlier.centre)
            self.runner.advance(0, thin=1, warming_up=True)
            trial = max(_FIRST_POOLED_WINDOW, math.ceil(_TRIAL_DRAWS / self.options.chains))
            tries = tune is None or tune >= 2 * trial
            if tries and not self._serves(earlier.metric, step, trial):
                self._separate(self.chains.read("chosen_point"))
                self._adapt_steps_from(self.first_step)
                return self.run()
            log_steps, met = np.full(self.options.chains, math.log(step)), earlier.target_accept
            if tune is not None and tune >= _LEAST_TUNE_TO_REFINE:
                self._adapt_steps_from(step)
                self._pool(int(0.85 * tune))
                log_steps, met = self.chains.read("log_step_average"), self.target
            # From one rung lower, or a series of warm starts could only ever raise the target.
            lower = [target for target in RISING_TARGETS if target < earlier.target_accept] if tries else []
            return self._settle(log_steps, met, max(RISING_TARGETS[0], *(lower or [earlier.target_accept])))

    def _serves(self, metric: Metric, step: float, draws: int) -> bool:
        """Run with an earlier run's tuning, and say whether that suits this posterior."""
        self.chains.configure(adapts_step=False)
        self.chains.write(step_size=step)
        self._window(_APPROACH_WINDOW, _APPROACH_DEPTH)  # new data move the posterior
        window, climbing = self._window(draws, _FIRST_POOLED_DEPTH)
        if (
            self.chains.read("acceptance_mean").mean() < _LEAST_TRIAL_ACCEPTANCE
            or climbing
            or disagree(window)
            or stragglers(window, lambda: self.variances).any()
            or (self.recentring and self.recentring.is_far_off(self.chains, window))
        ):
            return False
        choice = self._pooled_metric(window, np.ones(self.options.chains, bool))
        self.nearly_normal = choice.nearly_normal
        return self._gains_little(window, metric, choice.metric)

    def _settle(self, log_steps: np.ndarray, met_target: float, least_target: float) -> Adapted:
        options = self.options
        self.chains.configure(max_depth=options.max_treedepth)
        settling = Settling(self.runner, options, log_steps, met_target, self.nearly_normal, least_target)
        settling.run(options.tune)
        metric = self.metric or Metric.diagonal(self.variances)
        form = self.recentring.form if self.recentring else None
        tuning = Tuning(metric, self.centre, form, np.exp(settling.log_steps), settling.target)
        self.chains.write(step_size=tuning.step_sizes)
        kind = metric.kind if options.metric == "auto" or metric.kind == "diag" else options.metric
        return Adapted(self.runner.draw, kind, int(self.restarted.sum()), tuning)

    def _window(self, draws: int, depth: int | None = None) -> tuple[Window, bool]:
        """Run a window, and say whether the chains were still climbing in it."""
        limit = self.options.max_treedepth
        self.chains.configure(max_depth=min(limit, depth or limit))
        window = run_window(self.runner, draws, self.options.chains)
        self._note(window.spread)
        climbing, self.last = is_climbing(window, self.last), window
        return window, climbing

    def _approach(self, until: int, may_share: bool) -> None:
        climbing, behind = True, np.zeros(self.options.chains, bool)
        while climbing and self.runner.draw + _APPROACH_WINDOW <= until:
            window, climbing = self._window(_APPROACH_WINDOW, _APPROACH_DEPTH)
            behind = on_a_wall(window, behind)
            if may_share and (self.metric is not None or has_long_trees(window)):
                # Gradients give a quadratic's curvature wherever they are taken, so climbing does no harm.
                metric = self._pooled_metric(window, ~behind).metric
                if metric.rank or self.metric is not None:
                    self._install(metric, window, behind, stuck=np.zeros_like(behind))
                    continue
            self.chains.write(inverse_metric=self.variances)

    def _follow(self, finding: Finding) -> None:
        """If a scout did far better than every chain, move the worst there. The rest follow only if they stall."""
        if self.last is None or not finding.dwarfs(self.last.logp, self.variances):
            return
        worst, points = int(np.argmin(self.last.logp)), self.chains.read("chosen_point")
        points[worst], self.variances[worst] = finding.point, finding.variances
        self._separate(points)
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
            behind, old = stragglers(window, lambda: self.variances), self.metric
            stuck = stalled(window, previous, behind)
            if self.recentring and (change := self.recentring.adapt(self.chains, window, ~behind)):
                window = self.last = change.window
                self._note(window.spread)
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
        if old is None or self._is_short(window.draws):
            return False
        return self._gains_little(window, old, choice.metric)

    def _gains_little(self, window: Window, old: Metric, new: Metric) -> bool:
        # New directions fit the samples that they came from, so their gain alone could be noise.
        if np.abs(np.log(new.variance / old.variance)).max() < 1.0:
            return True
        samples = [rows.reshape(-1, rows.shape[-1]) for rows in (window.points, window.gradients)]
        return self.chooser.cost(old, *samples) < _SETTLED_GAIN * self.chooser.cost(new, *samples)

    def _pooled_metric(self, window: Window, pooled: np.ndarray) -> Choice:
        # Variances within chains, so that chains in different modes do not inflate the metric.
        variance = diagonal_variance(*window.spread.pooled(pooled), self._variances[np.argmax(pooled)])
        return self.chooser.choose(window, pooled, variance, self.metric)

    def _install(self, metric: Metric, window: Window, behind: np.ndarray, stuck: np.ndarray) -> None:
        """Give every chain the metric, and restart those that are stuck from where the leaders are."""
        points = self.chains.read("chosen_point")
        if stuck.any():
            donors = np.resize(np.flatnonzero(~behind), stuck.sum())
            points[stuck] = points[donors]
            copy_step_sizes(self.chains, stuck, donors)
            self.restarted |= stuck
        self._share(metric, points, window.mean[~behind].mean(axis=0))

    def _share(self, metric: Metric, points: np.ndarray, centre: np.ndarray) -> None:
        install_metric(self.runner, metric, points, centre, self.capacity)
        self.metric, self.centre = metric, centre

    def _separate(self, points: np.ndarray) -> None:
        """Give each chain a diagonal metric of its own again."""
        install_metric(self.runner, Metric.diagonal(self.variances), points, self.centre, self.capacity)
        self.metric = None
