"""One run of adaptive tempering (Del Moral, Doucet and Jasra 2006), and what several runs say of each other."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pyxmc.errors import SamplingError
from pyxmc.inference.smc.moves import Mover
from pyxmc.inference.smc.particles import Bridge, Particles
from pyxmc.inference.weights import effective_size, log_mean_exp, normalised, resample

_KEPT_SHARE = 0.85  # of the effective number of particles, from one temperature to the next
_MOST_STAGES = 2000
_SMALLEST_STEP = 1e-305
_HALVINGS = 20


@dataclass(frozen=True, eq=False)
class Run:
    particles: Particles
    log_evidence: float
    stages: int
    survivors: int  # how many of the prior's draws had a likelihood


@np.errstate(all="ignore")
def temper(
    bridge: Bridge, prior_draws: np.ndarray, explain: Callable[[np.ndarray], str], rng: np.random.Generator
) -> Run:
    particles, mover = bridge.at(prior_draws, 0.0), Mover(bridge, rng)
    if not (survivors := int(np.isfinite(particles.log_likelihood).sum())):
        raise SamplingError(
            f"None of {len(prior_draws)} draws of the prior has a positive likelihood. Raise draws, or give the "
            f"priors the limits that the data or a Potential set.\n{explain(prior_draws[0])}"
        )
    beta, log_evidence = 0.0, 0.0
    for stage in range(1, _MOST_STAGES + 1):
        step = _next_step(particles.log_likelihood, 1 - beta)
        beta = 1.0 if step == 1 - beta else beta + step
        log_weights = step * particles.log_likelihood
        log_evidence += log_mean_exp(log_weights)
        chosen = resample(normalised(log_weights), len(log_weights), rng)
        particles = mover.mix(bridge.at(particles.x[chosen], beta), beta)
        if beta == 1:
            return Run(particles.take(rng.permutation(len(chosen))), log_evidence, stage, survivors)
    raise SamplingError(
        f"After {_MOST_STAGES} stages the likelihood's power is only {beta:.3g}. Look for a likelihood with no "
        "upper bound, or for priors that are far from the data."
    )


def _next_step(log_likelihood: np.ndarray, most: float) -> float:
    """By bisection of its logarithm, since the first step from a vague prior can be tiny."""
    possible = log_likelihood[np.isfinite(log_likelihood)]

    def suits(step: float) -> bool:
        return effective_size(normalised(step * possible)) >= _KEPT_SHARE * len(possible)

    if suits(most):
        return most
    low, high = _SMALLEST_STEP, most
    for _ in range(_HALVINGS):
        middle = math.sqrt(low) * math.sqrt(high)
        low, high = (middle, high) if suits(middle) else (low, middle)
    return low


def combined(log_evidences: Sequence[float]) -> tuple[float, float]:
    """The logarithm of the mean of independent estimates, and its standard error."""
    values = np.array(log_evidences)
    return log_mean_exp(values), float(values.std(ddof=1)) / math.sqrt(len(values))
