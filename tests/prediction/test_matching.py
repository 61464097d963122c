"""Variables are matched to a fit by name, and their elements by label."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pyxmc as px
from tests.prediction.fits import assert_normal, fit_at, fit_of, flat

pytestmark = pytest.mark.filterwarnings("error::pyxmc.PyxmcWarning")
X = np.array([0.0, 1.0, 2.0, 5.0])
Y = np.array([0.1, 0.2, 0.3, 0.4])


@px.model
def groups(group, x, y=None, levels=None):
    codes = px.index("group", group, levels)
    alpha = px.Normal("alpha", 0, px.HalfNormal("tau"), dims="group")
    centred = px.data("x", x) - px.frozen("x_mean", lambda: np.mean(x))
    mu = px.Deterministic("mu", alpha[codes] + px.Normal("beta") * centred)
    px.Deterministic("high", alpha > 15, dims="group", store=False)
    px.Normal("y", mu, 0.5, observed=y)


TRAINING = groups(list("abca"), X, Y)


@pytest.fixture(scope="module")
def fit():
    return fit_at(TRAINING, alpha=[10.0, 20.0, 30.0], tau=1.0, beta=1.0)


@pytest.mark.parametrize("levels", [None, ["c", "b"], ["c", "a", "b"]])
def test_labels_may_be_a_subset_in_any_order_and_frozen_values_are_the_fits(fit, levels, backend):
    new = px.predict(groups(["c", "b", "c"], [2, 3, 4], levels=levels), fit, seed=1, backend=backend)
    assert (new.predictions["mu"] == [30, 21, 32]).all()
    assert_normal(flat(new.predictions["y"]), [30, 21, 32], 0.25)
    assert new.predictions.attrs == {"backend": backend, "seed": 1}
    assert new.predictions_constant_data["x"].values.tolist() == [2, 3, 4]


def test_a_model_that_was_traced_before_still_gets_the_fits_frozen_values(fit):
    model = groups(["a"], [7.0])
    assert model.trace.frozen["x_mean"].values == 7
    assert (px.predict(model, fit).predictions["mu"] == 15).all()
    assert model.trace.frozen["x_mean"].values == 7


def test_a_frozen_value_that_cannot_be_the_fits_is_refused(fit):
    with px.Model() as fixed:
        px.Normal("y", px.Normal("beta") * px.frozen("x_mean", 3.0), observed=None)
    with pytest.raises(px.ModelError, match=r"'x_mean'.*@px.model"):
        px.predict(fixed, fit)
    with pytest.raises(px.ModelError, match=r"'x_mean'.*no such frozen"):
        px.predict(groups(["a"], [1.0]), fit.drop_nodes("constant_data"))


def test_deterministics_are_recomputed_under_the_new_coords_even_if_not_stored(fit):
    new = px.predict(groups(["c", "a"], [0, 0], levels=["c", "a"]), fit, var_names=["high"]).predictions
    assert set(new) == {"high"} and new["group"].values.tolist() == ["c", "a"]
    assert (new["high"] == [1.0, 0.0]).all()


def test_each_prediction_belongs_to_its_own_draw_when_thinned_selected_or_transposed():
    rng = np.random.default_rng(1)
    posterior = xr.Dataset(
        {
            "alpha": (("group", "draw", "chain"), rng.normal(size=(3, 10, 2))),
            "beta": (("chain", "draw"), rng.normal(size=(2, 10))),
        },
        {"group": list("bca"), "chain": [1, 3], "draw": np.arange(50, 60)},
    )
    fit = xr.DataTree.from_dict({"posterior": posterior, "constant_data": xr.Dataset({"x_mean": 2.0})})
    mu = px.predict(groups(["a"], [3.0]), fit, thin=3).predictions["mu"]
    expected = (posterior["alpha"].sel(group="a", drop=True) + posterior["beta"]).sel(draw=[50, 53, 56, 59])
    xr.testing.assert_allclose(mu.isel(mu_dim_0=0, drop=True), expected.transpose("chain", "draw"))


def test_the_fit_is_shared_and_left_as_it_was(fit):
    first = px.predict(groups(["a"], [1.0]), fit)
    second = px.predict(groups(["a", "b"], [1.0, 2.0]), first)
    assert "predictions" not in fit.children and first.predictions["y"].shape[2:] == (1,)
    assert second.predictions["y"].shape[2:] == (2,) and second.attrs == fit.attrs
    assert np.shares_memory(second.posterior["alpha"].values, fit.posterior["alpha"].values)


def test_a_latent_that_the_fit_lacks_is_an_error_unless_resampled():
    partial = fit_at(TRAINING, tau=2.0, beta=0.0, mu=0.0)
    with pytest.raises(px.ModelError, match=r"'alpha'.*no draws.*resample=\['alpha'\]"):
        px.predict(groups(["a", "b"], [0, 0]), partial)
    new = px.predict(groups(["a", "b"], [0, 0]), partial, resample=["alpha"], seed=1).predictions
    assert_normal(flat(new["y"]), 0, 4.25)
    assert (new["alpha"].values == new["mu"].values).all()


def test_resampling_a_parent_alone_warns_that_its_child_stays(fit):
    with pytest.warns(px.PyxmcWarning, match="'alpha' keeps its fitted values.*'tau'"):
        px.predict(groups(["a"], [0]), fit, resample="tau")


@px.model
def per_row(x, y=None, form="noise"):
    z = px.Normal("z", shape=len(x))
    scale = px.HalfNormal("scale")
    effect = {
        "noise": lambda: scale * z + scale * x,
        "walk": lambda: px.scan(lambda level, step: (level + step, level), scale, z)[1] * x,
        "process": lambda: px.math.cholesky(px.gp.Matern32(scale)(x)) @ z,
        "fixed process": lambda: np.linalg.cholesky(px.gp.Matern32(1.0)(x)) @ z,
    }[form]()
    px.Normal("y", effect, observed=y)


@pytest.mark.parametrize("form", ["noise", "walk", "process", "fixed process"])
def test_a_latent_for_each_row_is_reused_only_at_the_same_inputs(form):
    fit = fit_at(per_row(X, Y, form), 4, z=Y, scale=1.0)
    assert (px.predict(per_row(X, form=form), fit, var_names="z").predictions["z"] == Y).all()
    with pytest.raises(px.ModelError, match=r"'z'.*not the rows"):
        px.predict(per_row(2 * X, form=form), fit)
    with pytest.raises(px.ModelError, match=r"'z'.*shape is \(3,\), but in the fit it is \(4,\)"):
        px.predict(per_row(X[:3], form=form), fit)
    assert px.predict(per_row(2 * X, form=form), fit, resample="z").predictions["y"].shape == (2, 2, 4)


def test_a_process_written_as_an_mvnormal_is_reused_only_at_the_same_inputs():
    @px.model
    def process(x, y=None):
        f = px.MvNormal("f", 0, px.gp.Matern32(px.HalfNormal("scale"))(x))
        px.Normal("y", f[np.array([0, 0, 1])], observed=y)

    fit = fit_at(process(X, Y[:3]), f=Y, scale=1.0)
    assert_normal(flat(px.predict(process(X), fit, seed=1).predictions["y"]), Y[[0, 0, 1]], 1)
    with pytest.raises(px.ModelError, match=r"'f'.*px.gp"):
        px.predict(process(X + 1), fit)


@px.model
def linear(x, y=None):
    px.Normal("y", px.math.dot(x, px.Normal("beta", shape=x.shape[1])), observed=y)


def test_coefficients_are_reused_even_when_they_are_as_many_as_the_rows():
    old, new = np.random.default_rng(1).normal(size=(2, 4, 4))
    fit = fit_at(linear(old, Y), beta=X)
    assert_normal(flat(px.predict(linear(new), fit, seed=1).predictions["y"]), new @ X, 1)


def test_unlabelled_coefficients_are_not_reused_for_other_columns():
    frame = pd.DataFrame({"age": X, "dose": Y})
    fit = fit_at(linear(frame, Y), beta=[1.0, 2.0])
    assert_normal(flat(px.predict(linear(frame[:3]), fit, seed=1).predictions["y"]), (X + 2 * Y)[:3], 1)
    with pytest.raises(px.ModelError, match=r"'beta'.*columns"):
        px.predict(linear(frame[["dose", "age"]]), fit)


def test_unlabelled_effects_are_not_reused_for_the_codes_of_other_labels():
    @px.model
    def effects(group, y=None):
        px.Normal("y", (2 * px.Normal("alpha", shape=3))[px.index("group", group)], observed=y)

    fit = fit_at(effects(list("abca"), Y), alpha=[1.0, 2.0, 3.0])
    assert_normal(flat(px.predict(effects(list("cba")), fit, seed=1).predictions["y"]), [6, 4, 2], 1)
    with pytest.raises(px.ModelError, match=r"'alpha'.*px.index"):
        px.predict(effects(["c"]), fit)


def test_row_numbers_as_labels_warn_when_the_rows_data_have_changed():
    @px.model
    def rows(x, y=None):
        x = px.data("x", pd.Series(x), dims="row")
        px.Normal("y", x + px.Normal("noise", dims="row"), observed=y, dims="row")

    fit = fit_at(rows(X, Y), 4, noise=Y)
    px.predict(rows(X[:2]), fit)
    with pytest.warns(px.PyxmcWarning, match="'noise'.*'row'.*'x'"):
        px.predict(rows(X[2:]), fit)


@pytest.mark.filterwarnings("error::pyxmc.PyxmcWarning")
def test_row_numbers_as_labels_warn_of_other_rows_without_px_data():
    @px.model
    def rows(x, y=None):
        px.coord("row", x.index)
        px.Normal("y", px.Normal("slope") * x + px.Normal("noise", dims="row"), observed=y, dims="row")

    fit = fit_at(rows(pd.Series(X), Y), 4, slope=1.0, noise=Y)
    for same in (pd.Series(X), pd.Series(X)[::-1], pd.Series([*X, 7.0])):
        px.predict(rows(same), fit, new_levels="allow")
    for other in (X[-1:], X + 1, [7.0, *X]):
        with pytest.warns(px.PyxmcWarning, match="'noise' is matched along 'row' by row number"):
            px.predict(rows(pd.Series(other)), fit, new_levels="allow")


def test_a_cholesky_factor_is_not_cut_by_label():
    @px.model
    def correlated(effects):
        px.coord("effect", effects)
        factor = px.LKJCholeskyCorr("factor", n=len(effects), eta=1, dims=("effect", "effect"))
        px.MvNormal("y", 0, chol=factor, observed=np.zeros(len(effects)))

    with pytest.raises(px.ModelError, match=r"'factor'.*Cholesky"):
        px.predict(correlated(["b", "c"]), fit_at(correlated(list("abc")), 4, factor=np.eye(3)))


def test_every_outcome_is_drawn_anew_and_feeds_those_after_it():
    with px.Model() as model, pytest.warns(px.PyxmcWarning, match="imputed"):
        dose = px.Normal("dose", px.Normal("mu"), 2, observed=[100.0, np.nan])
        px.Normal("response", 3 * dose, 1, observed=[300.0, 0.0])
    fit = fit_at(model, mu=1.0, dose_unobserved=50.0)
    for function, group in [
        (px.predict, "predictions"),
        (px.sample_posterior_predictive, "posterior_predictive"),
    ]:
        new = function(model, fit, seed=1)[group]
        assert_normal(
            np.c_[flat(new["dose"])[:, 0], flat(new["response"])[:, 0]], [1, 3], [[4, 12], [12, 37]]
        )


def test_discrete_latents_are_reused_and_censored_outcomes_follow_their_form():
    with px.Model() as model:
        mean = px.math.take(np.array([0.0, 10.0]), px.Bernoulli("z", 0.5, shape=2))
        px.Censored("flagged", px.Normal.dist(mean, 1), censored=[0, 1], observed=[0.0, 5.0])
        px.Censored("clipped", px.Normal.dist(mean, 1), upper=5, observed=[0.0, 5.0])
    new = px.sample_posterior_predictive(model, fit_at(model, z=[0, 1]), seed=1).posterior_predictive
    assert_normal(flat(new["flagged"]), [0, 10], 1)
    assert new["clipped"].max() == 5 and (flat(new["clipped"])[:, 1] == 5).mean() > 0.99


@pytest.mark.parametrize(
    "other", [groups(list("abc"), X[:3]), groups(list("abca"), X, Y[::-1]), groups(list("abcd"), X)]
)
def test_the_posterior_predictive_is_only_for_the_fitted_data(fit, other):
    with pytest.raises(px.DataError, match=r"use px\.predict"):
        px.sample_posterior_predictive(other, fit)


@pytest.mark.parametrize("link", [lambda b, x: b * x, lambda b, x: px.math.where(b * x > 0, 1.0, -1.0)])
def test_a_nan_in_a_new_predictor_is_refused(link):
    @px.model
    def binary(x, y=None):
        px.Bernoulli("y", logit_p=link(px.Normal("b"), x), observed=y)

    fit, spoilt = fit_of(binary(X, [0, 1, 1, 0]), b=[1.0, 2.0]), np.array([1.0, np.nan])
    with pytest.raises(px.DataError, match=r"'y'.*'x' is nan in row 1"):
        px.predict(binary(spoilt), fit)
    with pytest.raises(px.DataError, match=r"'y'.*'x' is nan in row 1"):
        px.log_likelihood(binary(spoilt, [0, 1]), fit)


def test_each_ignored_potential_is_warned_of():
    with px.Model() as model:
        mu = px.Normal("mu")
        px.Potential("first", -mu)
        px.Potential("second", mu)
        px.Normal("y", mu, observed=Y)
    fit = fit_at(model, 4, mu=0.0)
    for function in (
        px.predict,
        px.sample_posterior_predictive,
        px.log_likelihood,
        lambda m, _: px.sample_prior(m),
    ):
        with pytest.warns(px.PyxmcWarning, match="Potential") as caught:
            function(model, fit)
        assert [str(w.message).split("'")[1] for w in caught] == ["first", "second"]
        assert {w.filename for w in caught} == {__file__}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"var_names": ["why"]}, "var_names has 'why'"),
        ({"var_names": []}, "nothing to draw"),
        ({"resample": ["y"]}, "resample has 'y'"),
        ({"new_levels": "ignore"}, "new_levels is 'ignore'"),
        ({"thin": 0}, "thin must be"),
        ({"seed": -1}, "seed must be"),
        ({"backend": "tpu"}, "backend is 'tpu'"),
        ({"fit": {"beta": 1.0}}, "Expected a fit"),
        ({"model": groups}, "Call the model function"),
    ],
)
def test_bad_arguments_are_named(fit, options, message):
    with pytest.raises(px.PyxmcError, match=message):
        px.predict(**{"model": TRAINING, "fit": fit, **options})


def test_no_rows_give_no_predictions(fit):
    new = px.predict(groups([], np.zeros(0), levels=["a"]), fit)
    assert new.predictions["y"].shape == (2, 2000, 0)


def test_labels_are_not_matched_by_position_when_the_model_has_none():
    with px.Model() as unlabelled:
        px.Normal("y", px.Normal("alpha", shape=3, dims="group"), observed=None)
    with pytest.raises(px.ModelError, match=r"'alpha'.*none to match"):
        px.predict(unlabelled, fit_at(TRAINING, 4, alpha=0.0))


def test_an_ode_is_solved_at_new_times():
    @px.model
    def decay(times, y=None):
        rate = px.HalfNormal("rate", shape=1)
        px.Normal(
            "y", px.odeint(lambda y, t, k: -k * y, np.ones(1), times, args=(rate,))[:, 0], 1e-9, observed=y
        )

    y = px.predict(decay(Y[:3]), fit_of(decay(X + 1, Y), rate=[[1.0], [2.0]])).predictions["y"]
    np.testing.assert_allclose(flat(y), np.exp(-np.outer([1, 2], Y[:3])), rtol=1e-4)
