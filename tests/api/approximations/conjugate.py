"""Models whose posteriors and marginal likelihoods have closed forms."""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

import pyxmc as px

COUNTS = np.array([3, 5, 4, 7, 2, 6])


@dataclass
class Case:
    model: px.Model
    name: str
    mean: np.ndarray
    sd: np.ndarray
    log_evidence: float
    covariance: np.ndarray | None = None

    def assert_matches(self, fit, effective):
        """Within 4 Monte Carlo errors of so many effective draws."""
        draws = fit.posterior[self.name].values
        error = 4 / np.sqrt(effective)
        np.testing.assert_allclose((draws.mean(axis=(0, 1)) - self.mean) / self.sd, 0, atol=error)
        np.testing.assert_allclose(draws.std(axis=(0, 1)), self.sd, rtol=error)


def regression(x, y, prior_sd, noise):
    with px.Model() as model:
        beta = px.Normal("beta", 0, prior_sd, shape=x.shape[1])
        px.Normal("y", x @ beta, noise, observed=y)
    scaled = x * prior_sd / noise
    inner = np.eye(x.shape[1]) + scaled.T @ scaled
    unit = np.linalg.solve(inner, scaled.T @ y / noise)
    mean, covariance = prior_sd * unit, np.linalg.inv(inner) * np.outer(prior_sd, prior_sd)
    log_evidence = (
        stats.norm(x @ mean, noise).logpdf(y).sum() - (unit @ unit + np.linalg.slogdet(inner)[1]) / 2
    )
    return Case(model, "beta", mean, np.sqrt(np.diag(covariance)), log_evidence, covariance)


def badly_scaled_regression():
    """A year as a predictor, beside columns of sizes 1e-4 and 1e5."""
    rng = np.random.default_rng(1)
    x = np.column_stack([np.ones(60), 1960 + np.arange(60), *(rng.normal(size=(2, 60)) * [[1e-4], [1e5]])])
    y = x @ [-300, 0.2, 2e4, 1e-5] + rng.normal(size=60)
    return regression(x, y, np.array([1e3, 10, 1e5, 1.0]), 1.0)


def wide_regression(columns):
    rng = np.random.default_rng(2)
    x = rng.normal(size=(100, columns)) + rng.normal(size=(100, 1))
    return regression(x, x @ rng.normal(size=columns) + rng.normal(size=100), np.ones(columns), 1.0)


def beta_binomial():
    with px.Model() as model:
        px.Binomial("y", 50, px.Beta("p", 2, 3), observed=14)
    return Case(
        model, "p", stats.beta(16, 39).mean(), stats.beta(16, 39).std(), stats.betabinom(50, 2, 3).logpmf(14)
    )


def gamma_poisson():
    with px.Model() as model:
        px.Poisson("y", px.Gamma("rate", 2, 1), observed=COUNTS)
    a, b = 2 + COUNTS.sum(), 1 + len(COUNTS)
    log_evidence = special.gammaln(a) - a * np.log(b) - special.gammaln(COUNTS + 1).sum()
    return Case(model, "rate", a / b, np.sqrt(a) / b, log_evidence)


def two_modes(dim, weight):
    """The likelihood is a mixture with `weight` at +4 in every coordinate, and a narrower rest at -4."""
    with px.Model() as model:
        x = px.Normal("x", 0, 5, shape=dim)
        right, left = (px.math.sum(px.Normal.dist(mu, sd).logp(x)) for mu, sd in [(4, 0.4), (-4, 0.2)])
        px.Potential("modes", px.math.logaddexp(np.log(weight) + right, np.log(1 - weight) + left))
    masses = np.array([weight, 1 - weight]) * stats.norm(0, np.hypot(5, [0.4, 0.2])).pdf(4) ** dim
    return model, masses[0] / masses.sum(), np.log(masses.sum())
