"""HMC against closed forms, and against itself on every backend."""

import arviz as az
import numpy as np
import pytest

import pyxmc as px
from pyxmc.inference import hmc
from tests.api.runs.cases import sample
from tests.inference.test_bias import TARGETS, z_scores

pytestmark = pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")


def model_of(name):
    with px.Model() as model:
        TARGETS[name][0]()
    return model


@pytest.mark.parametrize(
    ("name", "n_steps"), [("normal", 1), ("correlated", 3), ("student", 8), ("gamma", 4)]
)
def test_means_and_covariances_are_within_monte_carlo_error(name, n_steps):
    _, mean, covariance = TARGETS[name]
    fit = sample(model_of(name), 100_000, sampler="hmc", n_steps=n_steps, backend="native")
    x, stats = fit.posterior["x"].values, fit.sample_stats
    assert np.abs(z_scores(x, mean)).max() < 4.5
    assert np.abs(z_scores((x - mean)[..., None] * (x - mean)[..., None, :], covariance)).max() < 4.5
    assert (stats["n_steps"].values[~stats["diverging"].values] == n_steps).all()
    moved = (x[:, 1:] != x[:, :-1]).any(axis=-1)
    assert moved.mean() == pytest.approx(float(stats["acceptance_rate"].mean()), abs=0.005)
    assert moved.mean() > 0.75


def test_no_number_of_steps_resonates_with_a_round_posterior():
    with px.Model() as model:
        px.Normal("x", 0, 1, shape=30)
    for n_steps in range(
        3, 14
    ):  # with a step of about 0.6, the path goes from a quarter to more than one period
        x = sample(model, 500, sampler="hmc", n_steps=n_steps, backend="native").posterior["x"].values[..., 0]
        assert min(az.ess(x), az.ess(x**2, method="mean")) > x.size / 8


def test_a_path_into_a_wall_is_a_divergence_and_is_rejected():
    with px.Model() as model:
        x = px.Normal("x", 0, 1, initval=1.0)
        px.Potential("wall", px.math.where(x > 0, 0.0, np.nan))
    fit = sample(model, 20_000, sampler="hmc", n_steps=2, target_accept=0.6, backend="native")
    x, diverging = fit.posterior["x"].values, fit.sample_stats["diverging"].values
    assert diverging.any()
    assert (x[:, 1:] == x[:, :-1])[diverging[:, 1:]].all()
    assert abs(z_scores(x, np.sqrt(2 / np.pi))) < 4.5


@pytest.mark.parametrize(
    "where",
    [
        {"backend": "native"},
        *(
            pytest.param({"backend": "vulkan", "layout": layout}, marks=pytest.mark.vulkan)
            for layout in ("thread", "workgroup", "staged")
        ),
    ],
)
def test_every_backend_and_layout_takes_the_paths_of_numpy(where):
    options = {"draws": 30, "tune": 0, "chains": 2, "sampler": "hmc", "n_steps": 7}
    expected, fit = (sample(model_of("gamma"), **options, **place) for place in ({"backend": "numpy"}, where))
    np.testing.assert_allclose(fit.posterior["x"], expected.posterior["x"], 1e-7)
    for name, values in expected.sample_stats.data_vars.items():
        np.testing.assert_allclose(fit.sample_stats[name], values, atol=1e-7, err_msg=name)
    steps = fit.sample_stats["step_size"]
    assert 2 < steps.max() / steps.min() < (1 + hmc.STEP_JITTER) / (1 - hmc.STEP_JITTER)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampler": "hmc"}, "needs n_steps"),
        ({"sampler": "hmc", "n_steps": 0}, "n_steps .* 0"),
        ({"n_steps": 5}, "'hmc'"),
    ],
)
def test_n_steps_goes_with_hmc_alone(options, message):
    with pytest.raises(px.SamplingError, match=message):
        sample(**options)
