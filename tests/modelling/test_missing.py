"""Missing observations are drawn afterwards, sampled, marginalised or refused."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pyxmc as px
from pyxmc.modelling import joint_density

pytestmark = pytest.mark.filterwarnings("ignore:.*imputed")
COVARIANCE = np.array([[1.0, 0.6], [0.6, 2.0]])


@pytest.mark.parametrize(
    "observed",
    [
        [3, np.nan, 1],
        [3, None, 1],
        np.ma.array([3, -999, 1], mask=[False, True, False]),
        pd.Series([3, pd.NA, 1], dtype="Int64"),
    ],
)
def test_a_missing_outcome_warns_and_leaves_the_density(observed, density_at):
    with px.Model() as model, pytest.warns(px.PyxmcWarning, match="'y' is missing 1 of its 3"):
        px.Poisson("y", px.HalfFlat("rate") * np.arange(1, 4), observed=observed)
    assert density_at(model, rate=2) == pytest.approx(stats.poisson([2, 6]).logpmf([3, 1]).sum())
    assert np.isnan(joint_density(model).observed_data["y"]).tolist() == [False, True, False]


def test_missing_outcomes_are_drawn_from_their_own_rows_at_each_draw():
    with px.Model(coords={"row": list("abcd")}) as model:
        mean = px.Normal("mu") + 10 * np.arange(4)
        y = px.Normal("y", mean, 0.5, observed=[0, np.nan, 20, np.nan], dims="row")
        px.Deterministic("sum", y.sum())
    joint, x = joint_density(model), np.random.default_rng(0).normal(0, 100, (2, 1000, 1))
    draws = joint.posterior_draws(x, seed=1)
    residuals = draws["y_unobserved"] - x - [10, 30]
    assert stats.kstest(residuals.ravel(), stats.norm(0, 0.5).cdf).pvalue > 1e-3
    np.testing.assert_allclose(draws["sum"], 20 + draws["y_unobserved"].sum(axis=-1))
    np.testing.assert_array_equal(joint.posterior_draws(x, 1, ["sum"])["sum"], draws["sum"])
    assert joint.coords[joint.dims["y_unobserved"][0]].tolist() == ["b", "d"]
    assert list(joint.constrain(x)) == ["mu"]


def test_missing_counts_and_censored_times_are_drawn_from_the_right_law():
    with px.Model() as model:
        rate = px.HalfFlat("rate")
        px.Poisson("count", rate, observed=[np.nan, np.nan])
        px.Censored("time", px.Weibull.dist(1, rate), censored=[1, 1, 0], observed=[1, np.nan, 2])
    draws = joint_density(model).posterior_draws(np.full((1, 2000, 1), np.log(3)), seed=0)
    assert draws["count_unobserved"].dtype == np.int64
    assert draws["count_unobserved"].mean() == pytest.approx(3, abs=4 * np.sqrt(3 / 4000))
    assert draws["time_unobserved"].mean() == pytest.approx(3, abs=4 * 3 / np.sqrt(2000))


def test_a_missing_predictor_becomes_a_parameter_within_its_own_bounds(density_at):
    with px.Model() as model:
        x = px.Uniform("x", [0, 10, 20], [1, 12, 24], observed=[0.5, np.nan, np.nan])
        px.Normal("y", 2 * x, observed=[1, 21, 45])
    expected = -np.log(8) + stats.norm([1, 22, 46]).logpdf([1, 21, 45]).sum()
    assert density_at(model, x_unobserved=[11, 23]) == pytest.approx(expected)
    assert joint_density(model).constrain([-50, 50])["x_unobserved"].tolist() == [10, 24]


def test_a_use_inside_a_custom_density_keeps_the_missing_value_in_the_model():
    with px.Model() as model:
        x = px.Normal("x", observed=[1, np.nan])
        px.CustomDist("y", logp=lambda y: -((y - x) ** 2), observed=[1, 2])
    assert joint_density(model).dim == 1


def test_a_density_that_may_not_be_normalised_keeps_its_missing_values_as_parameters():
    with px.Model() as model:
        px.CustomDist("y", px.HalfFlat("rate"), logp=lambda y, rate: -rate * y**2, observed=[1, np.nan])
    assert joint_density(model).dim == 2


def test_a_missing_discrete_predictor_is_marginalised_and_recovered(density_at):
    with px.Model() as model:
        x = px.Bernoulli("x", px.Uniform("p"), observed=[1, np.nan, 0])
        px.Normal("y", 2 * x, observed=[2.0, 1.5, 0.0])
    weights = np.array([0.7, 0.3]) * stats.norm([0, 2]).pdf(1.5)
    expected = np.log(0.3 * 0.7 * weights.sum()) + 2 * stats.norm.logpdf(0)
    assert density_at(model, p=0.3) == pytest.approx(expected)
    joint = joint_density(model)
    draws = joint.posterior_draws(np.tile(joint.unconstrain({"p": 0.3}), (1, 4000, 1)), seed=0)
    assert draws["x_unobserved"].mean() == pytest.approx(weights[1] / weights.sum(), abs=4 * 0.5 / 4000**0.5)


def test_whole_missing_rows_of_vectors_are_drawn_afterwards(density_at):
    with px.Model() as model:
        px.MvNormal("y", px.Flat("mu", shape=2), COVARIANCE, observed=[[np.nan, np.nan], [1, 2]])
    assert density_at(model, mu=[0, 1]) == pytest.approx(
        stats.multivariate_normal([0, 1], COVARIANCE).logpdf([1, 2])
    )
    draws = joint_density(model).posterior_draws(np.zeros((1, 4000, 2)), seed=0)["y_unobserved"]
    np.testing.assert_allclose(np.cov(draws[0, :, 0].T), COVARIANCE, atol=4 * 2 * np.sqrt(2 / 4000))


def test_the_gaps_in_partly_missing_vectors_become_parameters(density_at):
    with px.Model() as model:
        px.MvNormal("y", np.zeros(2), COVARIANCE, observed=[[np.nan, 3], [1, 2]])
    expected = stats.multivariate_normal(cov=COVARIANCE).logpdf([[0.5, 3], [1, 2]]).sum()
    assert density_at(model, y_unobserved=[0.5]) == pytest.approx(expected)


def test_a_missing_simplex_that_is_used_is_sampled_as_a_simplex():
    with px.Model() as model:
        shares = px.Dirichlet("shares", np.ones(3), observed=[[0.2, 0.3, 0.5], [np.nan] * 3])
        px.Normal("y", shares[:, 0], observed=[0, 1])
    assert joint_density(model).constrain([1.0, 2.0])["shares_unobserved"].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (
            lambda: px.Dirichlet("x", np.ones(3), observed=[[0.2, np.nan, np.nan]]),
            "part of the observation in row 0",
        ),
        (
            lambda: px.Normal("y", px.Poisson("x", 1, observed=[1, np.nan]), observed=[1, 2]),
            "infinitely many",
        ),
        (lambda: (px.Normal("y", observed=[np.nan]), px.Normal("y_unobserved")), "this name already"),
    ],
)
def test_what_cannot_be_imputed_is_refused_with_the_reason(statement, message):
    with pytest.raises(px.PyxmcError, match=message):
        with px.Model() as model:
            statement()
        joint_density(model)


def test_a_gap_in_a_discrete_hidden_markov_series_is_refused_with_a_way_round(density_at):
    with px.Model() as model, pytest.warns(px.PyxmcWarning, match="missing 1"):
        emissions = px.Poisson.dist(px.Exponential("rates", 1, shape=2))
        px.HiddenMarkov("y", [0.5, 0.5], np.full((2, 2), 0.5), emissions, observed=[1, np.nan, 3])
    with pytest.raises(px.ModelError, match="density skips them"):
        density_at(model, rates=[1, 2])


def test_imputing_from_an_invalid_argument_warns():
    with px.Model() as model:
        px.Bernoulli("y", logit_p=px.math.log(px.Normal("b") + np.array([5, 0])), observed=[1, np.nan])
    with pytest.warns(px.PyxmcWarning, match=r"'y_unobserved' mean nothing.*logit_p.*nan.* at draw 1"):
        joint_density(model).posterior_draws([[1.0], [-1.0]], seed=1)
