"""Other data than were fitted are used as meant, or give a warning or an error."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pyxmc as px
from tests.prediction.fits import fit_at

pytestmark = pytest.mark.filterwarnings("error::pyxmc.PyxmcWarning")


def test_replicates_at_other_data_than_were_fitted_warn():
    @px.model
    def line(x, y=None):
        px.Normal("y", px.Normal("slope") * px.data("x", x), 1, observed=y)

    fit = fit_at(line([1.0, 2.0], [0.0, 0.0]), 2, slope=1.0)
    px.sample_posterior_predictive(line([1.0, 2.0]), fit)
    with pytest.warns(px.PyxmcWarning, match="The data 'x' are not the fit's"):
        px.sample_posterior_predictive(line([5.0, 6.0]), fit)


def test_new_values_of_an_imputed_predictor_warn_that_they_are_ignored():
    @px.model
    def imputing(dose, y=None):
        px.Normal("y", px.Normal("slope") * px.LogNormal("dose", shape=2, observed=dose), 1, observed=y)

    fit = fit_at(imputing([1.0, 2.0], [0.0, 0.0]), 2, slope=1.0)
    px.predict(imputing(None), fit)
    with pytest.warns(px.PyxmcWarning, match="'dose' is an outcome, so it is drawn anew"):
        px.predict(imputing([50.0, 60.0]), fit)


@pytest.mark.parametrize(
    "times",
    [
        pd.period_range("2020Q1", periods=12, freq="Q"),
        [f"2020-{month:02}" for month in range(1, 13)],
        [f"week {week}" for week in range(1, 13)],
    ],
)
def test_a_walk_checks_the_order_of_periods_and_of_numbered_text(times):
    @px.model
    def walk(steps, y=None):
        px.coord("time", [times[step] for step in steps])
        level = px.GaussianRandomWalk("level", 1, 1e-9, init_dist=px.Normal.dist(), dims="time")
        px.Normal("y", level, 1e-9, observed=y)

    fit = fit_at(walk([1, 2], [0.0, 0.0]), 2, level=[1.0, 2.0])
    new = px.predict(walk(range(3, 12)), fit, new_levels="allow")
    np.testing.assert_allclose(new.predictions["y"][0, 0], range(3, 12))
    with pytest.warns(px.PyxmcWarning, match="there is a gap"):
        px.predict(walk([9]), fit, new_levels="allow")
    for steps in ([0], [9, 3]):
        with pytest.raises(px.ModelError, match="in the order of time"):
            px.predict(walk(steps), fit, new_levels="allow")


def test_one_held_out_row_uses_the_discrete_latents_that_were_learned():
    @px.model
    def classes(group, y):
        group = px.index("group", group)
        px.Normal("y", 10 * px.Bernoulli("z", 0.3, dims="group")[group], 1, observed=y)

    fit = fit_at(classes(list("aabb"), [0.0, 0.0, 10.0, 10.0]), 2, z=[0, 1])
    for group, weight in {"b": 1, "NEW": 0.3}.items():
        held_out = px.log_likelihood(classes([group], [10.0]), fit)
        np.testing.assert_allclose(held_out.log_likelihood["y"], np.log(weight * stats.norm.pdf(0)))

    @px.model
    def switch(y):
        px.Normal("y", 10 * px.Bernoulli("z", 0.3), 1, observed=y)

    held_out = px.log_likelihood(switch([10.0]), fit_at(switch([9.0, 11.0]), 2, z=1))
    np.testing.assert_allclose(held_out.log_likelihood["y"], stats.norm.logpdf(0))


def test_fitted_values_of_an_imputed_predictor_warn_when_only_the_response_is_left_out():
    @px.model
    def imputing(y=None):
        px.Normal("y", px.Normal("slope") * px.LogNormal("dose", observed=[1.0, 2.0]), 1, observed=y)

    fit = fit_at(imputing([0.0, 0.0]), 2, slope=1.0)
    px.predict(imputing([0.0, 0.0]), fit)
    with pytest.warns(px.PyxmcWarning, match="'dose' is an outcome, so it is drawn anew"):
        px.predict(imputing(), fit)


def test_noisy_measurements_of_new_rows_warn_that_they_are_ignored():
    @px.model
    def noisy(rows, x=None, y=None):
        px.coord("row", list(rows))
        true = px.Normal("true", dims="row")
        px.Normal("x", true, 0.1, observed=x)
        px.Normal("y", 2 * true, 1, observed=y)

    fit = fit_at(noisy("ab", [1.0, 2.0], [2.0, 4.0]), 2, true=[1.0, 2.0])
    px.predict(noisy("b", [2.0]), fit)
    px.predict(noisy("c"), fit, new_levels="allow")
    with pytest.warns(px.PyxmcWarning, match="'true' is drawn anew without regard to .* 'x'"):
        px.predict(noisy("c", [3.0]), fit, new_levels="allow")


def test_scales_by_label_are_not_taken_for_a_sum_along_the_dim():
    @px.model
    def volatile(days, y=None):
        px.coord("day", days)
        px.Normal("y", 0, np.exp(px.GaussianRandomWalk("h", dims="day")), observed=y)

    fit = fit_at(volatile([1, 2], [0.0, 0.0]), 2, h=0.0)
    assert px.predict(volatile([1, 2, 3]), fit, new_levels="allow").predictions["y"].shape[2:] == (3,)


def test_held_out_outcomes_whose_codes_have_moved_warn():
    @px.model
    def choices(mode):
        px.Categorical("y", px.Dirichlet("p", np.ones(3)), observed=px.index("mode", mode))

    fit = fit_at(choices(["bus", "car", "walk"]), 2, p=[0.2, 0.3, 0.5])
    px.log_likelihood(choices(["car", "bus"]), fit)
    with pytest.warns(px.PyxmcWarning, match="'y' depends on the positions of the labels of 'mode'"):
        px.log_likelihood(choices(["walk"]), fit)


def test_a_new_series_by_group_must_have_the_order_of_its_dim():
    @px.model
    def radon(counties, uranium, y=None):
        px.coord("county", list(counties))
        level = px.Normal("level", px.Normal("slope") * uranium, 1, dims="county")
        px.Normal("y", level, 1, observed=y)

    fit = fit_at(radon("ab", pd.Series({"a": 1.0, "b": 2.0}), [0.0, 0.0]), 2, slope=1.0, level=0.0)
    with pytest.raises(px.DataError, match="'county'"):
        px.predict(radon("dc", pd.Series({"c": 3.0, "d": 4.0})), fit, new_levels="allow")
