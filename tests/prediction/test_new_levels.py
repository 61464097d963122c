"""A new label is drawn given the fitted elements."""

import numpy as np
import pandas as pd
import pytest

import pyxmc as px
from tests.prediction.fits import DRAWS, assert_normal, fit_at, fit_of, flat

pytestmark = pytest.mark.filterwarnings("error::pyxmc.PyxmcWarning")


def allowed(model, fit, name):
    return flat(px.predict(model, fit, seed=1, new_levels="allow").predictions[name])


@px.model
def radon(county, y=None):
    county = px.index("county", county)
    alpha = px.Normal("alpha", px.Normal("mu"), px.HalfNormal("tau"), dims="county")
    px.Normal("y", alpha[county], 0.5, observed=y)


def test_a_new_group_comes_from_the_population_once_for_each_draw():
    mu = np.random.default_rng(0).normal(5, 1, DRAWS)
    fit = fit_of(
        radon(["a", "b"], [0, 0]), mu=mu, tau=np.full(DRAWS, 2.0), alpha=np.tile([1.0, 2.0], (DRAWS, 1))
    )
    y = allowed(radon(["new", "b", "new", "other"]), fit, "y") - np.outer(mu, [1, 0, 1, 1])
    assert_normal(y, [0, 2, 0, 0], [[4.25, 0, 4, 0], [0, 0.25, 0, 0], [4, 0, 4.25, 0], [0, 0, 0, 4.25]])


def test_new_labels_are_listed_in_a_warning_or_an_error():
    fit, model = (
        fit_at(radon(["Cass", "Pine"], [0, 0]), 4, mu=0, tau=1, alpha=0),
        radon(["Cas", "Pine", "pine"]),
    )
    with pytest.warns(px.PyxmcWarning, match=r"'county'.*\['Cas', 'pine'\].*'alpha'") as caught:
        px.predict(model, fit)
    assert len(caught) == 1
    with pytest.raises(px.DataError, match=r"'alpha'.*\['Cas', 'pine'\]"):
        px.predict(model, fit, new_levels="error")


def test_nested_new_levels_share_their_new_parent():
    @px.model
    def nested(state_of):
        px.coord("town", list(state_of))
        state = px.index("state", list(state_of.values()))
        px.Normal("effect", px.Normal("level", 0, 3, dims="state")[state], 1, dims="town")

    fit = fit_at(nested({"a": "S", "b": "T"}), level=[10.0, 20.0], effect=[11.0, 19.0])
    effect = allowed(nested({"c": "T", "d": "R", "e": "R", "a": "S"}), fit, "effect")
    assert_normal(effect, [20, 0, 0, 11], [[1, 0, 0, 0], [0, 10, 9, 0], [0, 9, 10, 0], [0, 0, 0, 0]])


@px.model
def table(declare, rows, columns):
    px.coord("row", rows)
    px.coord("column", columns)
    declare(("row", "column"))


def test_a_latent_of_two_dims_keeps_its_fitted_cells():
    def declare(dims):
        px.Normal("x", 7, 2, dims=dims)

    fit = fit_at(table(declare, ["a", "b"], [1, 2]), x=[[1.0, 2.0], [3.0, 4.0]])
    x = allowed(table(declare, ["c", "b"], [2, 3, 1]), fit, "x")
    assert_normal(x, [7, 7, 7, 4, 7, 3], [4, 4, 4, 0, 4, 0])


def test_a_new_level_respects_its_constraint():
    def declare(dims):
        px.Normal("x", dims=dims, constraint=px.constraints.positive_ordered)

    x = allowed(
        table(declare, ["a", "b"], [1, 2]), fit_at(table(declare, ["a"], [1, 2]), x=[[1.0, 2.0]]), "x"
    )
    assert (x[:, 0] == [1, 2]).all() and (np.diff(x[:, 1], prepend=0) > 0).all()


COV = np.array([[2.0, 0.9, 0.5], [0.9, 1.0, 0.3], [0.5, 0.3, 1.5]])


@px.model
def correlated(rows, columns, form="cov"):
    px.coord("row", rows)
    cov = COV[np.ix_(px.coord("column", columns), columns)]
    matrix = {"cov": cov, "tau": np.linalg.inv(cov), "chol": np.linalg.cholesky(cov)}[form]
    px.MvNormal("x", np.array(columns, float), **{form: px.HalfNormal("s") * matrix}, dims=("row", "column"))


@pytest.mark.parametrize("form", ["cov", "tau", "chol"])
def test_an_mvnormal_is_conditioned_on_its_fitted_elements(form):
    fit = fit_at(correlated(["a"], [0, 1], form), s=1.0, x=[[3.0, -1.0]])
    x = allowed(correlated(["a", "b"], [1, 2, 0], form), fit, "x")
    weights = np.linalg.solve(COV[:2, :2], COV[:2, 2])
    assert_normal(x[:, 0], [-1, 2 + weights @ [3, -2], 3], [0, COV[2, 2] - weights @ COV[:2, 2], 0])
    assert_normal(x[:, 1], [1, 2, 0], COV[np.ix_([1, 2, 0], [1, 2, 0])])


def test_an_mvnormal_needs_all_of_its_fitted_labels_to_be_conditioned():
    fit = fit_at(correlated(["a"], [0, 1]), 4, s=1.0, x=0.0)
    with pytest.raises(px.ModelError, match=r"'x'.*'column' lacks \[0\]"):
        allowed(correlated(["a"], [1, 2]), fit, "x")


@pytest.mark.parametrize(
    "declare",
    [
        lambda n: px.ZeroSumNormal("x", dims="k"),
        lambda n: px.ICAR("x", np.eye(n, k=1) + np.eye(n, k=-1), dims="k"),
        lambda n: px.Dirichlet("x", np.ones(n), dims="k"),
        lambda n: px.MvStudentT("x", 4, scale=np.eye(n), dims="k"),
        lambda n: px.Normal("x", dims="k", constraint=px.constraints.ordered),
        lambda n: px.Flat("x", dims="k"),
    ],
)
def test_other_latents_cannot_have_new_labels(declare):
    @px.model
    def model(labels):
        declare(len(px.coord("k", labels)))

    fit = fit_at(model(list("abc")), 4, x=[0.1, 0.2, 0.7])
    with pytest.raises(px.ModelError, match=r"'x'.*(cannot be extended|improper)"):
        allowed(model(list("abcd")), fit, "x")
    assert (px.predict(model(list("cba")), fit, var_names="x").predictions["x"] == [0.7, 0.2, 0.1]).all()


@px.model
def walk(times):
    px.coord("time", times)
    px.GaussianRandomWalk("x", px.Normal("drift"), 2, dims="time")


MONTHS = pd.date_range("2024-01-01", periods=5, freq="MS")


@pytest.mark.parametrize("labels", [np.arange(5), MONTHS, np.array(list("vwxab"))])
@pytest.mark.parametrize("first", [0, 2, 3])
def test_a_random_walk_goes_on_from_its_last_state(labels, first):
    x = allowed(walk(labels[first:]), fit_at(walk(labels[:3]), drift=1.0, x=[0.0, 5.0, 10.0]), "x")
    assert (x[:, :-2] == [0, 5, 10][first:]).all()
    assert_normal(x[:, -2:], [11, 12], [[4, 4], [4, 8]])


def test_an_autoregression_goes_on_from_its_last_states_and_a_new_series_from_the_start():
    def declare(dims):
        px.AR("x", [1.0, 0.5, -0.25], 1, constant=True, init_dist=px.Normal.dist(8, 1e-9), dims=dims)

    fit = fit_at(table(declare, ["a"], [0, 1, 2]), x=[[0.0, 4.0, 8.0]])
    x = allowed(table(declare, ["b", "a"], [3, 4]), fit, "x")
    assert_normal(x[:, 1], [4, 1], [[1, 0.5], [0.5, 1.25]])
    assert_normal(x[:, 0, 0], 1 + 0.5 * 3 - 0.25 * 8, 1.25)


@pytest.mark.parametrize("times", [[-1, 0, 2, 4], [0, 1, 2, 4], [0, 2, 6], [3], [8, 6]])
def test_a_series_refuses_new_labels_that_do_not_follow_it(times):
    with pytest.raises(px.ModelError, match=r"'x'.*last fitted label, 4"):
        allowed(walk(times), fit_at(walk([0, 2, 4]), 4, drift=0, x=0), "x")


def test_a_series_warns_of_skipped_steps():
    with pytest.warns(px.PyxmcWarning, match="gap before 9"):
        allowed(walk([3, 9]), fit_at(walk([0, 1, 2]), 4, drift=0, x=0), "x")


@px.model
def carried(week, form, y=None):
    spend, rate = np.asarray(px.coord("week", week), float), px.Beta("rate", 1, 1)
    px.coord("other", np.asarray(week) + 100)
    stock = px.scan(lambda total, x: (rate * total + x,) * 2, 0.0, spend)[1]
    if form == "running sum":
        stock = px.math.cumsum(px.Normal("z", dims="week"))
    elif form == "indexed":
        stock = stock[np.arange(len(week))[::-1]]
    px.Normal("y", stock, 1e-9, observed=y, dims=None if form == "no dims" else "week")


@pytest.mark.parametrize("form", ["scan", "running sum", "indexed", "no dims"])
def test_a_scan_restarts_and_warns_unless_it_begins_with_its_history(form):
    values = {"z": 1.0} if form == "running sum" else {}
    fit = fit_at(carried([1, 2, 3], form, np.zeros(3)), 4, rate=0.5, **values)
    whole = allowed(carried([1, 2, 3, 4, 5], form), fit, "y")
    with pytest.warns(px.PyxmcWarning, match="history followed by the future") as caught:
        future = allowed(carried([4, 5], form), fit, "y")
    assert len(caught) == 1
    if form == "scan":
        np.testing.assert_allclose([whole[0, 3], future[0, 0]], [6.125, 4])


def test_an_observed_series_warns_that_it_does_not_go_on():
    @px.model
    def series(y=None, length=3):
        px.AR("y", px.Normal("rho"), shape=length, observed=y)

    fit = fit_at(series([1.0, 2.0, 3.0]), 4, rho=0.5)
    allowed(series(), fit, "y")
    with pytest.warns(px.PyxmcWarning, match=r"'y'.*NaN for the future"):
        allowed(series(length=5), fit, "y")


@pytest.mark.parametrize(
    ("centre", "harmless", "message"),
    [(lambda a: a.mean(), "cba", "mean"), (lambda a: a[0], "ac", "by position")],
)
def test_effects_centred_by_hand_warn_of_other_labels(centre, harmless, message):
    @px.model
    def contrasts(labels, y=None):
        codes, raw = px.index("k", list(labels), list(labels)), px.Normal("raw", dims="k")
        px.Deterministic("total", raw.sum())
        px.Normal("y", (raw - centre(raw))[codes], observed=y)

    fit = fit_at(contrasts("abc", np.zeros(3)), 4, raw=[1.0, 2.0, 3.0])
    allowed(contrasts(harmless), fit, "y")
    with pytest.warns(px.PyxmcWarning, match=f"{message}.*'k' of 'raw'"):
        allowed(contrasts("bc"), fit, "y")


def test_a_new_random_walk_starts_from_its_own_first_distribution():
    @px.model
    def walks(series, starts):
        px.coord("series", series)
        first = px.Normal.dist(px.Normal("shift") + np.array(starts), 1e-6)
        px.GaussianRandomWalk("x", sigma=1e-6, init_dist=first, shape=(len(series), 2), dims=("series", None))

    fit = fit_of(walks(["old"], [0]), shift=[1.0, 2.0], x=np.zeros((2, 1, 2)))
    new = px.predict(walks(["old", "new"], [0, 10]), fit, seed=1, new_levels="allow").predictions["x"]
    np.testing.assert_allclose(flat(new), [[[0, 0], [11, 11]], [[0, 0], [12, 12]]], atol=1e-4)
