import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

import pyxmc as px
from pyxmc.errors import ModelError
from pyxmc.results import Labelled, build_tree

SCHOOLS = np.array(["Choate", "Deerfield", "Phillips"])


@pytest.fixture(scope="module")
def groups():
    rng = np.random.default_rng(1)
    packed = rng.normal(size=(2, 60, 6))
    return {
        "posterior": {
            "mu": Labelled(packed[..., 0], ()),
            "theta": Labelled(packed[..., 1:4], ("school",)),
            "beta": Labelled(packed[..., 4:], (None,)),
        },
        "sample_stats": {
            "energy": Labelled(rng.normal(size=(2, 60)), ()),
            "diverging": Labelled(rng.random((2, 60)) < 0.05, ()),
            "tree_depth": Labelled(rng.integers(1, 5, (2, 60)), ()),
        },
        "observed_data": {"y": Labelled(rng.normal(size=(3, 5)), ("school", None))},
        "constant_data": {"scale": Labelled(np.array(2.0), ())},
        "log_likelihood": {},
    }


@pytest.fixture(scope="module")
def tree(groups):
    return build_tree(groups, {"school": SCHOOLS, "unused": np.arange(2)}, {"seed": 1, "backend": "native"})


def test_axes_are_labelled_and_those_with_no_name_are_called_by_their_position(tree):
    assert set(tree.children) == {"posterior", "sample_stats", "observed_data", "constant_data"}
    assert tree.posterior["beta"].dims == ("chain", "draw", "beta_dim_0")
    assert tree.observed_data["y"].dims == ("school", "y_dim_1")
    assert set(tree.posterior.indexes) == {"chain", "draw", "school", "beta_dim_0"}
    assert tree.posterior["school"].values.tolist() == SCHOOLS.tolist()
    assert tree.observed_data["y_dim_1"].values.tolist() == [0, 1, 2, 3, 4]


def test_a_fit_whose_unnamed_axes_have_arvizs_numbers_is_refused_and_not_misread():
    import arviz as az

    with px.Model(coords={"school": SCHOOLS}) as model:
        px.Normal("y", px.Normal("x", 0, 1, dims=("school", None, None), shape=(3, 2, 2)), 1, observed=None)
    draws = {"posterior": {"x": np.zeros((2, 5, 3, 2, 2))}}
    fit = az.from_dict(draws, coords={"school": SCHOOLS}, dims={"x": ["school"]})
    with pytest.raises(ModelError, match=r"'x_dim_1', 'x_dim_2'.* in the fit .*'x_dim_0', 'x_dim_1'"):
        px.predict(model, fit, seed=1)


def test_attrs_are_on_the_root_and_the_samplers_groups(tree):
    assert tree.attrs["inference_library"] == "pyxmc" and tree.attrs["seed"] == 1
    assert tree.attrs == tree.posterior.attrs == tree.sample_stats.attrs
    assert tree.attrs is not tree.posterior.attrs
    assert not tree.observed_data.attrs


def test_no_array_is_copied(groups, tree):
    for group, variables in groups.items():
        for name, variable in variables.items():
            assert np.shares_memory(tree[group][name].values, variable.values)


@pytest.mark.parametrize("labels", [SCHOOLS, np.array([7, 8, 9]), np.arange(3).astype("M8[us]")], ids=str)
def test_fits_of_one_shape_share_nothing_that_can_change(labels):
    def fit(value, labels):
        x = Labelled(np.full((1, 2, 3), value), ("school",))
        return build_tree({"posterior": {"x": x}}, {"school": labels}, {})

    first, expected = fit(1.0, given := labels.copy()), fit(1.0, labels).copy(deep=True)
    for part in (first.posterior, first.posterior["x"], first.posterior["school"]):
        part.attrs["mine"] = 1
    given[:] = labels[::-1]
    np.testing.assert_array_equal(fit(2, given).posterior["school"], labels[::-1])
    xr.testing.assert_identical(fit(1.0, labels), expected)
    assert (first.posterior["x"] == 1).all() and (first.posterior["school"] == labels).all()


def test_a_repeated_dim_gets_a_second_name_with_the_same_labels():
    matrix = Labelled(np.zeros((1, 2, 3, 3)), ("school", "school"))
    posterior = build_tree({"posterior": {"corr": matrix}}, {"school": SCHOOLS}, {}).posterior
    assert posterior["corr"].sel(school="Choate", school_bis="Phillips").shape == (1, 2)


@pytest.mark.parametrize(
    ("name", "shape", "message"),
    [("a", (1, 2), "'a'.*shape"), ("a", (1, 2, 4), "'a'.*length 4.*3 labels"), ("school", (1, 2, 3), "both")],
)
def test_arrays_that_contradict_their_dims_are_refused(name, shape, message):
    with pytest.raises(ModelError, match=message):
        build_tree({"posterior": {name: Labelled(np.zeros(shape), ("school",))}}, {"school": SCHOOLS}, {})


def test_survives_netcdf(tree, tmp_path):
    tree.to_netcdf(tmp_path / "fit.nc", engine="h5netcdf")
    with xr.open_datatree(tmp_path / "fit.nc", engine="h5netcdf") as loaded:
        xr.testing.assert_identical(loaded.load(), tree)
        assert loaded.sample_stats["diverging"].dtype == bool


def test_arviz_summarises_and_plots_it(tree):
    import arviz as az
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    summary = az.summary(tree, round_to="none")
    assert summary.loc["theta[Deerfield]", "mean"] == pytest.approx(tree.posterior["theta"][..., 1].mean())
    for plot in (az.plot_trace(tree, var_names=["mu", "theta"]), az.plot_energy(tree)):
        assert any(axes.lines for axes in plot.viz["figure"].item().axes)
    plt.close("all")


def test_neither_arviz_nor_scipy_is_imported():
    script = """
import sys, numpy as np
from pyxmc.results import *
assert "xarray" not in sys.modules
rhat_and_ess(np.arange(40.0).reshape(2, 20))
assert "scipy" not in sys.modules
build_tree({"posterior": {"a": Labelled(np.zeros((1, 2)))}}, {}, {})
assert "arviz" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
