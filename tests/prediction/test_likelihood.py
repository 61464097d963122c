"""The log likelihood has one entry for each observed row."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import pyxmc as px
from tests.prediction.fits import fit_at, fit_of, flat

pytestmark = pytest.mark.filterwarnings("ignore:.* is missing")
MU = np.array([-0.5, 0.2, 1.0])
Y = np.array([0.3, -1.0, 0.3, 2.0])


@px.model
def normal(y, group="baab"):
    px.coord("row", list("pqrs")[: len(y)])
    px.index("group", list(group))
    px.Normal("y", px.Normal("mu"), 2, observed=y, dims=("row", None)[: np.ndim(y)])


def entries(model, fit=None, **options):
    return px.log_likelihood(model, fit or fit_of(model, mu=MU), **options).log_likelihood["y"]


def expected(y):
    return stats.norm.logpdf(y, MU.reshape(-1, *[1] * np.ndim(y)), 2)


def test_rows_that_the_rewrites_merge_keep_their_entries(backend):
    y, x = np.tile([0, 1, 1, 3], 500), np.tile([1.0, 2.0], 1000)
    with px.Model() as model:
        px.Poisson("y", log_mu=px.Normal("mu") * x, observed=y)
    assert px.modelling.joint_density(model).rewrites
    found = entries(model, backend=backend)
    np.testing.assert_allclose(flat(found), stats.poisson.logpmf(y, np.exp(np.outer(MU, x))), rtol=1e-12)


def test_held_out_rows_have_entries_too():
    found = entries(normal(Y[:2] + 1), fit_of(normal(Y), mu=MU))
    np.testing.assert_allclose(flat(found), expected(Y[:2] + 1))
    assert found["row"].values.tolist() == ["p", "q"]


def test_missing_rows_have_no_entry():
    found = entries(normal([0.3, np.nan, 0.3, 2.0]))
    assert found["y_observed"].values.tolist() == ["p", "r", "s"]
    np.testing.assert_allclose(flat(found), expected(Y[[0, 2, 3]]))
    found = entries(normal([[0.3, -1.0], [np.nan, 2.0]]))
    assert found["y_observed"].values.tolist() == [0, 1, 3]
    np.testing.assert_allclose(flat(found), expected(Y[[0, 1, 3]]))


@pytest.mark.parametrize(
    ("by", "dim"),
    [(list("baab"), "group"), ("group", "group"), ({"y": pd.Series(list("baab"), name="site")}, "site")],
)
def test_by_sums_within_groups(by, dim):
    found = entries(normal(Y), by=by)
    assert found[dim].values.tolist() == ["a", "b"]
    np.testing.assert_allclose(flat(found), expected(Y) @ [[0, 1], [1, 0], [1, 0], [0, 1]])


def test_by_sums_whole_rows_and_leaves_out_groups_with_no_data():
    found = entries(normal([[0.3, np.nan], [np.nan, np.nan], [-1.0, 2.0]]), by=[7, 8, 7])
    assert found["group"].values.tolist() == [7]
    np.testing.assert_allclose(flat(found)[:, 0], expected(Y[[0, 1, 3]]).sum(axis=1))


@pytest.mark.parametrize(
    ("by", "message"),
    [
        (["a", "b"], r"shape \(2,\)"),
        (["a", None, "b", "b"], "row 1 is missing"),
        ("site", "px.index"),
        (pd.Series(list("abab"), index=[3, 2, 1, 0]), "indexes"),
        ({"z": list("abab")}, "by has 'z'"),
    ],
)
def test_by_must_label_each_row(by, message):
    with pytest.raises(px.PyxmcError, match=message):
        entries(normal(pd.Series(Y)), by=by)


def test_a_multivariate_row_is_one_entry_and_its_gaps_are_integrated_out():
    cov = np.array([[2.0, 0.8], [0.8, 1.0]])
    with px.Model() as model:
        px.MvNormal("y", px.Normal("mu"), cov, observed=[[0.5, 1.0], [np.nan, np.nan], [3.0, np.nan]])
    whole = stats.multivariate_normal([0, 0], cov).logpdf([0.5, 1.0] - MU[:, None])
    np.testing.assert_allclose(flat(entries(model)), np.c_[whole, stats.norm.logpdf(3, MU, 2**0.5)])


def test_a_series_with_gaps_is_refused():
    with px.Model() as model:
        px.GaussianRandomWalk("y", px.Normal("mu"), observed=[0.0, np.nan, 1.0])
    with pytest.raises(px.ModelError, match=r"'y'.*Part of a value"):
        entries(model)


def test_a_censored_row_has_its_tail_probability():
    with px.Model() as model:
        px.Censored("y", px.Normal.dist(px.Normal("mu"), 2), censored=[0, 1], observed=Y[:2])
    np.testing.assert_allclose(flat(entries(model)), np.c_[expected(Y[0]), stats.norm.logsf(Y[1], MU, 2)])


def test_a_rows_own_discrete_variable_is_summed_out():
    with px.Model() as model:
        px.Normal("y", px.Normal("mu") + 3 * px.Bernoulli("z", 0.2, shape=4), 2, observed=Y)
    mixture = special.logsumexp([np.log(0.8) + expected(Y), np.log(0.2) + expected(Y - 3)], axis=0)
    np.testing.assert_allclose(flat(entries(model)), mixture)


def test_a_shared_discrete_variable_is_taken_from_the_fit():
    with px.Model() as model:
        px.Normal("y", px.Normal("mu") + 3 * px.Bernoulli("z", 0.2), 2, observed=Y)
    found = entries(model, fit_of(model, mu=MU, z=[0, 1, 0]))
    np.testing.assert_allclose(flat(found), np.where([[0], [1], [0]], expected(Y - 3), expected(Y)))


def test_imputed_predictors_come_from_the_fit_or_are_summed_out():
    @px.model
    def imputing(dose):
        dose = px.Normal("dose", observed=dose)
        treated = px.Bernoulli("treated", 0.25, observed=[np.nan, 1])
        px.Normal("y", px.Normal("mu") + dose + treated, 2, observed=Y[:2])

    fit = fit_at(model := imputing([1.0, np.nan]), 4, mu=0.0, dose_unobserved=5.0)
    found = px.log_likelihood(model, fit).log_likelihood
    first = np.log(stats.norm.pdf(Y[0], [1, 2], 2) @ [0.75, 0.25])
    np.testing.assert_allclose(flat(found["y"])[0], [first, stats.norm.logpdf(Y[1], 6, 2)])
    np.testing.assert_allclose(flat(found["dose"])[0], [stats.norm.logpdf(1)])
    np.testing.assert_allclose(flat(found["treated"])[0], [np.log(0.25)])
    with pytest.raises(px.DataError, match=r"'dose_unobserved'.*no draws"):
        px.log_likelihood(imputing([2.0, np.nan]), fit)


def test_an_outcome_needs_its_data():
    with px.Model() as model:
        px.Normal("y", px.Normal("mu"), observed=None)
    with pytest.raises(px.DataError, match=r"'y'.*observed=None"):
        entries(model, fit_of(normal(Y), mu=MU))


def test_an_invalid_argument_is_named_and_an_impossible_row_is_not_an_error():
    with px.Model() as model:
        px.Normal("y", 0, px.Normal("mu"), observed=Y)
    with pytest.raises(px.SamplingError, match=r"'y'.*sigma must be .* -0\.5.* at draw 0"):
        entries(model)
    with px.Model() as model:
        px.Uniform("y", -1, px.Normal("mu"), observed=[0.5])
    np.testing.assert_allclose(flat(entries(model))[:, 0], [-np.inf, -np.inf, -np.log(2)])


def test_by_sums_out_a_discrete_variable_that_only_one_group_shares():
    with px.Model() as model:
        occupied = px.Bernoulli("occupied", 0.6, shape=3)
        px.Bernoulli("y", 0.25 * occupied[:, None], observed=[[0, 0], [1, 0], [np.nan, 0]])
    fit = fit_at(model, 2, occupied=[0, 1, 0])
    sites = np.log([0.4 + 0.6 * 0.75**2, 0.6 * 0.25 * 0.75, 0.4 + 0.6 * 0.75])
    np.testing.assert_allclose(flat(entries(model, fit, by=list("abc")))[0], sites)
    np.testing.assert_allclose(flat(entries(model, fit, by=list("aba")))[0], [sites[0] + sites[2], sites[1]])
    visits = flat(entries(model, fit, by=[[0, 1]] * 3))[0]
    np.testing.assert_allclose(visits, np.log([0.25, 0.75]))


def test_a_groups_entry_leaves_out_the_density_of_its_imputed_rows():
    with px.Model() as model:
        y = px.Normal("y", 3 * px.Bernoulli("z", 0.2), 2, observed=[0.3, np.nan, -1.0])
        px.Normal("later", y[1], observed=0.0)
    found = entries(model, fit_at(model, 2, z=0, y_unobserved=1.0), by={"y": list("aaa")})
    weights = [0.8, 0.2] * stats.norm.pdf(1, [0, 3], 2)
    seen = stats.norm.pdf([[0.3], [-1.0]], [0, 3], 2).prod(axis=0)
    np.testing.assert_allclose(found, np.log(weights @ seen / weights.sum()))
