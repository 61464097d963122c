"""`px.smc`."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import pyxmc as px
from tests.api.approximations import conjugate

pytestmark = pytest.mark.filterwarnings("error::pyxmc.PyxmcWarning", "error::RuntimeWarning")


def assert_evidence(fit, expected):
    """A stage adds a variance of 0.18 over the particles, if they are independent. Three times that is allowed."""
    error = np.sqrt(3 * 0.18 * fit.attrs["stages"] / fit.sample_stats["lp"].size)
    assert fit.attrs["log_marginal_likelihood"] == pytest.approx(expected, abs=4 * error)


def test_a_beta_binomial_on_each_backend(backend):
    case = conjugate.beta_binomial()
    fit = px.smc(case.model, seed=1, backend=backend)
    case.assert_matches(fit, 2000)
    assert_evidence(fit, case.log_evidence)
    assert fit.posterior["p"].shape == (4, 1000)
    assert (fit.attrs["method"], fit.attrs["backend"]) == ("smc", backend)


@pytest.mark.parametrize(
    "make",
    [conjugate.gamma_poisson, conjugate.badly_scaled_regression, lambda: conjugate.wide_regression(20)],
)
def test_conjugate_posteriors_and_marginal_likelihoods(make):
    case = make()
    fit = px.smc(case.model, draws=500, seed=1)
    case.assert_matches(fit, 1000)
    assert_evidence(fit, case.log_evidence)


def test_rewrites_keep_the_constants():
    counts = np.random.default_rng(1).poisson(3, 2000)
    with px.Model() as model:
        px.Poisson("count", px.Gamma("rates", 1, 1, shape=2)[np.arange(2000) % 2], observed=counts)
        px.Normal("y", px.Normal("mu", 0, 1), 2, observed=counts)
    fit, n, totals = px.smc(model, seed=1), len(counts), counts.reshape(-1, 2).sum(axis=0)
    assert fit.attrs["rewrites"] == "collapse_rows, sufficient_statistics"
    poisson = (
        np.sum(special.gammaln(1 + totals) - (1 + totals) * np.log(1 + n / 2))
        - special.gammaln(counts + 1).sum()
    )
    normal = conjugate.regression(np.ones((n, 1)), counts, np.ones(1), 2.0).log_evidence
    assert_evidence(fit, poisson + normal)


def test_a_regression_of_unknown_noise_passes_through_its_funnel():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(200, 5))
    y = x @ rng.normal(size=5) + 0.1 * rng.normal(size=200)
    with px.Model() as model:
        px.Normal("y", x @ px.Normal("beta", 0, 10, shape=5), px.HalfCauchy("sigma", 2.5), observed=y)
    sigmas = np.linspace(0.06, 0.16, 50)
    given = [conjugate.regression(x, y, np.full(5, 10.0), sigma).log_evidence for sigma in sigmas]
    expected = special.logsumexp(given + stats.halfcauchy(0, 2.5).logpdf(sigmas), b=sigmas[1] - sigmas[0])
    assert_evidence(px.smc(model, draws=500, seed=1), expected)


def test_the_reported_error_is_the_spread_of_the_estimate():
    case = conjugate.gamma_poisson()
    fits = [px.smc(case.model, draws=200, seed=seed).attrs for seed in range(20)]
    misses = np.array([fit["log_marginal_likelihood"] - case.log_evidence for fit in fits])
    errors = np.array([fit["log_marginal_likelihood_error"] for fit in fits])
    assert np.sqrt(np.mean(misses**2) / np.mean(errors**2)) == pytest.approx(1, abs=0.5)


@pytest.mark.parametrize("dim", [1, 2])
def test_two_separate_modes_get_their_unequal_weights(dim):
    model, share, log_evidence = conjugate.two_modes(dim, 0.75)
    fit = px.smc(model, draws=2000, seed=1)
    assert (fit.posterior["x"] > 0).mean() == pytest.approx(share, abs=0.05)
    assert_evidence(fit, log_evidence)


def quad(function, lower, upper):
    return integrate.quad(function, lower, upper)[0]


def cut_normals():
    px.Normal("x", 0, 1, shape=20, constraint=px.constraints.greater_than(1))
    return 20 * stats.norm.logsf(1), stats.truncnorm(1, np.inf).mean()


def cut_with_a_random_parent():
    with pytest.warns(px.PyxmcWarning, match="not renormalised"):
        px.Normal("child", px.Normal("x", 0, 1), 1, constraint=px.constraints.positive)
    return np.log(0.5), 1 / np.sqrt(np.pi)


def bounded_flat():
    px.Normal("y", px.Flat("x", constraint=px.constraints.interval(-20, 30)), 1, observed=2.0)
    return 0.0, 2.0


def ordered_alike():
    px.Deterministic("x", px.Normal("all", 0, 1, shape=8, constraint=px.constraints.ordered)[-1])
    return -special.gammaln(9), quad(lambda x: 8 * x * stats.norm.pdf(x) * stats.norm.cdf(x) ** 7, -9, 9)


def ordered_unlike():
    pair = px.Normal("pair", [1, 0], 1, constraint=px.constraints.ordered)
    px.Deterministic("x", pair[1] - pair[0])
    gap = stats.norm(-1, 2**0.5)
    return gap.logsf(0), gap.expect(lb=0, conditional=True)


def wall():
    px.Potential("wall", px.math.where(px.Normal("x", 0, 1) > 0.5, 1.0, -np.inf))
    return 1 + stats.norm.logsf(0.5), stats.truncnorm(0.5, np.inf).mean()


def child_of_an_outcome():
    px.Normal("z", px.Normal("x", px.Normal("y", 0, 1, observed=3.0), 1), 1, observed=1.0)
    return stats.norm.logpdf(3) + stats.norm(3, 2**0.5).logpdf(1), 2.0


def child_of_a_discrete_variable():
    px.Normal("y", px.Normal("x", 3 * px.Bernoulli("z", 0.2), 1), 1, observed=2.0)
    masses = np.array([0.8, 0.2]) * stats.norm([0, 3], 2**0.5).pdf(2)
    return np.log(masses.sum()), masses @ [1, 2.5] / masses.sum()


def missing_predictor():
    with pytest.warns(px.PyxmcWarning, match="missing"):
        predictor = px.Normal("w", 1, 1, observed=[0.5, np.nan])
    px.Normal("y", px.Deterministic("x", predictor[1]), 1, observed=3.0)
    return stats.norm(1).logpdf(0.5) + stats.norm(1, 2**0.5).logpdf(3), 2.0


def vague_gamma():
    px.Poisson("y", px.Gamma("x", 0.001, 0.001), observed=5)  # half of its draws underflow
    return stats.nbinom(0.001, 0.001 / 1.001).logpmf(5), 5.001 / 1.001


def simplex():
    px.Multinomial("y", 6, weights := px.Dirichlet("w", np.ones(3)), observed=[1, 1, 4])
    px.Deterministic("x", weights[2])
    return -np.log(28), 5 / 9


def angle():
    theta = px.VonMises("theta", 3, 1)
    px.Potential("pull", 2 * px.Deterministic("x", px.math.cos(theta - 3)))
    return np.log(special.i0(3) / special.i0(1)), special.i1(3) / special.i0(3)


@pytest.mark.parametrize(
    "declare",
    [
        cut_normals,
        cut_with_a_random_parent,
        bounded_flat,
        ordered_alike,
        ordered_unlike,
        wall,
        child_of_an_outcome,
        child_of_a_discrete_variable,
        missing_predictor,
        vague_gamma,
        simplex,
        angle,
    ],
)
def test_the_marginal_likelihood_is_the_integral_of_the_density_as_written(declare):
    with px.Model() as model:
        log_evidence, mean = declare()
    # NumPy is sooner done than a compilation, except through the many stages from a vague prior.
    fit = px.smc(model, draws=2000, seed=1, backend="native" if declare is vague_gamma else "numpy")
    assert fit.attrs["log_marginal_likelihood"] == pytest.approx(
        log_evidence, abs=0.04 * (1 + fit.attrs["stages"]) ** 0.5
    )
    assert fit.posterior["x"].mean() == pytest.approx(
        mean, abs=4 * float(fit.posterior["x"].std()) / 4000**0.5
    )


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: px.Flat("x"), "Flat has none"),
        (lambda: px.HalfFlat("x"), "HalfFlat has none"),
        (lambda: px.CustomDist("x", logp=lambda x: -(x**2)), "CustomDist has none"),
        (lambda: px.Normal("x", 0, 1, shape=3, constraint=px.constraints.sum_to_zero), "ZeroSumNormal"),
        (lambda: px.Normal("x", [9, 0], 1, constraint=px.constraints.ordered), "Too few draws"),
    ],
)
def test_a_prior_that_cannot_be_drawn_from_is_an_error(declare, message):
    with px.Model() as model:
        declare()
    with pytest.raises(px.PyxmcError, match=f"'x': .*{message}"):
        px.smc(model, draws=100, seed=1, backend="numpy")


def test_data_that_no_draw_of_the_prior_allows_are_an_error():
    with px.Model() as model:
        px.Uniform("y", 0, px.Exponential("x", 1), observed=50.0)
    with pytest.raises(px.SamplingError, match=r"(?s)positive likelihood.*'y'"):
        px.smc(model, seed=1, backend="numpy")


def test_runs_that_disagree_give_a_warning():
    with px.Model() as model:
        x = px.Normal("x", 0, 5, shape=10)
        px.Normal("y", x**2, 0.1, observed=np.full(10, 9.0))  # 1,024 modes for 50 particles
    with pytest.warns(px.ConvergenceWarning, match="runs disagree on 'x'"):
        px.smc(model, draws=50, seed=1)


def test_a_narrow_mode_that_every_run_loses_gives_a_warning():
    with px.Model() as model:
        side, x = px.Normal("side", 0, 3), px.Normal("x", 0, 1, shape=8)
        px.Normal("y", side**2, 0.3, observed=4.0)
        px.Normal("z", x, px.math.where(side > 0, 1.0, 0.01), observed=np.zeros(8))
    with pytest.warns(px.ConvergenceWarning, match="missed a narrow"):
        px.smc(model, draws=200, seed=1)


def test_a_lost_mode_far_from_the_usual_starts_gives_a_warning():
    with px.Model() as model:
        side, x = px.Normal("side", 0, 30), px.Normal("x", 0, 1, shape=8)
        px.Normal("y", side * (side - 30), 100, observed=0.0)
        px.Normal("z", x, px.math.where(side > 15, 0.01, 1.0), observed=np.zeros(8))
    with pytest.warns(px.ConvergenceWarning, match="missed a narrow"):
        px.smc(model, draws=200, seed=1)


def test_mass_that_rounds_to_the_edge_gives_a_warning():
    with px.Model() as model:
        px.Binomial("y", 5, px.Beta("p", 0.02, 0.02), observed=5)
    with pytest.warns(px.ConvergenceWarning, match="'p' may have mass too near the edge"):
        px.smc(model, draws=200, seed=1)
