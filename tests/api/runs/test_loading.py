"""`px.load` of a checkpoint gives a fit that can be worked with."""

import datetime

import numpy as np
import pandas as pd
import pytest

import pyxmc as px
from pyxmc.prediction.renumbering import OTHER_LABELS
from tests.api.runs.cases import sample

X, Y = np.array([4.0, 5.0, 9.0]), np.array([-1.0, 0.2, 3.0])


@px.model
def line(x, y=None):
    px.data("rows", np.arange(len(x), dtype=np.uint8))
    px.Normal("y", px.Normal("slope", 0, 1) * (x - px.frozen("centre", x.mean)), 1, observed=y)


def checkpointed(model, folder, **options):
    return sample(model, checkpoint=folder / "run", **options), px.load(folder / "run")


def test_it_predicts_as_the_fit_does_with_the_frozen_values(tmp_path):
    fit, loaded = checkpointed(line(X, Y), tmp_path)
    for group in ("observed_data", "constant_data"):
        assert loaded[group].equals(fit[group])
    ours, theirs = (px.predict(line(X + 100), x, seed=1)["predictions"] for x in (loaded, fit))
    assert ours.equals(theirs)


def test_a_latent_for_each_row_is_not_reused_at_other_inputs(tmp_path):
    @px.model
    def curve(x, y=None):
        f = px.MvNormal("f", np.zeros(3), cov=np.exp(-abs(x[:, None] - x)))
        px.Normal("y", f, 1, observed=y)

    for fit in checkpointed(curve(X, Y), tmp_path):
        with pytest.raises(px.ModelError, match="'f'"):
            px.predict(curve(X**2), fit, seed=1)


@pytest.mark.parametrize(
    "labels",
    [
        [datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)],
        pd.period_range("2024-01", periods=2, freq="M"),
        pd.interval_range(0, 2),
        ["a", "b"],
    ],
)
def test_labels_keep_their_types(labels, tmp_path):
    with px.Model(coords={"when": labels}) as model:
        px.Normal("x", 0, 1, dims="when")
    fit, loaded = checkpointed(model, tmp_path)
    assert loaded.posterior["x"].identical(fit.posterior["x"])
    assert loaded.posterior["when"].dtype == fit.posterior["when"].dtype


def test_it_has_the_attrs_that_prediction_reads(tmp_path):
    with px.Model(coords={"k": ["a", "b"]}) as model:
        px.data("grid", np.eye(2), dims=("k", "k"))
        px.Normal("y", px.Normal("effect", 0, 1, shape=2)[px.index("g", ["u", "v", "u"])], 1, observed=Y)
    fit, loaded = checkpointed(model, tmp_path)
    assert loaded.posterior.attrs[OTHER_LABELS] == fit.posterior.attrs[OTHER_LABELS]
    assert loaded.posterior["effect"].identical(fit.posterior["effect"])
    assert loaded.constant_data.identical(fit.constant_data)


def test_it_is_diagnosed_as_the_fit_is(tmp_path):
    with px.Model() as model:
        a, b = px.Normal("a", 0, 10), px.Normal("b", 0, 10)
        px.Normal("y", px.Deterministic("sum", a + b), 0.1, observed=3.0)
    fit, loaded = checkpointed(model, tmp_path, chains=128, draws=8)
    assert loaded.attrs["superchains"] == fit.attrs["superchains"] < 128
    assert str(px.diagnose(loaded)) == str(px.diagnose(fit))


def test_an_unfinished_run_is_marked(tmp_path):
    for _ in px.stream(line(X, Y), 60, every=10, seed=1, checkpoint=tmp_path / "run"):
        break
    assert px.load(tmp_path / "run").attrs["interrupted"] == 1
    assert "interrupted" not in checkpointed(line(X, Y), tmp_path)[1].attrs


@pytest.mark.parametrize("continuous", [False, True])
def test_a_run_that_keeps_only_discrete_variables_says_why_it_has_none(continuous, tmp_path):
    with px.Model() as model:
        px.Normal("y", px.Bernoulli("z", px.Beta("p", 2, 2) if continuous else 0.5), 1, observed=0.3)
    with pytest.raises(px.SamplingError, match="drawn after sampling"):
        checkpointed(model, tmp_path, var_names=["z"])
