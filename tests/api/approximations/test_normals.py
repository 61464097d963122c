"""`px.pathfinder`, `px.laplace` and `px.advi`."""

import warnings
from functools import partial

import numpy as np
import pytest
from scipy import special, stats

import pyxmc as px
from tests.api.approximations import conjugate

pytestmark = pytest.mark.filterwarnings("error::pyxmc.PyxmcWarning", "error::RuntimeWarning")

full_rank = partial(px.advi, full_rank=True)
CORRELATED = {"pathfinder": px.pathfinder, "laplace": px.laplace, "full rank": full_rank}
ALL = CORRELATED | {"mean field": px.advi}


def each(methods):
    return pytest.mark.parametrize("method", methods.values(), ids=methods)


def unheeded(method, *args, **kwargs):
    """For a tail that is heavier than a normal's, where k is near its limit although the fit is close."""
    with warnings.catch_warnings(action="ignore", category=px.ConvergenceWarning):
        return method(*args, **kwargs)


@each(ALL)
def test_a_conjugate_normal_on_each_backend(method, backend):
    case = conjugate.regression(np.ones((3, 1)), np.array([4.2, 5.1, 5.7]), np.array([2.0]), 1.0)
    fit = method(case.model, draws=2000, seed=1, backend=backend)
    case.assert_matches(fit, 2000)
    assert fit.posterior["beta"].shape == (1, 2000, 1)
    assert (fit.attrs["backend"], fit.attrs["method"]) == (backend, getattr(method, "func", method).__name__)
    assert fit.attrs["pareto_k"] < 0.5


@each(CORRELATED)
def test_defaults_suit_a_badly_scaled_regression(method):
    case = conjugate.badly_scaled_regression()
    fit = method(case.model, draws=4000, seed=1)
    case.assert_matches(fit, 3000)
    z = np.linalg.solve(np.linalg.cholesky(case.covariance), (fit.posterior["beta"].values[0] - case.mean).T)
    np.testing.assert_allclose(np.cov(z), np.eye(4), atol=0.1)
    if method is not px.pathfinder:
        assert fit.attrs["elbo"] == pytest.approx(case.log_evidence, abs=1e-3)


def test_mean_field_finds_the_conditional_variances_and_warns_that_they_are_too_small():
    case = conjugate.badly_scaled_regression()
    case.sd = np.diag(np.linalg.inv(case.covariance)) ** -0.5
    with pytest.warns(px.ConvergenceWarning, match=r"px\.advi may be far.*misses") as caught:
        case.assert_matches(px.advi(case.model, draws=4000, seed=1), 4000)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("make", [conjugate.beta_binomial, conjugate.gamma_poisson])
def test_resampling_gives_pathfinder_a_skewed_posterior(make):
    case = make()
    case.assert_matches(unheeded(px.pathfinder, case.model, draws=8000, seed=1), 6000)


@pytest.mark.parametrize(("method", "shift"), [(px.laplace, 0), (px.advi, -0.25), (full_rank, -0.25)])
def test_the_normal_for_the_logarithm_of_a_gamma_is_the_known_one(method, shift):
    """For Gamma(a, b), both have the variance 1 / a. The mode is log(a / b), and ADVI's mean is 1 / 2a less."""
    with px.Model() as model:
        px.Gamma("x", 2, 5)
    u = np.log(unheeded(method, model, draws=20_000, seed=1).posterior["x"].values)
    assert u.mean() == pytest.approx(np.log(2 / 5) + shift, abs=0.03)
    assert u.std() == pytest.approx(0.5**0.5, rel=0.03)


def test_pathfinder_weighs_modes_by_their_mass_and_not_by_their_paths():
    model, share, _ = conjugate.two_modes(1, 0.8)
    fit = px.pathfinder(model, draws=4000, paths=5, seed=1)
    assert (fit.posterior["x"] > 0).mean() == pytest.approx(share, abs=0.025)


@each({"laplace": px.laplace, "advi": px.advi})
def test_one_normal_warns_of_the_mode_that_it_misses(method):
    with pytest.warns(px.ConvergenceWarning, match=r"misses roughly (49|50|51)%"):
        method(conjugate.two_modes(1, 0.5)[0], seed=1)


@each(ALL)
def test_heavy_tails_give_a_high_k_and_a_warning(method):
    with px.Model() as model:
        px.Cauchy("x", 0, 1, shape=20)
    with pytest.warns(px.ConvergenceWarning, match="Pareto k is"):
        assert method(model, seed=1).attrs["pareto_k"] > 0.7


def test_draws_that_weights_would_move_give_a_warning_although_k_is_low():
    with px.Model() as model:
        px.Normal("innocent", 0, 1)
        x = px.Normal("x", 0, 1)
        px.Potential("walls", -(x**4))
    with pytest.warns(px.ConvergenceWarning, match=r"mean or spread of 'x'\."):
        fit = px.laplace(model, seed=1)
    assert fit.attrs["pareto_k"] < 0.5 and fit.attrs["faults"].endswith("spread of 'x'")


def test_a_limit_set_by_a_potential_is_kept_or_reported():
    with px.Model() as model:
        x = px.Normal("x", 0, 1)
        px.Potential("wall", px.math.where(x > -1, 0, -np.inf))
    draws = px.pathfinder(model, draws=4000, seed=1).posterior["x"].values
    assert draws.min() > -1 and draws.mean() == pytest.approx(0.2876, abs=0.05)
    with pytest.warns(px.ConvergenceWarning, match="where the model has no density"):
        px.laplace(model, seed=1)
    with pytest.warns(px.ConvergenceWarning, match="ELBO did not converge"):
        px.advi(model, seed=1)


def test_laplace_has_the_mode_and_curvature_of_a_saturated_poisson_regression():
    """The posterior is skewed. Its mode fits each count exactly, and the precision there is X' diag(y) X."""
    x, y = np.array([[1.0, 0, 0], [1, 10, 0], [1, 20, 0.1]]), np.array([4, 9, 2])
    with px.Model() as model:
        px.Poisson("y", log_mu=x @ px.Flat("beta", shape=3), observed=y)
    fit = unheeded(px.laplace, model, seed=1)
    normal = stats.multivariate_normal(np.linalg.solve(x, np.log(y)), np.linalg.inv(x.T * y @ x))
    draws = fit.posterior["beta"].values[0]
    np.testing.assert_allclose(fit.sample_stats["lp_approximation"][0], normal.logpdf(draws), atol=1e-4)
    z = np.linalg.solve(np.linalg.cholesky(normal.cov), (draws - normal.mean).T)
    np.testing.assert_allclose(z @ z.T / 1000, np.eye(3), atol=4 * (2 / 1000) ** 0.5)


def test_slight_shifts_that_add_up_in_an_ordered_vector_give_a_warning():
    with px.Model() as model:
        px.Normal("cuts", [-3, 0, 3], 0.5, constraint=px.constraints.ordered)
    with pytest.warns(px.ConvergenceWarning, match="would change the mean or spread of 'cuts'"):
        last = px.laplace(model, seed=1).posterior["cuts"][..., -1]
    assert last.mean() > 3 + 0.25 * 0.5


def test_a_fit_is_no_start():
    model = conjugate.gamma_poisson().model
    with pytest.raises(px.SamplingError, match=r"init must be a dict.*DataTree"):
        px.laplace(model, init=unheeded(px.laplace, model, seed=1))


def test_laplace_refuses_a_posterior_with_no_peak():
    with px.Model() as model:
        px.Normal("y", px.Flat("a") + px.Flat("b"), 1, observed=1.0)
    with pytest.raises(px.SamplingError, match=r"smooth peak.*'a', 'b'"):
        px.laplace(model, seed=1)


@each(ALL | {"smc": px.smc})
def test_a_fit_has_labels_deterministics_and_what_left_the_density(method):
    with pytest.warns(px.PyxmcWarning, match="missing"), px.Model(coords={"arm": ["a", "b"]}) as model:
        mu = px.Normal("mu", 0, 1, dims="arm")
        px.Deterministic("twice", 2 * mu, dims="arm")
        px.Normal("y", mu, 1, observed=[2.0, np.nan], dims="arm")
        px.Normal("w", px.Bernoulli("z", 0.5), 1, observed=1.5)
    fit = method(model, draws=2000, seed=1)
    posterior = fit.posterior
    assert list(posterior["arm"].values) == ["a", "b"] and set(fit.observed_data) == {"y", "w"}
    np.testing.assert_array_equal(posterior["twice"], 2 * posterior["mu"])
    assert posterior["y_unobserved"].std() == pytest.approx(2**0.5, rel=0.07)
    assert posterior["z"].mean() == pytest.approx(special.expit(1), abs=0.04)
    x = px.compile(model).unconstrain({"mu": posterior["mu"].values[0, 7]})
    assert fit.sample_stats["lp"].values[0, 7] == pytest.approx(px.compile(model).logp_and_grad(x)[0])
    assert fit.identical(method(model, draws=2000, seed=1))
    assert not posterior.equals(method(model, draws=2000, seed=2).posterior)


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        (px.pathfinder, {"paths": 0}, "paths must be a whole number"),
        (px.laplace, {"draws": 2.5}, "draws must be a whole number"),
        (px.advi, {"seed": -1}, "seed must be a whole number"),
        (px.advi, {"init": [1]}, "init must be a dict"),
        (px.optimize, {"init": {"q": 1}}, "no variable 'q'"),
        (px.smc, {"draws": 5}, "draws must be a whole number from 50"),
        (px.optimize, {"jacobian": "False"}, "jacobian must be True or False"),
        (px.advi, {"full_rank": "no"}, "full_rank must be True or False"),
        (px.pathfinder, {"rewrites": "False"}, "rewrites must be True or False"),
    ],
)
def test_bad_arguments_are_named(method, arguments, message):
    with pytest.raises(px.PyxmcError, match=message):
        method(conjugate.beta_binomial().model, **arguments)


@pytest.mark.parametrize("method", [px.pathfinder, px.smc])
def test_draws_that_would_not_fit_in_memory_are_refused_at_once(method, monkeypatch):
    monkeypatch.setattr("pyxmc.api.approximations.fitting.machine_bytes", lambda: 2**20)
    with pytest.raises(px.SamplingError, match=r"would take over .* MB.*Lower draws"):
        method(conjugate.beta_binomial().model, 10**5)


def test_draws_that_are_not_finite_give_a_warning():
    with px.Model() as model:
        px.Deterministic("root", px.math.sqrt(px.Normal("x")))
    with pytest.warns(px.ConvergenceWarning, match="NaN or infinite in 'root'"):
        px.laplace(model, np.int8(100), seed=1, backend="numpy")


def test_models_that_no_normal_suits_are_refused():
    with px.Model() as discrete:
        px.Bernoulli("z", 0.5)
    with pytest.raises(px.ModelError, match="no continuous parameter"):
        px.pathfinder(discrete)
    with px.Model() as large:
        px.Normal("x", 0, 1, shape=5000)
    with pytest.raises(px.SamplingError, match="5,000 parameters"):
        full_rank(large)
