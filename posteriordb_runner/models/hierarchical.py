"""Hierarchical models."""

import numpy as np

import pyxmc as px

__all__ = ["eight_schools_centered", "eight_schools_noncentered"]


@px.model
def eight_schools_centered(y: np.ndarray, sigma: np.ndarray) -> None:
    mu = px.Normal("mu", 0, 5)
    tau = px.HalfCauchy("tau", 5)
    theta = px.Normal("theta", mu, tau, shape=len(y))
    px.Normal("y", theta, sigma, observed=y)


@px.model
def eight_schools_noncentered(y: np.ndarray, sigma: np.ndarray) -> None:
    mu = px.Normal("mu", 0, 5)
    tau = px.HalfCauchy("tau", 5)
    theta_trans = px.Normal("theta_trans", 0, 1, shape=len(y))
    theta = px.Deterministic("theta", mu + tau * theta_trans)
    px.Normal("y", theta, sigma, observed=y)
