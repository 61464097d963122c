"""pandas, Polars and xarray objects go in as they are, and their labels come out as coords."""

import datetime
import operator

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

import pyxmc as px
from pyxmc.modelling import joint_density
from tests.prediction.fits import fit_at

COLUMNS = {
    "pandas": pd.Series([1, 2], dtype="Int64"),
    "polars": pl.Series([1, 2]),
    "xarray": xr.DataArray([1, 2], dims="row"),
}
TABLE = {"b": [1, 2], "a": [True, False]}
DAYS = [datetime.date(2024, 1, 2), datetime.date(2024, 1, 1)]
IN_ORDER = np.array(DAYS[::-1], "datetime64[D]")


def value_at(declare, **values):
    with px.Model(coords={"k": ["a", "b"]}) as model:
        px.Deterministic("value", declare())
    joint = joint_density(model)
    return joint.constrain(joint.unconstrain(values))["value"]


@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
def test_a_column_may_stand_on_either_side_of_a_variable(column):
    before = type(column).__mul__, type(column).__matmul__
    for name in ("add", "sub", "mul", "truediv", "pow", "lt", "eq", "matmul"):
        apply, b = getattr(operator, name), np.array([2.0, 2.0])
        found = value_at(lambda f=apply: [f(column, x := px.Normal("b", shape=2)), f(x, column)], b=b)
        np.testing.assert_array_equal(found, [apply(np.array([1, 2]), b), apply(b, np.array([1, 2]))])
    assert (type(column).__mul__, type(column).__matmul__) == before


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_table_multiplies_coefficients_only_in_the_order_of_their_labels(frame):
    table = frame(TABLE)
    assert value_at(lambda: table @ px.Normal("w", shape=2), w=[1, 10]).tolist() == [11, 2]
    aligned = value_at(lambda: px.data("x", table, dims=(None, "k")) @ px.Normal("w", dims="k"), w=[1, 10])
    assert aligned.tolist() == [11, 20]
    with pytest.raises(px.DataError, match=r"'w'.*\['b', 'a'\].*px.data"):
        value_at(lambda: table @ px.Normal("w", dims="k"), w=[1, 10])


@pytest.mark.parametrize(
    ("column", "levels"),
    [
        (pl.Series(["a", "c"], dtype=pl.Enum(["c", "a", "b"])), ["c", "a", "b"]),
        (pl.Series(["z", "c"], dtype=pl.Categorical), ["c", "z"]),
        (pd.Series(["z", "c"], dtype="string"), ["c", "z"]),
        (xr.DataArray([9, 4]), [4, 9]),
        (DAYS, IN_ORDER),
        (pl.Series(DAYS), IN_ORDER),
        (pd.to_datetime(DAYS).tz_localize("Etc/GMT-1"), IN_ORDER - np.timedelta64(1, "h")),
    ],
)
def test_any_column_gives_labels(column, levels):
    with px.Model() as model:
        assert px.index("group", column).tolist() == [1, 0]
    np.testing.assert_array_equal(model.coords["group"], levels)


@pytest.mark.parametrize("column", [pl.Series([True, None]), pl.Series([1, None]), pd.array([True, None])])
def test_nulls_are_missing(column):
    with px.Model() as model:
        with pytest.warns(px.PyxmcWarning, match="missing 1 of its 2"):
            px.Bernoulli("y", 0.5, observed=column)
        with pytest.raises(px.DataError, match="row 1 is missing"):
            px.index("group", column)
    np.testing.assert_array_equal(model.trace.variables["y"].observed, [1, np.nan])


@pytest.mark.parametrize(
    ("observed", "dims"),
    [(xr.DataArray([0.5, 1.5], {"year": [1990, 1980]}), None), (pd.Series([0.5, 1.5], [1990, 1980]), "year")],
)
def test_the_labels_of_observations_come_out_as_coords(observed, dims):
    @px.model
    def yearly(y=None):
        px.Normal("y", px.Normal("mu"), shape=2, observed=y, dims=dims)

    fit = px.sample_posterior_predictive(yearly(), fit_at(yearly(observed), 4, mu=0.0))
    assert fit.observed_data["y"].sel(year=1980) == 1.5
    assert fit.posterior_predictive["y"]["year"].values.tolist() == [1990, 1980]


def test_xarray_objects_in_different_orders_are_not_paired():
    x = xr.DataArray([1.0, 2.0], {"site": ["p", "q"]})
    with px.Model(), pytest.raises(px.DataError, match=r"'site'.*px.data"):
        px.Normal("y", x * px.Normal("slope"), observed=x[::-1])
