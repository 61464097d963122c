"""Millions of draws from known targets, whose moments must be within Monte Carlo error."""

import numpy as np
import pytest
from scipy import special

import pyxmc as px

CHAINS, DRAWS, BATCH = 4, 250_000, 1000
COVARIANCE = np.array([[1.0, 2.7, -0.05], [2.7, 9.0, -0.12], [-0.05, -0.12, 0.01]])
SHAPES = np.array([2.0, 9.0])

# Each with its means and its covariance.
TARGETS = {
    "normal": (lambda: px.Normal("x", 0, 1, shape=1), [0.0], np.eye(1)),
    "correlated": (lambda: px.MvNormal("x", np.arange(3.0), cov=COVARIANCE), np.arange(3.0), COVARIANCE),
    "student": (lambda: px.StudentT("x", 10, shape=2), [0.0, 0.0], np.eye(2) * 10 / 8),
    "gamma": (lambda: px.Gamma("x", SHAPES, 1), SHAPES, np.diag(SHAPES)),
}


def z_scores(values, expected):
    """By the means of batches, each far longer than the autocorrelation."""
    batches = values.reshape(-1, BATCH, *values.shape[2:]).mean(axis=1)
    return (batches.mean(axis=0) - expected) / (batches.std(axis=0, ddof=1) / np.sqrt(len(batches)))


@pytest.mark.filterwarnings("ignore:.*transitions diverged:pyxmc.ConvergenceWarning")
@pytest.mark.parametrize("metric", ["diag", "dense"])
@pytest.mark.parametrize("name", TARGETS)
def test_means_and_covariances_are_within_monte_carlo_error(name, metric):
    declare, mean, covariance = TARGETS[name]
    with px.Model() as model:
        declare()
    fit = px.sample(model, DRAWS, chains=CHAINS, seed=1, metric=metric, backend="native", progress=False)
    x = fit.posterior["x"].values
    assert fit.attrs["metric"] == metric
    assert fit.sample_stats["diverging"].values.mean() < 1e-4
    assert np.abs(z_scores(x, mean)).max() < 4.5
    assert np.abs(z_scores((x - mean)[..., None] * (x - mean)[..., None, :], covariance)).max() < 4.5
    if name == "gamma":
        assert np.abs(z_scores(np.log(x), special.digamma(SHAPES))).max() < 4.5


def test_a_normals_variance_is_right_with_enough_draws_to_show_a_bias_of_four_in_a_thousand():
    with px.Model() as model:
        px.Normal("x")
    fits = (px.sample(model, DRAWS, seed=seed, backend="native", progress=False) for seed in range(10))
    squares = np.concatenate([fit.posterior["x"].values ** 2 for fit in fits])
    assert abs(z_scores(squares, 1.0)) < 3.3
    assert z_scores(squares, 0.996) - z_scores(squares, 1.0) > 3.3
