"""Fits made from chosen draws, so that a prediction has a known law and no sampler needs to run."""

import numpy as np

from pyxmc.api.assembling import assemble_fit
from pyxmc.modelling import joint_density

DRAWS = 4000


def fit_at(model, count=DRAWS, **values):
    """A fit of two chains in which every draw has these values."""
    joint = joint_density(model)
    posterior = {
        name: np.broadcast_to(value, (2, count // 2, *joint.outputs[name].shape))
        for name, value in values.items()
    }
    return assemble_fit(joint, posterior, {}, {})


def fit_of(model, **draws):
    """A fit of one chain with these draws."""
    return assemble_fit(
        joint_density(model), {name: np.asarray(x)[None] for name, x in draws.items()}, {}, {}
    )


def flat(array):
    """The draws of all chains along one axis."""
    return array.values.reshape(-1, *array.shape[2:])


def assert_normal(draws, mean, cov):
    """Means and covariances within 5 of their standard errors. A `cov` of under two axes holds variances."""
    draws = draws.reshape(len(draws), -1)
    cov = np.asarray(cov) if np.ndim(cov) == 2 else np.diag(np.broadcast_to(cov, draws.shape[1]))
    variance, count = np.diag(cov), len(draws)
    assert (abs(draws.mean(axis=0) - mean) <= 5 * np.sqrt(variance / count) + 1e-9).all()
    error = np.sqrt((np.outer(variance, variance) + cov**2) / count)
    assert (abs(np.cov(draws.T) - cov) <= 5 * error + 1e-9).all()
