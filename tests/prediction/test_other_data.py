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
