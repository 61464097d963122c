"""What is kept of a run. All of it is computed outside the timed span."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from benchmarks.cpu import judging
from pyxmc.results import rhat_and_ess

_MOST_NUMBERS = 2**22  # of draws that are ranked


@dataclass(frozen=True)
class Run:
    """`seconds` is the whole call. `sampling_seconds` is the device's work after warm-up, without transfers."""

    seconds: float
    gradients: int
    sampling_seconds: float
    sampling_gradients: int
    divergences: int
    ess: float
    rhat: float
    estimates: list[Any]
    details: dict[str, Any] = field(default_factory=dict)
    profile: dict[str, float] = field(default_factory=dict)


def judge(posterior: Mapping[Any, Any], names: Sequence[str]) -> dict[str, Any]:
    """The least bulk ESS, the largest R-hat, and means and deviations with their errors.

    Of very many chains it takes some, evenly spaced, and scales their ESS up.
    """
    variables = {name: np.asarray(posterior[name]) for name in names}
    chains = len(variables[names[0]])
    numbers = sum(values[0].size for values in variables.values())
    chosen = np.linspace(0, chains - 1, min(chains, max(4, _MOST_NUMBERS // numbers))).astype(int)
    draws = judging.stack({name: values[chosen] for name, values in variables.items()})
    rhat, ess = rhat_and_ess(draws)
    return {
        "ess": float(ess.min()) * chains / len(chosen),
        "rhat": float(rhat.max()),
        "estimates": judging.estimate(draws)[:, :2].tolist(),  # a short run's batches give no tail quantiles
    }


def disagreement(first: Run, second: Run) -> tuple[float, float]:
    """The largest difference of two posteriors in standard errors, and the most that chance explains."""
    one, other = np.array(first.estimates), np.array(second.estimates)
    return judging.worst_z(one, other), judging.z_limit(one)
