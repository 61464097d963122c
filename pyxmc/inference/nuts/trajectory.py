"""Growing a trajectory by doubling, one leaf at a time."""

import numpy as np

from pyxmc.inference.nuts import randomness
from pyxmc.inference.nuts.integrator import total_energy
from pyxmc.inference.nuts.proposal import offer_leaf, offer_subtree, weigh_leaf
from pyxmc.inference.nuts.state import IN_TRAJECTORY, Chain, Settings
from pyxmc.inference.nuts.termination import begin_span, is_divergent, leave_span_waiting, merge_span
from pyxmc.loops.language import word

STEP_JITTER = 0.1  # a fixed step can resonate with a posterior that the metric has made round

# What became of a trajectory when it was given a leaf.
GROWING = 0
TURNED = 1
DIVERGED = 2
SATURATED = 3


def launch(chain: Chain, settings: Settings) -> None:
    """Stand at the current draw, with a new momentum."""
    normals = randomness.standard_normals(chain, settings)
    chain.momentum[:] = np.where(chain.inverse_metric > 0.0, normals / np.sqrt(chain.inverse_metric), 0.0)
    chain.position[:] = chain.chosen_position
    chain.gradient[:] = chain.chosen_gradient


def begin_trajectory(chain: Chain, settings: Settings) -> None:
    launch(chain, settings)
    chain.far_position[:] = chain.chosen_position
    chain.far_gradient[:] = chain.chosen_gradient
    chain.far_momentum[:] = chain.momentum
    begin_span(chain)
    chain.initial_energy = total_energy(chain, chain.chosen_logp)
    chain.chosen_energy = chain.initial_energy
    chain.directions, _, high, low = randomness.random_words(chain, settings, randomness.TRAJECTORY, 0)
    chain.step = chain.step_size * (1.0 + STEP_JITTER * (2.0 * randomness.uniform(high, low) - 1.0))
    chain.depth = 0
    chain.leaf = 0
    chain.steps = 0
    chain.largest_error = 0.0
    chain.log_unit = 0.0
    chain.weight = 1.0
    chain.acceptance_sum = 0.0
    chain.phase = IN_TRAJECTORY


def _swap(near: np.ndarray, far: np.ndarray, spare: np.ndarray) -> None:
    spare[:] = near
    near[:] = far
    far[:] = spare


def begin_subtree(chain: Chain) -> None:
    """Pick the end to grow. The newest span is the whole trajectory, which now waits for its other half."""
    forwards = (chain.directions >> word(chain.depth)) & 1 == 1
    if forwards != (chain.step > 0.0):
        _swap(chain.position, chain.far_position, chain.span_first)
        _swap(chain.momentum, chain.far_momentum, chain.span_first)
        _swap(chain.gradient, chain.far_gradient, chain.span_first)
        chain.step = -chain.step
    chain.span_first[:] = chain.far_momentum
    leave_span_waiting(chain, chain.depth)


def add_leaf(chain: Chain, settings: Settings, logp: float) -> int:
    """Account for the step just taken, and say what became of the trajectory."""
    begin_span(chain)
    energy = total_energy(chain, logp)
    error = energy - chain.initial_energy
    a, b, c, d = randomness.random_words(chain, settings, randomness.LEAF, chain.steps)
    chain.steps += 1
    outcome = DIVERGED
    if not is_divergent(error):
        chain.largest_error = error if error > chain.largest_error else chain.largest_error
        weight = weigh_leaf(chain, error)
        offer_leaf(chain, logp, energy, weight, randomness.uniform(a, b))
        # The subtree's last leaf closes one span more: the whole trajectory.
        last = chain.leaf + 1 == 1 << chain.depth
        closes = 2 * chain.leaf + 1 if last else chain.leaf
        level = 0
        turned = False
        while (closes >> level) & 1 == 1 and not turned:
            turned = merge_span(chain, level)
            level += 1
        outcome = TURNED if turned else GROWING
        if level > chain.depth:  # every test inside the subtree passed
            offer_subtree(chain, randomness.uniform(c, d))
            chain.depth += 1
            chain.leaf = 0
            outcome = SATURATED if chain.depth >= settings.max_depth and not turned else outcome
        elif not turned:
            leave_span_waiting(chain, level)
            chain.leaf += 1
    return outcome
