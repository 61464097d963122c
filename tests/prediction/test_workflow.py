"""From a data frame to ArviZ, with real fits."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import pyxmc as px
from benchmarks import predictive
from tests.manual import DOCS, run_page
from tests.prediction.fits import assert_normal, flat

RNG = np.random.default_rng(1)
DATA = pd.DataFrame({"day": pd.date_range("2024-03-01", periods=40), "x": RNG.normal(size=40)})
DATA["y"] = RNG.normal(2 * DATA["x"], 1)


@px.model
def line(day, x, y=None, scale=3.0):
    px.coord("day", day)
    px.Normal(
        "y", px.Normal("slope", 0, scale) * (x - px.frozen("centre", x.mean)), 1, observed=y, dims="day"
    )


MODEL = line(DATA.day, DATA.x, DATA.y)
CENTRED = (DATA.x - DATA.x.mean()).to_numpy()


def posterior_of(rows):
    variance = 1 / (1 / 9 + CENTRED[rows] @ CENTRED[rows])
    return variance * CENTRED[rows] @ DATA.y[rows], variance


@pytest.fixture(scope="module")
def fit():
    return px.log_likelihood(MODEL, px.sample_posterior_predictive(MODEL, px.sample(MODEL, seed=1), seed=2))


def test_loo_and_waic_match_exact_cross_validation(fit):
    exact = []
    for row in range(40):
        mean, variance = posterior_of(np.arange(40) != row)
        exact.append(
            stats.norm.logpdf(DATA.y[row], mean * CENTRED[row], (1 + variance * CENTRED[row] ** 2) ** 0.5)
        )
    assert az.loo(fit).elpd == pytest.approx(sum(exact), abs=0.15)
    assert az.loo(px.log_likelihood(MODEL, fit, thin=2)).elpd == pytest.approx(sum(exact), abs=0.15)
    assert px.waic(fit).elpd == pytest.approx(sum(exact), abs=0.15)


def test_compare_prefers_the_true_model_by_either_criterion(fit):
    timid = line(DATA.day, DATA.x, DATA.y, scale=0.05)
    fits = {"timid": px.log_likelihood(timid, px.sample(timid, seed=1)), "true": fit}
    assert az.compare(fits).index.tolist() == ["true", "timid"]
    assert az.compare({name: px.waic(each) for name, each in fits.items()}).index.tolist() == [
        "true",
        "timid",
    ]


def test_arviz_draws_its_predictive_checks(fit):
    prior = px.sample_prior(MODEL, 100, seed=1)
    for plots in (
        az.plot_ppc_dist(fit, num_samples=3),
        az.plot_ppc_dist(prior, group="prior_predictive", num_samples=3),
        az.plot_ppc_interval(fit),
        az.plot_loo_pit(fit),
    ):
        (axes,) = plots.viz["figure"].item().axes
        assert axes.has_data()
    plt.close("all")


def test_a_saved_fit_predicts_the_same_and_predictions_can_be_saved(fit, tmp_path):
    model = line(DATA.day[::-3], DATA.x[::-3])
    px.save(new := px.predict(model, fit, seed=1), tmp_path / "fit.nc")
    xr.testing.assert_identical(px.predict(model, px.load(tmp_path / "fit.nc"), seed=1), new)


def test_the_check_of_a_latents_rows_survives_saving(tmp_path):
    @px.model
    def noisy(x, y=None):
        px.Normal("y", x + px.Normal("noise", shape=len(x)), observed=y)

    px.save(px.sample(noisy(CENTRED[:3], [0, 1, 2]), seed=1), tmp_path / "fit.nc")
    with pytest.raises(px.ModelError, match="not the rows"):
        px.predict(noisy(CENTRED[3:6]), px.load(tmp_path / "fit.nc"))


def test_a_fit_of_one_chain_from_another_method_predicts():
    fit = px.laplace(MODEL, draws=4000, seed=1)
    mean, variance = posterior_of(np.full(40, True))
    y = flat(px.predict(line(DATA.day[:2], DATA.x[:2]), fit, seed=1).predictions["y"])
    assert_normal(y, mean * CENTRED[:2], np.eye(2) + variance * np.outer(CENTRED[:2], CENTRED[:2]))


@pytest.mark.filterwarnings("error::pyxmc.PyxmcWarning", "ignore:.*WAIC may be too high")
def test_the_manual_is_less_sure_of_a_new_clinic_and_of_later_weeks():
    names = run_page(DOCS / "prediction.md")
    known, new = names["new"].predictions["y"].std(["chain", "draw"])
    assert known < new
    assert (np.diff(names["forecast"].predictions["level"].std(["chain", "draw"])[-5:]) > 0).all()


def test_the_benchmark_checks_its_draws():
    for family in predictive.FAMILIES:
        case = predictive.Case(family, rows=120, draws=400)
        case.check(y := predictive.with_pyxmc(case)())
        with pytest.raises(AssertionError):
            case.check(y[:, ::-1])
