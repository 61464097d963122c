"""The state machine. A tick has three stages: advance, gradient, bookkeeping."""

import numpy as np

from pyxmc.inference.nuts import trajectory
from pyxmc.inference.nuts.coordinates import find_point, pull_back_gradient
from pyxmc.inference.nuts.integrator import closing_kick, kick_and_drift
from pyxmc.inference.nuts.proposal import choose_current
from pyxmc.inference.nuts.recording import gather_moments, record_draw
from pyxmc.inference.nuts.state import BETWEEN_DRAWS, EVALUATE, Chain, Settings
from pyxmc.inference.nuts.step_size import adapt_step_size
from pyxmc.loops.language import Density


def run(chain: Chain, settings: Settings, trace: np.ndarray, density: Density, ticks: int) -> bool:
    """Run for up to `ticks` gradients, or until the draw that the settings name. True if it got there."""
    while ticks > 0 and not finished(chain, settings):
        advance(chain, settings)
        logp = density(chain.point, chain.point_gradient)
        bookkeep(chain, settings, trace, logp)
        ticks -= 1
    return finished(chain, settings)


def finished(chain: Chain, settings: Settings) -> bool:
    return chain.phase == BETWEEN_DRAWS and chain.draw >= settings.until_draw


def advance(chain: Chain, settings: Settings) -> None:
    """Move to where the next gradient is needed."""
    if chain.phase != EVALUATE:
        if chain.phase == BETWEEN_DRAWS:
            trajectory.begin_trajectory(chain, settings)
        if chain.leaf == 0:
            trajectory.begin_subtree(chain)
        kick_and_drift(chain)
    find_point(chain, settings)


def bookkeep(chain: Chain, settings: Settings, trace: np.ndarray, logp: float) -> None:
    chain.gradient_evaluations += 1.0
    pull_back_gradient(chain, settings)
    if chain.phase == EVALUATE:
        choose_current(chain, logp)
        chain.phase = BETWEEN_DRAWS
    else:
        closing_kick(chain)
        outcome = trajectory.add_leaf(chain, settings, logp)
        if outcome != trajectory.GROWING:
            finish_draw(chain, settings, trace, chain.acceptance_sum / chain.steps, outcome)


def finish_draw(chain: Chain, settings: Settings, trace: np.ndarray, acceptance: float, outcome: int) -> None:
    diverged = outcome == trajectory.DIVERGED
    record_draw(chain, settings, trace, acceptance, diverged, outcome == trajectory.SATURATED)
    if settings.warming_up:
        gather_moments(chain, settings, acceptance, diverged)
    if settings.warming_up and settings.adapts_step:
        adapt_step_size(chain, settings, acceptance)
    chain.draw += 1
    chain.phase = BETWEEN_DRAWS
