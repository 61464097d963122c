"""Warm-up on hard targets: what it must achieve and what it must not hide, however long it takes."""

import warnings

import arviz as az
import numpy as np
import pytest

import pyxmc as px
from pyxmc.inference.adaptation.metrics import diagonal_variance, full_metric


def sample(model, draws=1000, **options):
    return px.sample(model, draws, **{"seed": 1, "backend": "native", "progress": False, **options})


def sample_without_warnings(model, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return sample(model, **options)


def assert_standard_normal(draws):
    for x in np.moveaxis(draws.reshape(*draws.shape[:2], -1), -1, 0):
        assert abs(x.mean()) < 4.5 * az.mcse(x, method="mean")
        assert abs(x.std() - 1) < 4.5 * az.mcse(x, method="sd")


@px.model
def normal(mean, covariance):
    px.MvNormal("x", mean, chol=np.linalg.cholesky(covariance))


@pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")
def test_each_metric_is_right_and_the_richer_ones_take_fewer_steps():
    scales, mean = np.geomspace(0.01, 100, 12), np.arange(12.0)
    covariance = (0.998 + 0.002 * np.eye(12)) * np.outer(scales, scales)
    steps = {}
    for metric in ("diag", "low_rank", "dense", "auto"):
        fit = sample(normal(mean, covariance), metric=metric)
        assert fit.attrs["metric"] in ((metric,) if metric in ("diag", "dense") else ("low_rank", "dense"))
        assert_standard_normal(
            (fit.posterior["x"].values - mean) @ np.linalg.inv(np.linalg.cholesky(covariance)).T
        )
        steps[metric] = fit.sample_stats["n_steps"].values.mean()
    assert steps.pop("diag") > 2 * max(steps.values())


def test_the_estimates_are_exact_for_a_normal_distribution():
    generator = np.random.default_rng(0)
    root = generator.normal(size=(4, 4)) + 3 * np.eye(4)
    points = generator.normal(size=(30, 4))  # not even draws from it
    points -= points.mean(axis=0)
    metric = full_metric(points, -points @ np.linalg.inv(root @ root.T), np.diag(root @ root.T))
    white = metric.whiten(root.T)
    np.testing.assert_allclose(white.T @ white, np.eye(4), atol=5e-3)  # but for the regularisation
    variance = np.array([1e-8, 1.0, 4.0, 1e8])
    found = diagonal_variance(points.var(axis=0), (points / variance).var(axis=0), np.ones(4))
    np.testing.assert_allclose(found, variance, rtol=1e-12)


@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_a_regression_in_awkward_units_needs_no_help(scale):
    generator = np.random.default_rng(0)
    x = 1e4 * (20 + generator.normal(size=50))
    y = scale * (3 + 1e-4 * x + generator.normal(size=50))
    with px.Model() as model:
        beta = px.Flat("beta", shape=2)
        px.Normal("y", beta[0] + beta[1] * x, px.HalfFlat("sigma"), observed=y)
    draws = sample_without_warnings(model).posterior["beta"].values
    for k, best in enumerate(np.polyfit(x, y, 1)[::-1]):
        assert abs(draws[..., k].mean() - best) < 4.5 * az.mcse(draws[..., k] / scale, method="mean") * scale


def test_scales_from_tiny_to_huge_are_all_found():
    scales = np.geomspace(1e-9, 1e9, 7)
    with px.Model() as model:
        px.Normal("x", 5 * scales, scales)
    assert_standard_normal(sample_without_warnings(model).posterior["x"].values / scales - 5)


@px.model
def two_modes(log_weights, widths):
    x = px.Flat("x")
    terms = px.Normal.dist(np.array([-1.0, 1.0]) * 200, np.array(widths)).logp(200 * x) + np.array(
        log_weights
    )
    px.Potential("modes", px.math.logsumexp(terms))


SPLIT = [{"x": -1.0}, {"x": 1.0}, {"x": 1.0}, {"x": 1.0}]


@pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")
@pytest.mark.parametrize(
    ("widths", "options"),
    [
        ((1.0, 1.0), {"init": SPLIT}),
        ((1.0, 1.0), {"chains": 16}),
        ((1.0, 1e-9), {"init": SPLIT}),
    ],
    ids=["one chain against three", "random starts", "one far denser than the other"],
)
def test_pooling_does_not_hide_a_second_mode_of_equal_mass(widths, options):
    with pytest.warns(px.ConvergenceWarning, match="R-hat is above 1.01 for x"):
        fit = sample(two_modes((0.0, 0.0), widths), **options)
    assert set(np.round(fit.posterior["x"].values.mean(axis=1))) == {-1, 1}
    assert fit.attrs["restarted_chains"] == 0


@pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")
@pytest.mark.parametrize("tune", [None, 400])
def test_a_chain_that_is_slow_to_reach_its_mode_is_not_moved_to_another(tune):
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(10, 10)))[0]
    with px.Model() as model:
        x, side = px.Flat("x", shape=10), px.Flat("side")
        px.Potential("ridge", -0.5 * px.math.sum(((x - 1) @ (rotation / np.geomspace(1e-4, 1, 10))) ** 2))
        px.Potential("modes", px.math.logaddexp(-5000 * (side - 1) ** 2, -5000 * (side + 1) ** 2))
    init = [{"side": side} for side in (-1.0, -1.0, 1.0, 1.0)]
    for seed in range(5):
        fit = sample(model, 10, seed=seed, tune=tune, init=init)
        assert set(np.sign(fit.posterior["side"].values[:, -1])) == {-1, 1}


def test_a_chain_in_a_negligible_mode_is_restarted():
    fit = sample_without_warnings(two_modes((-60.0, 0.0), (1.0, 1.0)), init=SPLIT)
    assert fit.attrs["restarted_chains"] == 1
    assert_standard_normal(200 * (fit.posterior["x"].values - 1))
    assert len(np.unique(fit.posterior["x"].values[:, 0])) == 4


@pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")
@pytest.mark.parametrize("beyond", [np.inf, np.nan, -np.inf])
def test_a_density_that_is_not_finite_is_a_divergence_and_is_never_drawn(beyond):
    with px.Model() as model:
        x = px.Normal("x", 0, 1)
        px.Potential("wall", px.math.where(x > 1.5, np.array(beyond), 0.0))
    with pytest.warns(px.ConvergenceWarning, match="transitions diverged") as caught:
        fit = sample(model, target_accept=0.8)
    assert str(caught[0].message).startswith(f"{int(fit.sample_stats['diverging'].sum())} of 4000")
    assert caught[0].filename == __file__
    x = fit.posterior["x"].values
    assert x.max() <= 1.5
    assert abs(x.mean() + 0.13879) < 4.5 * az.mcse(x, method="mean")  # -φ(1.5) / Φ(1.5)


@pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")
def test_divergences_raise_the_target_only_if_it_was_not_given():
    with px.Model() as model:
        x = px.Normal("x", 0, 1)
        px.Potential("wall", px.math.where(x > 1.5, -np.inf, 0.0))
    assert sample(model, 10).attrs["target_accept"] > 0.8
    assert sample(model, 10, target_accept=0.8).attrs["target_accept"] == 0.8


@pytest.mark.parametrize("metric", ["auto", "dense"])
def test_an_improper_posterior_ends_in_a_warning(metric):
    with px.Model() as model:
        px.Flat("free")
        px.Normal("x", 0, 1)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        sample(model, 200, metric=metric, max_treedepth=7)
    assert {warning.category for warning in caught} == {px.ConvergenceWarning}
    assert any("free" in str(warning.message) for warning in caught)


@pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")
def test_scouts_keep_all_chains_from_agreeing_on_a_negligible_mode(monkeypatch):
    def wrong_fits():
        model = two_modes((-60.0, 0.0), (1.0, 1.0))
        fits = (px.sample(model, 20, chains=2, seed=seed, progress=False) for seed in range(30))
        return sum(bool((fit.posterior["x"] < 0).any()) for fit in fits)

    assert wrong_fits() == 0
    monkeypatch.setattr("pyxmc.inference.sampling.scouting_rounds", lambda *_: 0)
    assert wrong_fits() > 0


@pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")
@pytest.mark.parametrize("slope", [0.05, 0.1, 0.21])  # log densities of about -1e44, -1e88 and -1e184
def test_a_chain_far_up_an_exponential_does_not_spoil_the_metric_of_the_others(slope):
    years = np.arange(1990.0, 2021.0)
    with px.Model() as model:
        log_mu = px.Normal("a", 0, 100) + px.Normal("b", 0, 1) * years
        px.Poisson("y", log_mu=log_mu, observed=np.arange(len(years)))
    usual, hindered = (sample(model, 200, init=[{"a": 0.0, "b": b}, {}, {}, {}]) for b in (0.0, slope))
    assert hindered.attrs["gradient_evaluations"] < 2.5 * usual.attrs["gradient_evaluations"]
    assert hindered.sample_stats["lp"].min() > usual.sample_stats["lp"].max() - 20
