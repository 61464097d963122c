"""Putting the host's decisions into the chains' state."""

from __future__ import annotations

import math

import numpy as np

from pyxmc.backends import Chains
from pyxmc.inference.adaptation.metrics import Metric
from pyxmc.inference.runner import Runner


def install_metric(
    runner: Runner, metric: Metric, points: np.ndarray, centre: np.ndarray, capacity: int
) -> None:
    """Give every chain the metric, and put the chains at `points` in the coordinates that it defines."""
    chains, scale = runner.chains, np.sqrt(metric.variance)
    chains.write(inverse_metric=metric.variance)
    if metric.rank == 0:
        chains.configure(rank=0, shift=0.0)
        runner.move_to(points)
        return
    padding = np.zeros((capacity - metric.rank, len(scale)))
    stretches = metric.directions * scale * (np.sqrt(metric.eigenvalues) - 1)[:, None]
    chains.configure(
        rank=metric.rank,
        shift=centre,
        projections=np.concatenate([metric.directions / scale, padding]),
        stretches=np.concatenate([stretches, padding]),
    )
    runner.move_to(metric.whiten(points - centre) * scale)


def copy_step_sizes(chains: Chains, receivers: np.ndarray, donors: np.ndarray) -> None:
    for name in ("step_size", "error_average", "log_step_average"):
        values = chains.read(name)
        values[receivers] = values[donors]
        chains.write(**{name: values})


def fix_step_sizes(chains: Chains, largest: float = math.inf) -> None:
    """The mean over chains is less noisy than each one's own. A chain far from it has its reasons."""
    log_steps = chains.read("log_step_average")
    typical = np.abs(log_steps - np.sort(log_steps)[len(log_steps) // 2]) < math.log(2.0)
    pooled = np.exp(np.where(typical, log_steps[typical].mean(), log_steps))
    chains.write(step_size=np.minimum(pooled, largest))
