"""Simulation-based calibration passes right posteriors, fails wrong ones, and loses no fit in silence."""

import warnings

import numpy as np
import pytest
import xarray as xr

import pyxmc as px
from benchmarks import calibration as benchmark
from pyxmc.backends.native import machine_code
from pyxmc.results import Labelled, build_tree
from tests.manual import DOCS, run_page

QUICK = {"seed": 1, "backend": "native", "draws": 250, "chains": 2, "cores": 1, "progress": False}


@px.model
def mean(y=None):
    px.Normal("y", px.Normal("mu"), shape=3, observed=y)


def exact(shift=0.0, width=1.0, repeats=1, uses_data=True):
    """A method that draws from the posterior of `mean` in closed form, or from one with a fault."""

    def method(model, draws, seed, backend):
        y = model.trace.variables["y"].observed
        centre, sd = (y.sum() / 4, 0.5) if uses_data else (0.0, 1.0)
        z = np.random.default_rng(seed).normal(size=-(-draws // repeats)).repeat(repeats)[None, :draws]
        return build_tree({"posterior": {"mu": Labelled(centre + sd * (shift + width * z))}}, {}, {})

    return method


def calibrate_mean(fits, method, **options):
    return px.calibrate(mean(), fits, seed=1, method=method, progress=False, **options)


@pytest.mark.parametrize("name", ["hierarchical", "truncated", "mixture"])
def test_nuts_is_calibrated(name):
    result = px.calibrate(getattr(benchmark, name)(), 40, **QUICK)
    assert result.passed and result.ranks.sizes["draw"] == 40, result


def test_the_hierarchical_model_is_one_that_warm_up_recentres():
    def checked(model, **options):
        fit = px.sample(model, **options)
        assert "centring" in fit.attrs["rewrites"]
        return fit

    assert px.calibrate(benchmark.hierarchical(), 1, method=checked, **QUICK).ranks.sizes["draw"] == 1


@pytest.mark.parametrize("method", ["laplace", "pathfinder", "smc"])
def test_other_methods_of_inference_can_be_calibrated(method):
    result = calibrate_mean(3, getattr(px, method), backend="numpy")
    assert result.passed and result.ranks.sizes["draw"] == 3


def test_a_dropped_jacobian_is_caught():
    @px.model
    def scale(jacobian):
        sigma = px.LogNormal("sigma")
        px.Normal("y", 0, sigma, observed=None)
        if not jacobian:
            px.Potential("dropped", -px.math.log(sigma))

    result = px.calibrate(scale(False), 60, simulator=scale(True), **QUICK)
    assert "sigma" in result.miscalibrated and "sigma: the posterior lies too low" in str(result)


def test_an_exact_posterior_passes():
    result = calibrate_mean(300, exact())
    assert result and str(result).startswith("Passed") and "No fit failed or warned" in str(result)


@pytest.mark.parametrize(
    ("fault", "words"),
    [({"shift": 0.4}, "too high"), ({"width": 1.4}, "too wide"), ({"width": 0.7}, "too narrow")],
)
def test_the_verdict_names_the_fault(fault, words):
    result = calibrate_mean(200, exact(**fault))
    assert not result and result.p_value < 0.01
    assert str(result).startswith("Not calibrated") and words in str(result).split("mu: ")[1].splitlines()[0]


def test_only_the_log_likelihood_shows_a_method_that_ignores_the_data():
    assert calibrate_mean(100, exact(uses_data=False)).miscalibrated == ["log likelihood"]


def test_a_fit_of_few_effective_draws_is_made_longer():
    result = calibrate_mean(100, exact(repeats=20), draws=1000)
    assert result.passed and not result.warned
    # Ranks among the first run's 50 values, each taken twice, would all be even.
    assert np.mean(result.ranks["mu"].values % 2) > 0.3


def test_a_fit_that_stays_too_short_is_counted():
    result = calibrate_mean(3, exact(repeats=100), draws=200)
    assert list(result.warned) == [0, 1, 2] and "ESS is only" in result.warned[0][0]


def test_fits_that_warn_are_ranked_and_fits_that_fail_are_counted():
    def moody(model, **options):
        if (first := model.trace.variables["y"].observed[0]) > 1:
            raise px.SamplingError("Too large.")
        if first < -1:
            warnings.warn("Too small.", px.ConvergenceWarning, stacklevel=1)
        return exact()(model, **options)

    with pytest.warns(px.PyxmcWarning, match="of the fits failed"):
        result = calibrate_mean(30, moody)
    first = result.simulated.prior_predictive["y"].values[0, :, 0]
    assert list(result.failed) == np.flatnonzero(first > 1).tolist() != []
    assert list(result.warned) == np.flatnonzero(first < -1).tolist() != []
    assert result.ranks["draw"].values.tolist() == np.flatnonzero(first <= 1).tolist()
    assert not result.passed and str(result).startswith("Incomplete")
    assert "SamplingError: Too large." in str(result) and "Too small." in str(result)


def test_if_every_fit_fails_the_error_is_raised():
    with pytest.raises(px.SamplingError, match="init must be"):
        px.calibrate(mean(), 1000, init=3, **QUICK)


def test_ctrl_c_keeps_the_fits_so_far():
    calls = iter(range(10))

    def impatient(model, **options):
        if next(calls) == 4:
            raise KeyboardInterrupt
        return exact()(model, **options)

    with pytest.warns(px.PyxmcWarning, match="interrupted after 4 of the 10"):
        assert calibrate_mean(10, impatient).ranks.sizes["draw"] == 4


def test_given_outcomes_and_with_blocks_change_nothing_and_are_left_unchanged():
    with px.Model() as block:
        px.Normal("y", px.Normal("mu"), observed=[7.0, 8.0, 9.0])
    results = [px.calibrate(model, 3, **QUICK) for model in (mean(), mean([1.0, 2.0, 3.0]), block)]
    for result in results[1:]:
        xr.testing.assert_equal(result.ranks, results[0].ranks)
    assert block.trace.variables["y"].observed.tolist() == [7.0, 8.0, 9.0]


def test_a_data_sets_fit_can_be_made_again():
    result = px.calibrate(mean(), 2, seed=3, cores=1)
    y, truth = result.simulated.prior_predictive["y"][0, 1].values, result.simulated.prior["mu"][0, 1].item()
    draws = px.sample(mean(y), seed=result.seeds[1], cores=1).posterior["mu"].values.ravel()
    assert np.sum(draws[20::40] < truth) == result.ranks["mu"][1]


def test_discrete_missing_and_constant_values_rank_uniformly_under_their_labels():
    with (
        px.Model(coords={"side": ["left", "right"]}) as model,
        pytest.warns(px.PyxmcWarning, match="missing"),
    ):
        effect = px.ZeroSumNormal("effect", 1, dims="side")
        px.Deterministic("nothing", (effect + 0.1).sum() - 0.2)
        px.Normal("y", effect + px.Bernoulli("on", 0.2), observed=[0.0, np.nan], dims="side")
    result = px.calibrate(model, 50, **QUICK)
    assert result.passed, result
    assert {"effect[left]", "on", "nothing", "y_unobserved[right]"} < set(result.tests["quantity"].values)


def test_new_data_sets_compile_nothing(monkeypatch):
    model = benchmark.hierarchical()
    px.calibrate(model, 1, **QUICK)
    monkeypatch.setattr(machine_code, "_optimised", lambda *_: pytest.fail("It compiled again."))
    assert px.calibrate(model, 4, **QUICK | {"seed": 2}).ranks.sizes["draw"] == 4


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: px.Normal("y", px.Flat("mu"), observed=1), "'mu'.*Flat"),
        (
            lambda: px.Censored("t", px.Exponential.dist(px.HalfNormal("rate")), censored=[1], observed=[2]),
            "'t'.*flags",
        ),
        (lambda: None, "no variables"),
    ],
)
def test_a_model_that_cannot_be_simulated_is_refused(declare, message):
    with pytest.raises(px.ModelError, match=message):
        px.calibrate(px.model(declare)(), 5)


@pytest.mark.parametrize(
    "bad",
    [
        {"fits": 0},
        {"seed": -1},
        {"false_alarm": 5},
        {"method": "advi"},
        {"chains": 0},
        {"checkpoint": "file"},
        {"var_names": ["mu"]},
        {"simulator": benchmark.truncated()},
    ],
    ids=lambda bad: next(iter(bad)),
)
def test_a_bad_argument_is_refused_by_name(bad):
    with pytest.raises(px.PyxmcError, match=next(iter(bad))):
        px.calibrate(mean(), **bad)


def test_the_manuals_example_passes():
    assert run_page(DOCS / "calibration.md")["result"].passed
