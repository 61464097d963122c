"""Whole fits in the staged layout, and the choice of it."""

import gc
import warnings
from dataclasses import replace

import numpy as np
import pytest

import pyxmc as px
from pyxmc.backends.vulkan.layouts import choose_layout
from pyxmc.backends.vulkan.runtime import Recording
from pyxmc.backends.vulkan.tuning import Tuning
from tests.backends import models
from tests.backends.vulkan.devices import assert_chains_agree_with_numpy, backend, density_of, start
from tests.inference.cases import CASES

pytestmark = [pytest.mark.vulkan, pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")]


def fit(draws, **tuning):
    model, on = models.regression(*models.regression_data()), backend(least_wide_work=0, threads=32, **tuning)
    return px.sample(model, draws, seed=1, backend=on, layout="staged", rewrites=False, progress=False)


def test_a_fit_finds_the_posterior_and_records_its_layout():
    found = fit(300)
    mean, covariance = models.regression_posterior(*models.regression_data())
    white = (found.posterior["beta"].values.reshape(-1, 2) - mean) @ np.linalg.inv(
        np.linalg.cholesky(covariance)
    ).T
    assert found.attrs["layout"] == "staged"
    # Four standard errors, if only a third of the 1,200 draws are effective.
    np.testing.assert_allclose(white.mean(axis=0), 0, atol=4 / np.sqrt(400))
    np.testing.assert_allclose(white.var(axis=0), 1, atol=4 * np.sqrt(2 / 400))


def test_a_seed_repeats_bit_for_bit_wherever_submissions_end(monkeypatch):
    run, submissions = Recording.run, []
    monkeypatch.setattr(Recording, "run", lambda recording: submissions.append(run(recording)))
    case = CASES["deepest"][0]
    long = case.run(backend(least_wide_work=0), 3, "staged")
    few = len(submissions)
    short = case.run(backend(least_wide_work=0, most_ticks=1), 3, "staged")
    np.testing.assert_array_equal(long[0], short[0])
    np.testing.assert_array_equal(long[1]["energy"], short[1]["energy"])
    assert len(submissions) - few == 1 + 3 * 127
    assert few < 100


def test_the_choice_of_a_metric_learns_how_cheap_the_gradient_is(monkeypatch):
    costs = []

    def chooser(kind, operations):
        costs.append(operations)
        raise InterruptedError

    monkeypatch.setattr("pyxmc.inference.sampling.Chooser", chooser)
    for model in (models.logistic(*models.logistic_data(20_000)), models.volatility(models.series(1000))):
        for name, layout in (("numpy", None), ("vulkan", "staged")):
            with pytest.raises(InterruptedError):
                px.sample(model, backend=name, layout=layout, progress=False)
    assert costs[1] < costs[0] / 100
    assert costs[3] > costs[2] / 2  # a scan gains nothing


@pytest.mark.parametrize("layout", ["thread", "workgroup", "staged"])
def test_fits_leave_no_memory_or_objects_on_the_device(layout):
    on = backend(least_wide_work=0)

    def held_after(fits):
        for _ in range(fits):
            CASES["round"][0].run(on, 1, layout)
        gc.collect()
        return on.device.allocated_bytes, len(on.device.connection._resources)

    assert held_after(1) == held_after(5)


@pytest.mark.parametrize(
    ("model", "chains", "expected"),
    [
        (lambda: models.logistic(*models.logistic_data(3000)), 4, "workgroup"),
        (lambda: models.logistic(*models.logistic_data(3000)), 1024, "workgroup"),
        (lambda: models.logistic(*models.logistic_data(30_000, 32)), 4, "staged"),
        (lambda: models.logistic(*models.logistic_data(30_000, 32)), 4096, "staged"),
        (lambda: models.logistic(*models.logistic_data(20, 2)), 4096, "workgroup"),
        (lambda: models.logistic(*models.logistic_data(20, 2)), 65_536, "thread"),
        (lambda: models.volatility(models.series(300)), 4096, "thread"),
        (lambda: models.volatility(models.series(5000)), 4, "workgroup"),
    ],
)
def test_a_gpu_gets_stages_for_big_parallel_work_and_a_software_device_never(model, chains, expected):
    function, info = density_of(model()), backend().info
    assert choose_layout(replace(info, software=False), function, chains, None, Tuning()) == expected
    assert choose_layout(replace(info, software=True), function, chains, None, Tuning()) != "staged"


def test_a_long_graph_runs_in_small_stages_with_no_warning():
    with px.Model() as model:
        weight, level = px.Beta("weight", 2, 2), 0.0
        for value in models.series(150):
            level = level + weight * (value - level)
        px.Normal("y", level, 1, observed=0.3)
    with (
        warnings.catch_warnings(action="error"),
        start(model, backend(most_fused_nodes=500), 2, None) as chains,
    ):
        assert chains.layout == "staged" and chains.source().count("// Stage") > 2
        assert_chains_agree_with_numpy(model, chains, 2)
