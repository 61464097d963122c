"""A file of each format, written by the release that brought it. They are never to be written again."""

import datetime as dt
import decimal
import re
import uuid
import zoneinfo
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr

import pyxmc as px
from pyxmc.results.storage import values
from tests.results.storage.trees import assert_same

FORMAT_1 = Path(__file__).with_name("format_1.nc")
FORMAT_1_TYPES = Path(__file__).with_name("format_1_types.nc")


def radon(county, floor, log_radon=None):
    county = px.index("county", county)
    px.coord("term", [1, "two"])
    floor = px.data("floor", floor)
    alpha = px.Normal("α 'level'", 1, 1, dims="county")
    beta = px.Normal("beta", 0, 1, dims="term")
    px.Normal(
        "y", alpha[county] + beta[0] * (floor - px.frozen("centre", floor.mean)), 0.7, observed=log_radon
    )


def test_format_1_opens_whole():
    fit = px.load(FORMAT_1)
    sampled = ["posterior", "sample_stats", "observed_data", "constant_data"]
    assert list(fit.children) == [*sampled, "log_likelihood", "posterior_predictive"]
    assert dict(fit.posterior.sizes) == {"chain": 2, "draw": 10, "county": 2, "term": 2}
    assert fit.posterior["county"].values.tolist() == ["Aitkin", "Åre"]
    assert fit.posterior["term"].values.tolist() == [1, "two"]
    assert fit.observed_data["y"].values.tolist() == [0.8, 1.1, 1.6]
    assert fit.sample_stats["diverging"].dtype == bool and fit.attrs["seed"] == 1
    with az.from_netcdf(FORMAT_1) as opened:
        for group in fit.children:
            assert list(fit[group].data_vars) == list(opened[group].data_vars)
            for name, array in fit[group].data_vars.items():
                np.testing.assert_array_equal(array, opened[group][name])


def test_format_1_still_predicts_and_starts_a_run():
    fit, model = px.load(FORMAT_1), px.model(radon)(["Åre", "Aitkin", "Åre"], [1, 0, 0], [0.8, 1.1, 1.6])
    np.testing.assert_allclose(px.log_likelihood(model, fit).log_likelihood["y"], fit.log_likelihood["y"])
    assert px.predict(px.model(radon)(["Åre"], [1]), fit, seed=1).predictions["y"].shape == (2, 10, 1)
    assert px.sample(model, seed=1, chains=2, init=fit).posterior["beta"].shape == (2, 1000, 2)


def every_type():
    """What `format_1_types.nc` was saved from."""
    oslo = zoneinfo.ZoneInfo("Europe/Oslo")
    objects = [
        pd.NaT,
        pd.Timestamp("2024-03-30", tz=oslo).as_unit("ms"),
        pd.Timedelta(np.timedelta64(3, "s")),
    ]
    objects += [pd.Period("2024-01", "M"), pd.Interval(1, 2), dt.datetime(2024, 1, 2, 3, tzinfo=oslo)]
    objects += [dt.date(2024, 1, 2), dt.time(3), dt.timedelta(1, 2, 3), decimal.Decimal("1.10")]
    objects += [uuid.UUID(int=1), 1j, b"\xff", np.float32(0.1), (1, "a"), [None, True], {1: 2.5}]
    variables = {
        "objects": ("object", np.fromiter(objects, object)),
        "days": ("level", np.array(["2024-02-29", "NaT"], "M8[s]")),
        "waits": ("level", np.array([1, 90], "m8[ms]"), {"units": "mine", "scale_factor": 2}),
        ".": ("span", np.float16([0.1, 2])),
    }
    levels = pd.CategoricalIndex(pd.Categorical.from_codes([0, 2], [7, 8, 9], ordered=True))
    group = xr.Dataset(
        variables, {"level": levels, "span": pd.interval_range(0, 2)}, {"seed": 2**63 - 1, "none": pd.NA}
    )
    return xr.DataTree.from_dict({"posterior": group})


def test_every_type_of_label_and_attr_in_format_1_opens_as_it_was():
    assert_same(px.load(FORMAT_1_TYPES), every_type())


def test_every_type_that_is_saved_is_in_a_stored_file():
    stored = b"".join(path.read_bytes() for path in Path(__file__).parent.glob("*.nc"))
    assert set(values._rules()) <= {tag.decode() for tag in re.findall(rb'\["(\w+)"', stored)}
