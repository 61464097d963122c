"""Ctrl-C, as a real signal."""

import itertools
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import pyxmc as px
from pyxmc.api.runs import driver
from pyxmc.backends import numpy as numpy_backend
from pyxmc.backends.native import chains as native_chains
from tests.api.runs.cases import assert_begins, assert_same_run, sample, schools


@pytest.fixture(autouse=True)
def _pythons_handler_and_short_turns(monkeypatch):
    monkeypatch.setattr(native_chains, "_SECONDS_A_RUN", 0.002)
    monkeypatch.setattr(native_chains, "_SECONDS_A_TURN", 1e-4)
    monkeypatch.setattr(numpy_backend, "_SECONDS_A_RUN", 0.002)
    monkeypatch.setattr("pyxmc.backends.vulkan.pacing._MOST_TICKS", 16)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores it
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


@pytest.fixture
def press(monkeypatch):
    """Arrange for Ctrl-C, once, when the chains have made so many draws of a phase."""
    listen = driver.Driver._listen

    def arrange(draws, in_warm_up=False, times=1):
        presses = iter(range(times))

        def listening(self, warming_up, count):
            if warming_up == in_warm_up and count() >= draws:
                for _ in presses:
                    signal.raise_signal(signal.SIGINT)
            listen(self, warming_up, count)

        monkeypatch.setattr(driver.Driver, "_listen", listening)

    return arrange


def interrupted(function, *args, **options):
    with pytest.warns(px.PyxmcWarning, match="Sampling was interrupted"):
        return function(*args, **options)


def test_it_returns_the_draws_so_far_with_a_warning(press, backend):
    options = {"tune": 20, "chains": 2, "max_treedepth": 3, "thin": 2, "backend": backend}
    press(20)
    fit = interrupted(sample, draws=10**6, **options)
    count = fit.posterior.sizes["draw"]
    assert fit.attrs["interrupted"] == 1
    assert 0 < count < 10**5
    assert_begins(fit, sample(draws=2 * count, **options))


@pytest.mark.parametrize(("chains", "cores"), [(4, 2), (100, 1), (100, 2)])
def test_no_native_chain_is_left_without_draws(press, chains, cores):
    press(2000)
    fit = interrupted(
        sample, draws=10**4, tune=30, chains=chains, cores=cores, max_treedepth=1, var_names=["mu"]
    )
    assert fit.posterior.sizes["draw"] > 100


def test_it_cannot_fail_a_python_call_and_pass_for_a_divergence():
    calls = itertools.count()

    def square(x):
        if next(calls) == 1500:
            signal.raise_signal(signal.SIGINT)
        return x**2

    call = px.custom_call(square, (), jvp=lambda x, dx: (call(*x), 2 * x[0] * dx[0]))
    with px.Model() as model:
        px.Potential("well", -0.5 * call(px.Flat("x")))
    fit = interrupted(sample, model, 10**6, tune=30, cores=1)
    assert fit.posterior.equals(sample(model, fit.posterior.sizes["draw"], tune=30).posterior)


def test_in_warm_up_it_is_raised_and_the_checkpoint_goes_on(press, tmp_path):
    press(30, in_warm_up=True)
    with pytest.raises(KeyboardInterrupt, match=r"No draws.*checkpoint"):
        sample(checkpoint=tmp_path / "run")
    assert_same_run(sample(checkpoint=tmp_path / "run"), sample())


def test_in_sampling_it_saves_the_checkpoint(press, tmp_path):
    press(100)
    fit = interrupted(sample, draws=2000, checkpoint=tmp_path / "run")
    assert 0 < px.load(tmp_path / "run").posterior.sizes["draw"] <= fit.posterior.sizes["draw"]
    assert_same_run(sample(draws=2000, checkpoint=tmp_path / "run"), sample(draws=2000))


def test_a_second_one_is_not_held_back(press):
    press(5, times=2)
    with pytest.raises(KeyboardInterrupt):
        sample(draws=10**5)


def test_a_handler_that_raises_nothing_lets_the_run_go_on(press):
    heard = []
    signal.signal(signal.SIGINT, lambda *_: heard.append(1))
    press(5)
    fit = sample()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    assert heard
    assert_same_run(fit, sample())


def test_it_ends_a_stream_with_the_draws_so_far(press):
    press(250)
    fits = interrupted(list, px.stream(schools(), 10**5, every=100, seed=1))
    assert [fit.attrs.get("interrupted") for fit in fits] == [None, None, 1]


def test_it_returns_the_draws_that_an_executor_has_sent(press):
    press(5)
    with ThreadPoolExecutor(2) as pool:
        fit = interrupted(sample, draws=10**5, executor=pool)
    assert_begins(fit, sample(draws=fit.posterior.sizes["draw"]))


def test_it_stops_sample_many_and_keeps_its_fits(press):
    @px.model
    def arming():
        press(100)
        px.Normal("x", 0, 1)

    whole, part, missed = interrupted(
        px.sample_many, [schools(), arming(), schools()], 20_000, tune=30, seed=1
    )
    assert 0 < part.posterior.sizes["draw"] < whole.posterior.sizes["draw"] == 20_000
    assert isinstance(missed, px.SamplingError)
