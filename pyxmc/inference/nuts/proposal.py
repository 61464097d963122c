"""Choosing the next draw among the leaves, each weighed by exp(-energy error).

Weights are held in units of exp(`log_unit`), which starts at 0 and rises only if a weight could overflow. So one
exponential a leaf serves both its weight and its acceptance.
"""

import numpy as np

from pyxmc.inference.nuts.state import Chain

_LARGEST_LOG_WEIGHT = 300.0


def weigh_leaf(chain: Chain, energy_error: float) -> float:
    """The leaf's weight. Its acceptance is added to the sum."""
    if -energy_error - chain.log_unit > _LARGEST_LOG_WEIGHT:
        shrinking = np.exp(chain.log_unit + energy_error)
        chain.weight *= shrinking
        chain.subtree_weight *= shrinking
        chain.log_unit = -energy_error
    weight = np.exp(-energy_error - chain.log_unit)
    acceptance = weight
    if chain.log_unit > 0.0:
        acceptance = np.exp(-energy_error)
    chain.acceptance_sum += acceptance if energy_error > 0.0 else 1.0
    return weight


def offer_leaf(chain: Chain, logp: float, energy: float, weight: float, chance: float) -> None:
    """Inside a subtree, leaves are chosen in proportion to their weights."""
    chain.subtree_weight = weight + (0.0 if chain.leaf == 0 else chain.subtree_weight)
    taken = chance * chain.subtree_weight <= weight  # with no branch, which a processor could not predict
    chain.candidate_position[:] = np.where(taken, chain.position, chain.candidate_position)
    chain.candidate_gradient[:] = np.where(taken, chain.gradient, chain.candidate_gradient)
    chain.candidate_point[:] = np.where(taken, chain.point, chain.candidate_point)
    chain.candidate_point_gradient[:] = np.where(taken, chain.point_gradient, chain.candidate_point_gradient)
    chain.candidate_logp = logp if taken else chain.candidate_logp
    chain.candidate_energy = energy if taken else chain.candidate_energy


def offer_subtree(chain: Chain, chance: float) -> None:
    """At the top, a new subtree is favoured. Only one that neither diverged nor turned may be offered."""
    if chance * chain.weight < chain.subtree_weight:
        chain.chosen_position[:] = chain.candidate_position
        chain.chosen_gradient[:] = chain.candidate_gradient
        chain.chosen_point[:] = chain.candidate_point
        chain.chosen_point_gradient[:] = chain.candidate_point_gradient
        chain.chosen_logp = chain.candidate_logp
        chain.chosen_energy = chain.candidate_energy
    chain.weight += chain.subtree_weight


def choose_current(chain: Chain, logp: float) -> None:
    chain.chosen_position[:] = chain.position
    chain.chosen_gradient[:] = chain.gradient
    chain.chosen_point[:] = chain.point
    chain.chosen_point_gradient[:] = chain.point_gradient
    chain.chosen_logp = logp
