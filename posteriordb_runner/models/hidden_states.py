"""A mixture and hidden Markov models, each of two states that an ordering tells apart."""

from typing import Any

import numpy as np

import pyxmc as px

__all__ = ["hmm_drive_0", "hmm_drive_1", "hmm_example", "low_dim_gauss_mix"]


def _transition_matrix(concentration: np.ndarray) -> Any:
    return px.math.stack([px.Dirichlet("theta1", concentration[0]), px.Dirichlet("theta2", concentration[1])])


@px.model
def low_dim_gauss_mix(y: np.ndarray) -> None:
    mu = px.Normal("mu", 0, 2, shape=2, constraint=px.constraints.ordered)
    sigma = px.HalfNormal("sigma", 2, shape=2)
    theta = px.Beta("theta", 5, 5)
    px.Mixture("y", px.math.stack([theta, 1 - theta]), px.Normal.dist(mu, sigma), observed=y)


@px.model
def hmm_example(y: np.ndarray) -> None:
    transition = _transition_matrix(np.ones((2, 2)))
    mu = px.Normal("mu", [3, 10], 1, constraint=px.constraints.positive_ordered)
    px.HiddenMarkov("y", np.ones(2), transition, px.Normal.dist(mu, 1), observed=y)


@px.model
def hmm_drive_0(u: np.ndarray, v: np.ndarray, alpha: np.ndarray) -> None:
    """Whether a basketball player is driving, from inverse speed `u` and distance to the hoop `v`."""
    transition = _transition_matrix(alpha)
    phi = px.Normal("phi", [0, 3], 1, constraint=px.constraints.positive_ordered)
    lambda_ = px.Normal("lambda", [0, 3], 1, constraint=px.constraints.positive_ordered)
    emissions = [px.Exponential.dist(phi), px.Exponential.dist(lambda_)]
    px.HiddenMarkov("track", np.ones(2), transition, emissions, observed=np.column_stack([u, v]))


@px.model
def hmm_drive_1(u: np.ndarray, v: np.ndarray, alpha: np.ndarray, tau: float, rho: float) -> None:
    """As `hmm_drive_0`, with normal emissions of known scales."""
    transition = _transition_matrix(alpha)
    phi = px.Normal("phi", [0, 3], 1, constraint=px.constraints.ordered)
    lambda_ = px.Normal("lambda", [0, 3], 1, constraint=px.constraints.ordered)
    emissions = [px.Normal.dist(phi, tau), px.Normal.dist(lambda_, rho)]
    px.HiddenMarkov("track", np.ones(2), transition, emissions, observed=np.column_stack([u, v]))
