"""What `px.load` returns is what `px.save` was given, and ArviZ reads the same file."""

import datetime as dt
import decimal
import enum
import pickle
import zoneinfo

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import pyxmc as px
from pyxmc.results import Labelled, build_tree
from tests.results.storage.trees import assert_same, small_fit

OSLO = zoneinfo.ZoneInfo("Europe/Oslo")


def objects(*items):
    return np.fromiter(items, object)


LABELS = {
    "text": np.array(["a b", "", " é ", "東京", "nan", '"q"']),
    "wide text": np.array(["a", "b"], "U20"),
    "text that HDF5 cannot hold": np.array(["a\0b", "\ud800"]),
    "text objects": objects("a", "b"),
    "bytes": np.array([b"a", b"\xff"]),
    "integers": np.array([3, -1], np.int16),
    "large integers": np.array([2**64 - 1, 0], np.uint64),
    "floats": np.array([0.1, np.nan, -np.inf]),
    "booleans": np.array([True, False]),
    "days": np.array(["2024-02-29", "1500-01-01", "NaT"], "M8[D]"),
    "nanoseconds": np.array(["2024-02-29T01:02:03.000000001", "NaT"], "M8[ns]"),
    "durations": np.array([1, 90], "m8[ms]"),
    "mixed": objects(1, "1", 2.5, None, (1, "a"), 10**30, decimal.Decimal("1.10")),
    "dates": objects(dt.date(2024, 1, 1), dt.date(2024, 1, 2)),
    "moments": objects(dt.datetime(2024, 10, 27, 2, 30, tzinfo=OSLO, fold=1), dt.time(3), dt.timedelta(1)),
    "zoned timestamps": np.array(pd.date_range("2024-03-30", periods=3, tz=OSLO)),
    "periods": np.array(pd.period_range("2024-01", periods=2, freq="M")),
    "intervals": np.array(pd.cut([20, 70], [18, 30, 99])),
    "categorical index": pd.CategoricalIndex(["low", "high"], ["low", "mid", "high"], ordered=True),
    "zoned index": pd.date_range("2024-03-30", periods=3, tz=OSLO),
    "interval index": pd.interval_range(0, 2),
    "period index": pd.period_range("2024-01", periods=2, freq="M"),
    "pandas text": pd.Index(["a", "b"]),
    "no text": np.array([], "U3"),
    "no numbers": np.array([]),
    "no objects": objects(),
}


def round_trip(tree, path):
    px.save(tree, path)
    assert_same(px.load(path), tree)
    return az.from_netcdf(path)


def test_a_fit_comes_back_identical_and_arviz_reads_the_same(tmp_path):
    fit = small_fit()
    with round_trip(fit, tmp_path / "fit.nc") as opened:
        assert opened.attrs.pop("pyxmc_format_version") == 1
        xr.testing.assert_identical(opened, fit)
        assert opened.sample_stats["diverging"].dtype == bool
        pd.testing.assert_frame_equal(az.summary(opened), az.summary(fit))


@pytest.mark.parametrize("kind", LABELS)
def test_labels_keep_their_type(kind, tmp_path):
    labels = LABELS[kind]
    draws = np.random.default_rng(1).normal(size=(2, 3, len(labels)))
    tree = build_tree({"posterior": {"x": Labelled(draws, ("level",))}}, {"level": labels}, {})
    with round_trip(tree, tmp_path / "fit.nc") as opened:
        np.testing.assert_array_equal(opened.posterior["x"], draws)
        if kind in ("text", "integers", "floats", "booleans", "nanoseconds", "durations"):
            np.testing.assert_array_equal(opened.posterior["level"], labels)


@pytest.mark.parametrize(
    "name", ['a "b"', "it's", " x", "x ", "σ²", "効果", "a\nb", "a\0b", ".", "x[1]", "NAME"]
)
def test_odd_names_survive_as_variables_dims_and_attrs(name, tmp_path):
    groups = {
        "posterior": {name: Labelled(np.ones((1, 2, 3)), (None,))},
        "observed_data": {"y": Labelled(np.arange(2), (name,))},
    }
    with round_trip(build_tree(groups, {}, {name: name}), tmp_path / "fit.nc") as opened:
        assert (name in opened.posterior.data_vars) == (name not in ("a\0b", "."))


def test_what_users_add_to_a_tree_survives(tmp_path):
    tree = small_fit()
    tree.name = "mine"
    tree["z/nested"] = xr.Dataset(
        {
            "wait": ("t", [1.0, -999.0], {"units": "days", "_FillValue": -999.0, "scale_factor": 2}),
            "note": ((), "text"),
            "square": (("i", "j"), np.eye(2) * 1j),
            "half": ("t", np.float16([0.1, 2])),
        },
        {"t": [5, 6], "a note": ("t", ["p", "q"]), "at": 3},
        {"flag": True, "none": None, "one": [1], "empty": "", "map": {1: (2,)}, "single": np.float32(0.1)},
    )
    tree["z"].coords["shared"] = ["u", "v"]
    tree["empty"] = xr.DataTree()
    tree["stacked"] = az.extract(tree, keep_dataset=True)
    round_trip(tree, tmp_path / "fit.nc").close()


def test_a_label_of_an_unknown_class_is_saved_as_text_with_a_warning(tmp_path):
    arm = enum.Enum("Arm", "CONTROL TREATED")
    tree = build_tree(
        {"posterior": {"x": Labelled(np.ones((1, 1, 2)), ("arm",))}}, {"arm": objects(*arm)}, {}
    )
    with pytest.warns(px.PyxmcWarning, match="'arm' in /posterior .* as the text 'Arm.CONTROL'"):
        px.save(tree, tmp_path / "fit.nc")
    assert list(px.load(tmp_path / "fit.nc").posterior["arm"]) == ["Arm.CONTROL", "Arm.TREATED"]


@pytest.mark.parametrize("write", [px.save, xr.DataTree.to_netcdf])
def test_a_loaded_fit_needs_its_file_no_more(write, tmp_path):
    path, fit = tmp_path / "fit.nc", small_fit()
    write(fit, path)
    loaded = px.load(path)
    path.write_bytes(b"")
    xr.testing.assert_identical(pickle.loads(pickle.dumps(loaded)), fit)
    loaded.posterior["mu"].values[0, 0] = 7
    round_trip(loaded, path).close()


def test_a_saved_fit_that_xarray_has_copied_or_extended_loads(tmp_path):
    path, fit = tmp_path / "fit.nc", small_fit()
    with round_trip(fit, path) as opened:
        opened.isel(draw=[0]).to_netcdf(tmp_path / "copy.nc")
    xr.testing.assert_identical(px.load(tmp_path / "copy.nc"), fit.isel(draw=[0]))
    fit["notes"] = xr.Dataset({"n": 1})
    fit["notes"].to_dataset().to_netcdf(path, mode="a", group="notes")
    xr.testing.assert_identical(px.load(path), fit)


NAMES = st.text(st.characters(exclude_characters="/"), max_size=4)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(st.characters())
DTYPES = (
    hnp.boolean_dtypes()
    | hnp.integer_dtypes()
    | hnp.floating_dtypes()
    | hnp.unicode_string_dtypes(endianness="=")
    | st.sampled_from(["M8[s]", "m8[ns]"]).map(np.dtype)
)
ARRAYS = hnp.arrays(DTYPES, hnp.array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=3))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.dictionaries(NAMES, ARRAYS, max_size=3),
    st.dictionaries(NAMES, SCALARS | st.lists(SCALARS), max_size=3),
)
def test_any_names_arrays_and_attrs_come_back(tmp_path_factory, variables, attrs):
    data = {
        name: ([f"axis {k} of {n}" for k, n in enumerate(x.shape)], x, attrs) for name, x in variables.items()
    }
    tree = xr.DataTree(children={"posterior": xr.DataTree(xr.Dataset(data, attrs=attrs))})
    path = tmp_path_factory.getbasetemp() / "any.nc"
    px.save(tree, path)
    assert_same(px.load(path), tree)
