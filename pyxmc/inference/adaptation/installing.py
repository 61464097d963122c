"""Putting the host's decisions into the chains' state."""

from __future__ import annotations

import numpy as np

from pyxmc.backends import Chains
from pyxmc.inference.adaptation.metrics import Metric
from pyxmc.inference.runner import Runner

_SUM_ACROSS_LANES = 400  # operations that could have been done in the time of two


def install_metric(
    runner: Runner, metric: Metric, points: np.ndarray, centre: np.ndarray, capacity: int
) -> None:
    """Give every chain the metric, and put the chains at `points` in the coordinates that it defines."""
    set_metric(runner.chains, metric, centre, capacity)
    runner.move_to(metric.whiten(points - centre) * np.sqrt(metric.variance) if metric.rank else points)


def set_metric(chains: Chains, metric: Metric, centre: np.ndarray, capacity: int) -> None:
    """This changes what the chains' positions mean."""
    chains.write(inverse_metric=metric.variance)
    if metric.rank == 0:
        chains.configure(rank=0, dense_rows=0, shift=0.0)
        return
    scale = np.sqrt(metric.variance)
    dim = len(scale)
    projections = metric.directions / scale
    stretches = metric.directions * scale * (np.sqrt(metric.eigenvalues) - 1)[:, None]
    dense = dim <= capacity and _dense_operations(dim) < _low_rank_operations(dim, metric.rank)
    if dense:
        stretches = np.eye(dim) + projections.T @ stretches
        projections = stretches.T
    padding = np.zeros((capacity - len(stretches), dim))
    chains.configure(
        rank=metric.rank,
        dense_rows=dim * dense,
        shift=centre,
        projections=np.concatenate([projections, padding]),
        stretches=np.concatenate([stretches, padding]),
    )


def operations_a_tick(metric: Metric) -> int:
    """What the change of coordinates adds, in the cheaper of its two forms."""
    dim = len(metric.variance)
    return min(_dense_operations(dim), _low_rank_operations(dim, metric.rank))


def _dense_operations(dim: int) -> int:
    return 2 * dim * dim


def _low_rank_operations(dim: int, rank: int) -> int:
    return rank * (4 * dim + _SUM_ACROSS_LANES)


def copy_step_sizes(chains: Chains, receivers: np.ndarray, donors: np.ndarray) -> None:
    for name in ("step_size", "error_average", "log_step_average"):
        values = chains.read(name)
        values[receivers] = values[donors]
        chains.write(**{name: values})
