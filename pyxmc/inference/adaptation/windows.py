"""What the chains report of one window of warm-up."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from pyxmc.inference.adaptation.spreads import Spread, spread_of
from pyxmc.inference.nuts import NUTS
from pyxmc.inference.runner import Runner

_MOST_SAMPLES = 512  # draws and gradients kept of a window, over all chains
_SURELY_LONG = 45  # steps a draw


@dataclass(frozen=True)
class Window:
    """Each array has the chains along its first axis. The samples are centred on their own chain's mean."""

    draws: int
    logp: np.ndarray
    steps: np.ndarray
    mean: np.ndarray
    spread: Spread
    points: np.ndarray
    gradients: np.ndarray


def samples_a_chain(chains: int) -> int:
    return math.ceil(_MOST_SAMPLES / chains)


def run_draws(runner: Runner, draws: int) -> None:
    """A window of which only the moments in the chains' state are wanted."""
    runner.advance(draws, thin=draws + 1, warming_up=True)


def run_window(runner: Runner, draws: int, chains: int) -> Window:
    thin = math.ceil(draws / min(samples_a_chain(chains), runner.trace_rows // 2))
    rows = runner.advance(draws, thin, warming_up=True)[:, :, NUTS.trace_prefix :]
    read = runner.chains.read
    mean = read("point_mean")
    return Window(
        draws=draws,
        logp=read("logp_mean"),
        steps=read("steps_mean"),
        mean=mean,
        spread=spread_of(runner.chains, chains, draws),
        points=rows[:, 0::2] - mean[:, None],
        gradients=rows[:, 1::2] - read("gradient_mean")[:, None],
    )


def is_climbing(window: Window, previous: Window | None) -> bool:
    """Whether chains are still on their way in. At rest the log density has a variance of about dim / 2."""
    if previous is None:
        return True
    margin = 1.0 + 2.0 * math.sqrt(window.mean.shape[1] / 2)
    return bool(np.mean(window.logp - previous.logp > margin) > 0.05)


def disagree(window: Window) -> bool:
    """Whether the chains' means differ by more than their spread, in some dimension."""
    within, _ = window.spread.pooled(np.ones(len(window.logp), bool))
    return bool((window.mean.var(axis=0) > 0.7 * within).any())


def has_long_trees(window: Window) -> bool:
    """Whether the metric is holding the chains back. A standard normal takes about 2 dim^¼ steps a draw."""
    return bool(window.steps.mean() >= min(12 * window.mean.shape[1] ** 0.25, _SURELY_LONG))
