"""Choosing the next draw among the leaves, each weighed by exp(-energy error)."""

import numpy as np

from pyxmc.inference.nuts.state import Chain


def _add_weight(log_total: float, log_weight: float) -> tuple[float, float, float]:
    """The log of the sum of two weights, the new one's share of it, and min(1, new / old)."""
    larger = log_weight > log_total
    ratio = np.exp(-np.absolute(log_weight - log_total))
    top = 1.0 if larger else ratio
    return (log_weight if larger else log_total) + np.log1p(ratio), top / (1.0 + ratio), top


def offer_leaf(chain: Chain, logp: float, energy: float, chance: float) -> None:
    """Inside a subtree, leaves are chosen in proportion to their weights."""
    log_weight = chain.initial_energy - energy
    share = 1.0
    if chain.leaf == 0:
        chain.subtree_log_weight = log_weight
    else:
        chain.subtree_log_weight, share, _ = _add_weight(chain.subtree_log_weight, log_weight)
    if chance < share:
        chain.candidate_position[:] = chain.position
        chain.candidate_gradient[:] = chain.gradient
        chain.candidate_point[:] = chain.point
        chain.candidate_point_gradient[:] = chain.point_gradient
        chain.candidate_logp = logp
        chain.candidate_energy = energy


def offer_subtree(chain: Chain, chance: float) -> None:
    """At the top, a new subtree is favoured. Only one that neither diverged nor turned may be offered."""
    chain.log_weight, _, probability = _add_weight(chain.log_weight, chain.subtree_log_weight)
    if chance < probability:
        chain.chosen_position[:] = chain.candidate_position
        chain.chosen_gradient[:] = chain.candidate_gradient
        chain.chosen_point[:] = chain.candidate_point
        chain.chosen_point_gradient[:] = chain.candidate_point_gradient
        chain.chosen_logp = chain.candidate_logp
        chain.chosen_energy = chain.candidate_energy


def choose_current(chain: Chain, logp: float) -> None:
    chain.chosen_position[:] = chain.position
    chain.chosen_gradient[:] = chain.gradient
    chain.chosen_point[:] = chain.point
    chain.chosen_point_gradient[:] = chain.point_gradient
    chain.chosen_logp = logp
