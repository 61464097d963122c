"""`px.sample` with many chains: shared starts, streaming, and the bound on memory."""

import tracemalloc
import warnings

import numpy as np
import pytest

import pyxmc as px
from pyxmc.api.runs.superchains import grouped
from pyxmc.backends.host_state import HostState
from pyxmc.backends.native.backend import NativeBackend
from pyxmc.backends.vulkan.state import DeviceState
from pyxmc.inference import collecting, memory, sampling
from tests.manual import DOCS, run_page

pytestmark = pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning", "ignore:'y' is missing")


@px.model
def groups(y):
    mu, tau = px.Normal("mu", 0, 5), px.LogNormal("tau", 0, 0.3)
    theta = px.Normal("theta", mu, tau, shape=3)
    px.Deterministic("odds", px.math.exp(theta[:, None] - theta))
    px.Normal("y", theta[[0, 1, 2, 2]], 2, observed=y)


MODEL = groups(np.array([1.0, -2.0, 0.5, np.nan]))


def sample(model=MODEL, draws=60, **options):
    return px.sample(
        model, draws, **{"chains": 130, "seed": 1, "backend": "native", "progress": False, **options}
    )


def assert_same_draws(fit, other):
    for group in ("posterior", "sample_stats"):
        assert fit[group].to_dataset().equals(other[group].to_dataset())


@pytest.fixture(scope="module")
def fit():
    return sample(cores=1)


@pytest.mark.filterwarnings("error::pyxmc.PyxmcWarning")
def test_the_manuals_example_converges():
    fit = run_page(DOCS / "many-chains.md")["fit"]
    assert fit.attrs["superchains"] == 32 and px.nested_rhat(fit)["rate"] < 1.01
    assert abs(float(fit.posterior["rate"].mean()) - 3.5) < 0.06  # 5 standard errors at an ESS of 6,000


def test_healthy_short_chains_are_grouped_and_give_no_warning():
    with px.Model() as model:
        px.Normal("x", 1, 2, shape=3)
    with warnings.catch_warnings(action="error"):
        fit = sample(model, 5, chains=256)
    assert fit.attrs["superchains"] == 16
    assert abs(float(fit.posterior["x"].std()) - 2) < 0.15  # 5 standard errors at half the draws' worth


def test_a_superchain_shares_its_start():
    with px.Model() as model:
        px.Normal("x", 0, 1e-9)  # no step is accepted without warm-up
    x = sample(model, 1, tune=0, max_treedepth=1).posterior["x"].values[:, 0]
    np.testing.assert_array_equal(np.cumsum(np.diff(x) != 0), (np.arange(130) * 16 // 130)[1:])


def test_chains_are_grouped_only_if_they_are_many_and_were_not_given_different_starts():
    zeros, ones = np.zeros((4096, 2)), np.ones((4096, 2))
    assert grouped(zeros, ones).superchains == 64 and grouped(zeros[:127], ones[:127]).superchains == 127
    assert grouped(np.arange(4096)[:, None] // 64 + zeros, zeros).superchains == 64
    assert grouped(np.arange(4096)[:, None] + zeros, zeros).superchains == 4096


def test_chains_that_all_start_at_one_far_point_are_not_passed_for_agreeing():
    with px.Model() as model:
        px.Normal("x", 0, 1)
    with pytest.warns(px.ConvergenceWarning, match="R-hat is above 1.01 for x.*leave out init"):
        fit = sample(model, 4, tune=0, sampler="hmc", n_steps=2, init={"x": 30.0})
    assert fit.posterior["x"].min() > 20


def test_two_modes_are_reported():
    with px.Model() as model:
        x = px.Normal("x", 0, 3)
        px.Normal("y", x**2, 0.05, observed=1.0)
    with pytest.warns(px.ConvergenceWarning, match="Nested R-hat is too high for x"):
        fit = sample(model, 10)
    assert px.nested_rhat(fit)["x"] > 1.2


def test_too_short_a_warm_up_is_reported():
    with px.Model() as model:
        px.Normal("x", 0, 1, shape=2)
    with pytest.warns(px.ConvergenceWarning, match="Nested R-hat is too high"):
        sample(model, 2, tune=0, max_treedepth=1)


@pytest.mark.parametrize("cores", [1, 3])
@pytest.mark.parametrize("copies", [False, True])
def test_draws_do_not_depend_on_tiles_threads_or_overlap(fit, monkeypatch, cores, copies):
    monkeypatch.setattr(collecting, "_TILE_BYTES", 100_000)
    monkeypatch.setattr(sampling, "_TRACE_ELEMENTS", 130 * 14 * 13)
    if copies:  # as a device gives them
        view = HostState.trace
        monkeypatch.setattr(
            HostState, "trace", lambda *args: view(*args).swapaxes(0, 1).copy().swapaxes(0, 1)
        )
    assert_same_draws(sample(cores=cores), fit)
    theta = fit.posterior["theta"].values
    np.testing.assert_allclose(fit.posterior["odds"], np.exp(theta[..., None] - theta[..., None, :]))


@pytest.mark.vulkan
def test_streaming_off_a_device_changes_no_draw():
    with px.Model() as model:
        px.Exponential("x", 1, shape=2)
    whole = sample(model, backend="vulkan", tune=30, max_treedepth=4)
    assert_same_draws(sample(model, backend="vulkan", tune=30, max_treedepth=4, max_memory="1.3MB"), whole)


def test_an_error_on_a_storing_thread_reaches_the_caller(monkeypatch):
    def fail(*_):
        raise FloatingPointError("planted")

    monkeypatch.setattr(collecting, "_TILE_BYTES", 100_000)
    monkeypatch.setattr("pyxmc.inference.adaptation.recentring.Recentring.restore", fail)
    with pytest.raises(FloatingPointError, match="planted"):
        sample(cores=2)


def test_max_memory_bounds_the_peak_and_changes_no_draw():
    def peak(**options):
        tracemalloc.start()
        try:
            return sample(draws=1000, cores=2, var_names="mu", **options), tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    (free, unbounded), (bounded, most) = peak(), peak(max_memory="14MB")
    assert_same_draws(bounded, free)
    assert most < 14e6 < unbounded / 2


def test_a_result_that_would_not_fit_is_refused_before_sampling(monkeypatch):
    monkeypatch.setattr(NativeBackend, "start", None)
    with pytest.raises(
        px.SamplingError, match=r"take 8\.58 MB.*max_memory is 5\.00 MB.*var_names.*thin.*draws"
    ):
        sample(draws=1000, var_names="mu", max_memory=5e6)
    monkeypatch.setattr(memory, "machine_bytes", lambda: 2**30)
    with pytest.raises(px.SamplingError, match=r"this machine has 1\.07 GB"):
        sample(draws=10**6, max_memory="1TB")


def test_this_machine_has_memory_but_not_for_everything():
    with pytest.raises(px.SamplingError, match="this machine has"):
        sample(draws=2**30, chains=4096)


@pytest.mark.parametrize(
    ("given", "count"),
    [("2GB", 2 * 10**9), ("1.5 gb", 15 * 10**8), ("512MiB", 2**29), ("100", 100), (2e9, 2 * 10**9)],
)
def test_sizes_are_read(given, count):
    assert memory.parse_bytes(given) == count


@pytest.mark.parametrize("given", ["lots", "2 GBs", "", 0, -1, True, np.nan, np.inf, [1]])
def test_other_sizes_are_refused(given):
    with pytest.raises(px.SamplingError, match="max_memory must be"):
        sample(max_memory=given)


def test_many_draws_of_a_small_model_are_constrained_as_single_ones_are():
    with px.Model() as model:
        shares = px.Dirichlet("shares", np.ones(3))
        px.Deterministic("running", px.math.cumsum(shares))
    posterior = sample(model).posterior
    np.testing.assert_allclose(posterior["running"], posterior["shares"].values.cumsum(axis=2), rtol=1e-14)
    np.testing.assert_allclose(posterior["running"][..., -1], 1, rtol=1e-14)


@pytest.mark.vulkan
def test_a_device_pools_the_variances_of_many_chains_itself(monkeypatch):
    with px.Model() as model:
        px.Exponential("x", 1, shape=2)
    average, errors = DeviceState.average, []

    def checked(self, field, weights):
        found = average(self, field, weights)
        errors.append(found / (weights @ self.read(field)) - 1)
        return found

    monkeypatch.setattr(DeviceState, "average", checked)
    sample(model, 4, backend="vulkan", tune=30, max_treedepth=4)
    assert errors and np.abs(errors).max() < 1e-13
