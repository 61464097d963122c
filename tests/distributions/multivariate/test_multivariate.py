"""Draws, shapes and refusals of the distributions of vectors and matrices."""

import arviz as az
import numpy as np
import pytest
from scipy import sparse, stats

import pyxmc as px
from tests.distributions.moments import DRAWS, assert_mean, assert_moments
from tests.distributions.rows_multivariate import CHOL, COV, MAP, MU

SHARES = np.array([0.1, 0.3, 0.6])
SPREAD = np.diag(SHARES) - np.outer(SHARES, SHARES)


@pytest.mark.parametrize(
    ("distribution", "mean", "cov"),
    [
        (px.MvNormal.dist(MU, COV), MU, COV),
        (px.MvNormal.dist(MU, tau=np.linalg.inv(COV)), MU, COV),
        (px.MvNormal.dist(2, chol=CHOL.T, lower=False), 2, COV),
        (px.MvStudentT.dist(12, mu=MU, Sigma=COV), MU, 1.2 * np.array(COV)),
        (px.Dirichlet.dist(5 * SHARES), SHARES, SPREAD / 6),
        (px.Dirichlet.dist(1e-6 * SHARES), SHARES, SPREAD),
        (px.Multinomial.dist(7, SHARES * (1 - 1e-9)), 7 * SHARES, 7 * SPREAD),
        (px.DirichletMultinomial.dist(7, 5 * SHARES), 7 * SHARES, 14 * SPREAD),
        (px.ZeroSumNormal.dist(2, shape=4), 0, 4 * np.eye(4) - 1),
    ],
)
def test_draws_have_the_known_moments(distribution, mean, cov):
    draws = distribution.draw(DRAWS, seed=1)
    assert distribution.support.contains(draws).all()
    assert_moments(draws, mean, cov)


def test_zero_sum_axes_each_sum_to_zero_and_lose_their_degrees_of_freedom():
    sigma = np.array([1.0, 3.0])
    distribution = px.ZeroSumNormal.dist(sigma[:, None, None], n_zerosum_axes=2, support_shape=(3, 4))
    draws = distribution.draw(DRAWS, seed=1)
    assert np.abs(draws.sum(-1)).max() < 1e-12 and np.abs(draws.sum(-2)).max() < 1e-12
    assert_mean(distribution.logp(draws), -6 * stats.norm(0, sigma).entropy())


def test_icar_draws_have_the_precision_of_its_density():
    distribution = px.ICAR.dist(sparse.csr_matrix(MAP), sigma=0.7, zero_sum_stdev=0.2)
    precision = -np.array([px.grad(distribution.logp)(unit) for unit in np.eye(len(MAP))])
    assert_moments(distribution.draw(DRAWS, seed=1), 0, np.linalg.inv(precision))


def test_batches_of_matrices_and_values_broadcast():
    covs = np.array([COV, np.eye(3)])
    x = np.random.default_rng(1).normal(size=(4, 1, 3))
    expected = np.stack([stats.multivariate_normal(MU, cov).logpdf(x[:, 0]) for cov in covs], -1)
    for matrix in ({"cov": covs}, {"tau": np.linalg.inv(covs)}):
        distribution = px.MvNormal.dist(MU, **matrix)
        np.testing.assert_allclose(distribution.logp(x), expected, rtol=1e-12)
        assert_moments(distribution.draw(DRAWS, seed=1), MU, covs)


@pytest.mark.parametrize("eta", [0.4, 3])
def test_every_lkj_correlation_is_a_scaled_beta(eta):
    n, (rows, columns) = 4, np.tril_indices(4, -1)
    factors = px.LKJCholeskyCorr.dist(n=n, eta=eta).draw(5000, seed=1)
    packed = px.LKJCholeskyCov.dist(eta, n, px.Exponential.dist([1, 2, 3, 4])).draw(5000, seed=2)
    unpacked = np.zeros_like(factors)
    unpacked[:, *np.tril_indices(n)] = packed
    stds = np.linalg.norm(unpacked, axis=-1, keepdims=True)
    assert_mean(stds[..., 0], 1 / np.arange(1, 5))
    marginal = stats.beta(eta - 1 + n / 2, eta - 1 + n / 2, loc=-1, scale=2)
    unit = unpacked / stds
    for corr in (px.LKJCorr.dist(n=n, eta=eta).draw(5000, seed=3), factors @ factors.mT, unit @ unit.mT):
        assert stats.kstest(corr[:, rows, columns], marginal.cdf).pvalue.min() > 1e-6


def test_constrained_priors_are_sampled_with_their_known_marginals():
    with px.Model() as model:
        px.LKJCorr("corr", n=4, eta=2)
        factor = px.LKJCholeskyCorr("factor", n=4, eta=2)
        px.Deterministic("product", factor @ factor.T)
        px.LKJCholeskyCov("cov", 2, 4, px.Gamma.dist(20, [10, 20, 30, 40]))
        px.ZeroSumNormal("effects", px.Gamma("scale", 40, 20), shape=(3, 4), n_zerosum_axes=2)
        px.ICAR("areas", MAP, px.Gamma("spread", 40, 20), zero_sum_stdev=0.5)
        px.Truncated("cut", px.Exponential.dist(px.Gamma("rate", 3, 3)), upper=1)
        px.TruncatedNormal("far", lower=30)
        px.NormalMixture("mixed", [0.25, 0.75], [-1, 1], 1)
    posterior = px.sample(model, draws=1500, chains=2, seed=1, backend="native", progress=False).posterior
    squares = np.where(np.eye(4), 1, 1 / 7)
    expectations = [
        *((posterior[name] ** 2, squares) for name in ("corr", "product", "cov_corr")),
        (posterior["cov_stds"], 2 / np.arange(1, 5)),
        ((posterior["effects"] / posterior["scale"]) ** 2, 1 / 2),
        # A missing normaliser would shift these from their priors.
        *((posterior[name], mean) for name, mean in (("scale", 2), ("spread", 2), ("rate", 1))),
        (posterior["far"], stats.truncnorm(30, np.inf).mean()),
        (posterior["mixed"], 0.5),
    ]
    for draws, expected in expectations:
        error = np.nan_to_num(az.mcse(draws.rename("x").to_dataset())["x"].values)
        assert (np.abs(draws.mean(("chain", "draw")).values - expected) <= 4.5 * error + 1e-12).all(), (
            draws.name
        )


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: px.MvNormal.dist(MU), "exactly one of cov, tau, chol"),
        (lambda: px.MvNormal.dist(MU, COV, chol=CHOL), "exactly one of"),
        (lambda: px.MvNormal.dist([0, 0], COV), r"mu has shape \(2,\)"),
        (lambda: px.MvNormal.dist(0, [1, 2]), "square matrix"),
        (lambda: px.ZeroSumNormal.dist([1, 2, 3]), "cannot vary along a zero-sum axis"),
        (lambda: px.LKJCorr.dist(1.5, 3), "n is the number of rows"),
        (lambda: px.LKJCholeskyCov.dist(1, 3, px.Normal.dist()), "positive numbers"),
        (lambda: px.LKJCholeskyCov.dist(1, 3, px.Exponential.dist([1, 2])), "n = 3"),
        (lambda: px.ICAR.dist([[0, 1], [0, 0]]), r"symmetric, but W\[0, 1\]"),
        (lambda: px.ICAR.dist([[0, 2], [2, 0]]), "only 0 and 1"),
        (lambda: px.ICAR.dist([[1, 1], [1, 0]]), "diagonal"),
    ],
)
def test_a_mistake_is_refused_with_its_reason(build, message):
    with pytest.raises(px.PyxmcError, match=message):
        build()


def test_a_multinomial_draws_its_rare_categories_and_never_an_impossible_one():
    p = np.array([0.1, 0.2, 0.7, 3e-15, 0])
    draws = px.Multinomial.dist(1e15, p).draw(DRAWS, seed=1)
    assert (draws.sum(-1) == 1e15).all()
    assert_mean(draws - np.rint(1e15 * p), 0)


def test_a_dirichlet_observation_on_the_boundary_is_refused_unless_the_density_is_finite_there():
    with px.Model():
        px.Dirichlet("flat", [1, 1], observed=[[0.5, 0.5], [0, 1]])
        with pytest.raises(px.DataError, match=r"positive numbers.* in row 1"):
            px.Dirichlet("y", px.HalfNormal("a", shape=2), observed=[[0.5, 0.5], [0, 1]])


def test_the_jacobian_of_a_simplex_leaves_a_dirichlet_its_variances(backend):
    with px.Model() as model:
        px.Dirichlet("x", [1, 1, 1])
    fit = px.sample(model, 1000, tune=200, chains=2, seed=1, backend=backend, progress=False)
    squares = ((fit.posterior["x"] - 1 / 3) ** 2).to_dataset()
    assert (abs(squares.mean(("chain", "draw")) - 1 / 18) < 4.5 * az.mcse(squares))["x"].all()
