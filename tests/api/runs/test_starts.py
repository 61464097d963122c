"""`init=` of "pathfinder" or an earlier fit."""

import arviz as az
import numpy as np
import pytest

import pyxmc as px
from pyxmc.api.runs.adaptation import ATTR, decode_adaptation
from pyxmc.api.runs.posterior import Posterior
from pyxmc.api.runs.warm_start import warm_start
from tests.api.runs.cases import EFFECTS, SIGMA, assert_same_run, sample, schools


@px.model
def line(x, y):
    """Its intercept and slope are so correlated that only a dense metric gives short trees."""
    beta = px.Normal("beta", 0, 100, shape=2)
    px.Normal("y", beta[0] + beta[1] * x, 1, observed=y)


def line_data(rows, slope=2.0):
    generator = np.random.default_rng(rows)
    x = 50 + generator.normal(size=rows)
    return x, slope * x + generator.normal(size=rows)


def assert_right(fit, x, y):
    design = np.c_[np.ones_like(x), x]
    precision = design.T @ design + np.eye(2) / 100**2
    white = (fit.posterior["beta"].values - np.linalg.solve(precision, design.T @ y)) @ np.linalg.cholesky(
        precision
    )
    for z in np.moveaxis(white, -1, 0):
        assert az.ess(z) > z.size / 4
        assert abs(z.mean()) < 4.5 * az.mcse(z, method="mean")
        assert abs(z.std() - 1) < 4.5 * az.mcse(z, method="sd")


def tuning_of(fit):
    return decode_adaptation(fit.sample_stats.attrs[ATTR]).tuning.as_arrays()


@pytest.fixture(scope="module")
def earlier():
    return sample(line(*line_data(100)), 1000)


@pytest.fixture(scope="module")
def recentred():
    with px.Model() as model:
        px.Normal("theta", 0, px.LogNormal("tau", 0, 1.5), shape=4)
    return model, sample(model, 1000)


@pytest.mark.parametrize("chains", [1, 3, 9])
def test_with_no_warm_up_a_saved_fit_gives_its_metric_and_step(earlier, chains, tmp_path):
    px.save(earlier, tmp_path / "fit.nc")
    fit = sample(
        line(*line_data(100)), 1000, chains=chains, tune=0, seed=2, init=px.load(tmp_path / "fit.nc")
    )
    assert fit.attrs["metric"] == earlier.attrs["metric"] != "diag"
    for name, values in tuning_of(earlier).items():
        np.testing.assert_allclose(tuning_of(fit)[name], values, 1e-14)
    assert_right(fit, *line_data(100))


def test_each_backend_starts_warm(earlier, backend):
    assert_right(
        sample(line(*line_data(100)), 150, tune=0, seed=2, init=earlier, backend=backend), *line_data(100)
    )


def test_a_few_more_rows_keep_the_metric_and_take_fewer_gradients(earlier):
    data = tuple(np.r_[old, new] for old, new in zip(line_data(100), line_data(20), strict=True))
    cold, warm = (sample(line(*data), 1000, seed=2, init=init) for init in (None, earlier))
    cold_cost, warm_cost = (
        x.attrs["gradient_evaluations"] - x.sample_stats["n_steps"].sum() for x in (cold, warm)
    )
    assert warm_cost < cold_cost / 2
    np.testing.assert_array_equal(tuning_of(warm)["directions"], tuning_of(earlier)["directions"])
    assert_right(warm, *data)


@pytest.mark.parametrize("tune", [None, 300])
@pytest.mark.parametrize("data", [line_data(50_000), line_data(4), line_data(100, slope=-30.0)])
def test_a_posterior_that_has_changed_much_is_still_right(earlier, data, tune):
    fit = sample(line(*data), 1000, seed=2, init=earlier, tune=tune)
    assert tune in (None, fit.attrs["tuning_steps"])
    assert_right(fit, *data)


@pytest.mark.parametrize("var_names", [None, ["tau"]])
def test_centring_is_carried_over(recentred, var_names):
    model, whole = recentred
    init = whole if var_names is None else sample(model, 1000, var_names=var_names)
    fit = sample(model, 1000, tune=0, seed=2, init=init)
    assert tuning_of(fit)["weights"].tolist() == [0, 1, 1, 1, 1]
    assert not fit.sample_stats["diverging"].any()
    z = np.log(fit.posterior["tau"].values)
    assert abs(z.std() - 1.5) < 4.5 * az.mcse(z, method="sd")


@pytest.mark.parametrize("var_names", [None, ["tau"]])
def test_chains_start_at_the_last_draws(recentred, var_names):
    model, whole = recentred
    init = sample(model, 1000, var_names=var_names)
    points, _ = warm_start(posterior := Posterior(model, True), init, 4, "auto")
    np.testing.assert_allclose(posterior.joint.constrain(points)["theta"], whole.posterior["theta"][:, -1])


def test_labels_in_another_order_are_matched():
    y, sigma = 1000 * EFFECTS, SIGMA / 1000
    init = sample(schools(y, sigma))
    with pytest.warns(px.PyxmcWarning, match="labels are in another order"):
        fit = sample(schools(y[::-1], sigma[::-1], labels="edcba"), 1, tune=0, max_treedepth=1, init=init)
    np.testing.assert_allclose(fit.posterior["theta"].values[0, 0], y[::-1], atol=5)


def test_a_tuning_that_cannot_apply_is_dropped_with_a_warning(earlier, recentred):
    with pytest.warns(px.PyxmcWarning, match="this run has metric='diag'"):
        assert sample(line(*line_data(100)), init=earlier, metric="diag").attrs["metric"] == "diag"
    with pytest.warns(px.PyxmcWarning, match="recentred variables"):
        sample(recentred[0], init=recentred[1], rewrites=False)


def test_a_fit_of_another_method_gives_positions():
    model = line(*line_data(100))
    assert_right(sample(model, 1000, init=px.laplace(model, seed=1)), *line_data(100))


def test_many_chains_share_their_starts(earlier):
    assert sample(line(*line_data(100)), 4, chains=256, init=earlier).attrs["superchains"] == 16


def test_a_warm_start_resumes_from_a_checkpoint(earlier, tmp_path):
    model, options = line(*line_data(120)), {"seed": 1, "init": earlier, "checkpoint": tmp_path / "run"}
    for _ in px.stream(model, 60, **options):
        break
    assert_same_run(sample(model, **options), sample(model, init=earlier))
    with pytest.raises(px.SamplingError, match="init differs"):
        sample(model, **options | {"init": sample(model)})


def test_a_fit_that_does_not_suit_is_refused(earlier):
    with px.Model() as longer:
        px.Normal("beta", 0, 1, shape=3)
    damaged = earlier.copy(deep=True)
    damaged["sample_stats"].attrs[ATTR] = earlier.sample_stats.attrs[ATTR][:-40]
    for model, init, message in [
        (longer, earlier, r"'beta' has shape \(3,\), but .* \(2,\)"),
        (schools(), earlier, "no draws of the parameter 'mu'"),
        (longer, px.sample_prior(longer, seed=1), "no group 'posterior'"),
        (line(*line_data(9)), damaged, "cannot be read"),
        (longer, "pathfindr", "'pathfinder' or a fit, but it is 'pathfindr'"),
    ]:
        with pytest.raises(px.SamplingError, match=message):
            sample(model, init=init)


def test_pathfinder_starts_the_chains_apart_and_in_the_posterior():
    with px.Model() as model:
        px.Normal("y", px.Normal("x", 0, 1000), 1, observed=500.0)
    starts = sample(model, 1, tune=0, max_treedepth=1, init="pathfinder").posterior["x"].values
    assert len(np.unique(starts)) == 4
    assert np.abs(starts - 500).max() < 6
    assert_right(sample(line(*line_data(100)), 1000, init="pathfinder"), *line_data(100))
