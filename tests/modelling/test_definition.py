"""Models as objects: tracing, copying, pickling, printing, and their dims and data."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pyxmc as px
from pyxmc.modelling import joint_density


def plain_line(x, y=None):
    slope = px.Normal("slope", 0, 1)
    px.Normal("y", slope * x, 1, observed=y)


@px.model
def line(x, y=None):
    plain_line(x, y)


def test_a_model_function_runs_once_and_only_when_first_used():
    calls = []

    @px.model
    def counted():
        calls.append(px.Normal("mu"))

    model = counted()
    assert not calls
    assert joint_density(model) is joint_density(model)
    assert len(calls) == 1


def test_a_model_that_grows_gets_a_new_density():
    with px.Model() as model:
        px.Normal("a")
    assert joint_density(model).dim == 1
    with model:
        px.Normal("b", shape=2)
    assert joint_density(model).dim == 3


@pytest.mark.parametrize("container", [np.array, list, pd.Series])
def test_later_changes_to_the_callers_data_do_not_reach_the_model(container, density_at):
    x, y = container([1.0, 2.0]), container([3.0, 4.0])
    model = line(x, y)
    x[0] = y[0] = 100.0
    expected = density_at(line(np.array([1.0, 2.0]), [3.0, 4.0]), slope=1)
    assert density_at(model, slope=1) == expected


@pytest.mark.parametrize("function", [line, px.model(plain_line)])
def test_a_model_pickles_as_its_function_and_arguments(function, density_at):
    model = function(np.arange(3.0), y=[1, 2, 4])
    expected = density_at(model, slope=0.5)
    assert density_at(pickle.loads(pickle.dumps(model)), slope=0.5) == expected


def test_a_function_that_changes_its_argument_does_so_afresh_after_pickling():
    @px.model
    def centred(x):
        x -= 1
        px.Normal("mu", x)

    model = centred(np.array([5.0]))
    assert joint_density(model).start.tolist() == [4]
    assert model.call.args[0].tolist() == [5]


def test_a_custom_density_sees_a_loop_variable_as_it_was_on_its_line(density_at):
    with px.Model() as model:
        mu = px.Flat("mu")
        for weight in (1, 10):
            px.CustomDist(f"y{weight}", logp=lambda y: weight * (y - mu), observed=2)  # noqa: B023
    assert density_at(model, mu=1) == 11


def test_a_model_built_under_with_says_how_to_make_it_picklable():
    with pytest.raises(pickle.PicklingError, match=r"@px\.model"):
        pickle.dumps(px.Model())


def test_a_model_function_inside_a_model_is_refused():
    with pytest.raises(px.ModelError, match="left out"), px.Model():
        line([1.0], [1.0])


def test_a_model_prints_a_line_for_each_name():
    with px.Model(coords={"group": ["a", "b"]}) as model:
        scale = px.HalfNormal("scale", 2)
        effect = px.Normal("effect", 0, scale, dims="group")
        gap = px.Deterministic("gap", effect[1] - effect[0])
        px.Potential("penalty", -gap * scale)
        px.Poisson("count", np.exp(gap), observed=None)
    assert repr(model).split("\n  ") == [
        "Model",
        "scale ~ HalfNormal(sigma=2)",
        "effect[group=2] ~ Normal(mu=0, sigma=scale)",
        "gap = effect[1] - effect[0]",
        "penalty ~ Potential(-gap * scale)",
        "count ~ Poisson(mu=exp(gap)), an outcome with no data",
    ]
    assert "Poisson(mu=exp(gap))" in model._repr_html_()


@pytest.mark.parametrize(
    ("values", "options", "coords", "levels", "codes"),
    [
        (["b", "a", "b"], {}, {}, ["a", "b"], [1, 0, 1]),
        (pd.Series([30, 10, 30]), {}, {}, [10, 30], [1, 0, 1]),
        (pd.Categorical(["b", "a"], categories=["c", "b", "a"]), {}, {}, ["c", "b", "a"], [1, 2]),
        (pd.Series(["b", "a"], dtype="category"), {}, {"g": ["b", "z", "a"]}, ["b", "z", "a"], [0, 2]),
        (["b", "a"], {"levels": ["z", "b", "a"]}, {}, ["z", "b", "a"], [1, 2]),
        ([1, "1"], {"levels": ["1", 1]}, {}, ["1", 1], [1, 0]),
    ],
)
def test_index_codes_labels_against_the_first_order_that_it_has(values, options, coords, levels, codes):
    with px.Model(coords=coords) as model:
        assert px.index("g", values, **options).tolist() == codes
    assert model.coords["g"].tolist() == levels


def test_index_matches_dates_of_different_units():
    with px.Model(coords={"day": np.array(["2020-01-01", "2020-01-02"], "datetime64[D]")}):
        assert px.index("day", pd.to_datetime(["2020-01-02", "2020-01-01"])).tolist() == [1, 0]


def test_data_are_aligned_by_label_and_kept():
    table = xr.DataArray([[1, 2], [3, 4], [5, 6]], coords={"b": ["z", "y", "x"], "a": [20, 10]})
    with px.Model(coords={"a": [10, 20], "b": ["x", "y"]}) as model:
        values = px.data("table", table, dims=("a", "b"))
        mean = px.frozen("mean", lambda: values.mean())
        px.Normal("mu", values - mean, dims=("a", "b"))
    joint = joint_density(model)
    assert values.tolist() == joint.constant_data["table"].tolist() == [[6, 4], [5, 3]]
    assert joint.constant_data["mean"] == mean == 4.5
    assert joint.dims == {"table": ("a", "b"), "mean": (), "mu": ("a", "b")}


def test_series_in_different_orders_may_be_aligned_by_data():
    @px.model
    def counties(first, second):
        px.Normal("mu", px.data("one", first, dims="county") + px.data("two", second, dims="county"))

    model = counties(pd.Series({"a": 1.0, "b": 2.0}), pd.Series({"b": 20.0, "a": 10.0}))
    assert joint_density(model).start.tolist() == [11, 22]


def test_a_dim_takes_its_length_from_the_observations():
    with px.Model():
        px.Normal("y", px.Normal("mu"), observed=[1, 2, 3], dims="row")
        assert px.Normal("noise", dims="row").shape == (3,)
