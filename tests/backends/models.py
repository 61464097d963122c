"""Small models that exercise the lowering, and their data. Tests share them so that shaders are shared too."""

import numpy as np
from scipy import special, stats

import pyxmc as px


@px.model
def logistic(X, y, scale=2.5):
    alpha = px.Normal("alpha", 0, 5)
    beta = px.Normal("beta", 0, scale, shape=X.shape[1])
    px.Bernoulli("y", logit_p=alpha + X @ beta, observed=y)


def logistic_data(rows, columns=8, seed=0):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(rows, columns))
    return X, generator.random(rows) < special.expit(X @ generator.normal(size=columns))


def logistic_by_hand(X, y, position, scale=2.5):
    alpha, beta = position[0], position[1:]
    eta = alpha + X @ beta
    residuals = y - special.expit(eta)
    prior = stats.norm.logpdf(alpha, 0, 5) + stats.norm.logpdf(beta, 0, scale).sum()
    gradient = np.r_[residuals.sum() - alpha / 25, X.T @ residuals - beta / scale**2]
    return prior + np.sum(y * eta - np.logaddexp(0, eta)), gradient


@px.model
def hierarchical(groups, group, rater, x, y):
    tau = px.HalfNormal("tau", 1)
    intercept = px.Normal("intercept", px.Normal("mu", 0, 2), tau, shape=groups)
    slope = px.StudentT("slope", 4, shape=groups)
    noise = px.Gamma("noise", 2, 1, shape=3)
    px.Normal("y", intercept[group] + slope[group] * x, noise[rater], observed=y)


def hierarchical_data(rows, groups=37, seed=0):
    generator = np.random.default_rng(seed)
    group = generator.integers(groups - 2, size=rows) + 1  # the first and the last have no rows
    return groups, group, generator.integers(3, size=rows), *generator.normal(size=(2, rows))


@px.model
def volatility(y):
    floor, memory = px.HalfNormal("floor", 1), px.Beta("memory", 2, 2)
    drift = px.Normal("drift", 0, 1, shape=19)

    def step(carry, value):
        variance, state = carry
        following = floor + memory * variance + 0.1 * value**2 + px.math.mean(state**2)
        return (following, px.math.tanh(memory * state + drift * value)), variance

    _, variances = px.scan(step, (floor, drift), y)
    px.Normal("y", 0, px.math.sqrt(variances), observed=y)


def series(length):
    return np.random.default_rng(0).normal(size=length)


@px.model
def regression(x, y):
    """For Vulkan's chain shader: a posterior that is normal, and strongly correlated."""
    beta = px.Normal("beta", 0, 10, shape=2)
    px.Normal("y", beta[0] + beta[1] * x, 1, observed=y)


def regression_data(seed=0):
    generator = np.random.default_rng(seed)
    x = generator.normal(5, 1, 70)
    return x, generator.normal(1 + seed + 0.5 * x)


def regression_posterior(x, y):
    """The exact mean and covariance."""
    design = np.column_stack([np.ones_like(x), x])
    covariance = np.linalg.inv(design.T @ design + np.eye(2) / 100)
    return covariance @ design.T @ y, covariance


def assert_same_density(found, expected, tolerance=1e-11):
    np.testing.assert_allclose(found[0], expected[0], rtol=tolerance, equal_nan=False)
    scale = np.abs(expected[1]).max()
    np.testing.assert_allclose(found[1], expected[1], rtol=0, atol=tolerance * scale, equal_nan=False)
