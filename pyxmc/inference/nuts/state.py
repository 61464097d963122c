"""All that a chain remembers between two gradients, and the settings that chains share.

A `point` is in the model's unconstrained coordinates, and a `position` in the sampler's.
"""

from typing import Annotated

import numpy as np

from pyxmc.loops.language import Vector, Word

Stack = Annotated[np.ndarray, "levels", "dim"]
Directions = Annotated[np.ndarray, "rank", "dim"]

# The phases. The host sets EVALUATE after it moves a chain or changes its coordinates.
EVALUATE = 0
BETWEEN_DRAWS = 1
IN_TRAJECTORY = 2

# The vectors of a chain that outlast a draw. Its other arrays are written before they are read.
LASTING_VECTORS = (
    "inverse_metric",
    "chosen_position",
    "chosen_gradient",
    "chosen_point",
    "chosen_point_gradient",
    "point_mean",
    "point_squares",
    "gradient_mean",
    "gradient_squares",
)


class Settings:
    key_low: Word
    key_high: Word
    max_depth: int
    first_draw: int  # of the stretch that the trace holds
    until_draw: int
    thin: int
    warming_up: bool
    adapts_step: bool
    target_accept: float
    # Read only by the density: see `pyxmc.modelling.centring`.
    weights: Vector
    log_scales: Vector
    # The change of coordinates: see `coordinates`.
    rank: int
    dense_rows: int
    shift: Vector
    projections: Directions
    stretches: Directions


class Chain:
    number: int
    phase: int
    draw: int
    gradient_evaluations: float
    inverse_metric: Vector

    # The current draw. During a trajectory, the proposal chosen from its finished subtrees.
    chosen_position: Vector
    chosen_gradient: Vector
    chosen_point: Vector
    chosen_point_gradient: Vector
    chosen_logp: float
    chosen_energy: float

    # The end of the trajectory that is growing, and the other one.
    position: Vector
    momentum: Vector
    gradient: Vector
    point: Vector
    point_gradient: Vector
    far_position: Vector
    far_momentum: Vector
    far_gradient: Vector

    # The trajectory. `step` is negative while it grows backwards.
    step: float
    directions: Word  # bit d is set if the subtree of depth d grows forwards
    depth: int
    steps: int
    initial_energy: float
    largest_error: float
    log_unit: float  # of the weights: see `proposal`
    weight: float
    acceptance_sum: float

    # The subtree that is being built, and its proposal.
    leaf: int
    subtree_weight: float
    candidate_position: Vector
    candidate_gradient: Vector
    candidate_point: Vector
    candidate_point_gradient: Vector
    candidate_logp: float
    candidate_energy: float

    # The momenta of the newest finished span of leaves, and of those that wait to be merged: see `termination`.
    span_first: Vector
    span_sum: Vector
    waiting_first: Stack
    waiting_last: Stack
    waiting_sum: Stack

    # Dual averaging: see `step_size`.
    step_size: float
    shrinkage_target: float
    error_average: float
    updates: float
    log_step_average: float
    averaged: float

    # Moments of the current window of warm-up: see `recording`.
    count: float
    logp_mean: float
    steps_mean: float
    acceptance_mean: float
    unstable_draws: float
    point_mean: Vector
    point_squares: Vector
    gradient_mean: Vector
    gradient_squares: Vector
