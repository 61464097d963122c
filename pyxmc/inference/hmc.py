"""Hamiltonian Monte Carlo with a fixed number of steps (Neal, arXiv:1206.1901), made of the pieces of NUTS."""

from dataclasses import replace

import numpy as np

from pyxmc.inference.nuts import NUTS, randomness, trajectory
from pyxmc.inference.nuts.coordinates import find_point, pull_back_gradient
from pyxmc.inference.nuts.integrator import closing_kick, kick_and_drift, total_energy
from pyxmc.inference.nuts.proposal import choose_current
from pyxmc.inference.nuts.state import BETWEEN_DRAWS, EVALUATE, IN_TRAJECTORY, Chain, Settings
from pyxmc.inference.nuts.termination import is_divergent
from pyxmc.inference.nuts.transition import finish_draw, finished
from pyxmc.loops.language import Density

# A path of half a period only flips a normal's sign, and a whole one goes nowhere. With steps from a half to one
# and a half times the step size, the first ends anywhere on half of the orbit, and the second anywhere on it.
STEP_JITTER = 0.5


class HmcSettings(Settings):
    n_steps: int


def run(chain: Chain, settings: HmcSettings, trace: np.ndarray, density: Density, ticks: int) -> bool:
    while ticks > 0 and not finished(chain, settings):
        _advance(chain, settings)
        logp = density(chain.point, chain.point_gradient)
        _bookkeep(chain, settings, trace, logp)
        ticks -= 1
    return finished(chain, settings)


def _advance(chain: Chain, settings: HmcSettings) -> None:
    if chain.phase != EVALUATE:
        if chain.phase == BETWEEN_DRAWS:
            _begin_path(chain, settings)
        kick_and_drift(chain)
    find_point(chain, settings)


def _begin_path(chain: Chain, settings: HmcSettings) -> None:
    trajectory.launch(chain, settings)
    chain.initial_energy = total_energy(chain, chain.chosen_logp)
    chain.chosen_energy = chain.initial_energy
    _, _, high, low = randomness.random_words(chain, settings, randomness.TRAJECTORY, 0)
    chain.step = chain.step_size * (1.0 + STEP_JITTER * (2.0 * randomness.uniform(high, low) - 1.0))
    chain.steps = 0
    chain.largest_error = 0.0
    chain.phase = IN_TRAJECTORY


def _bookkeep(chain: Chain, settings: HmcSettings, trace: np.ndarray, logp: float) -> None:
    chain.gradient_evaluations += 1.0
    pull_back_gradient(chain, settings)
    if chain.phase == EVALUATE:
        choose_current(chain, logp)
        chain.phase = BETWEEN_DRAWS
    else:
        closing_kick(chain)
        energy = total_energy(chain, logp)
        error = energy - chain.initial_energy
        chain.steps += 1
        chain.largest_error = error if error > chain.largest_error else chain.largest_error
        if is_divergent(error) or chain.steps >= settings.n_steps:
            _end_path(chain, settings, trace, logp, energy)


def _end_path(chain: Chain, settings: HmcSettings, trace: np.ndarray, logp: float, energy: float) -> None:
    """Metropolis's test of the path's end. A path that diverged is rejected."""
    error = energy - chain.initial_energy
    diverged = is_divergent(error)
    acceptance = 0.0 if diverged else np.exp(-np.maximum(error, 0.0))
    high, low, _, _ = randomness.random_words(chain, settings, randomness.LEAF, 0)
    if randomness.uniform(high, low) < acceptance:
        choose_current(chain, logp)
        chain.chosen_energy = energy
    finish_draw(chain, settings, trace, acceptance, trajectory.DIVERGED if diverged else trajectory.TURNED)


HMC = replace(NUTS, run=run, settings=HmcSettings)
