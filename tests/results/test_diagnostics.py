import tracemalloc

import arviz as az
import numpy as np
import pytest
from scipy import signal, special, stats

from pyxmc.results import bulk_ess, diagnostics, rhat, rhat_and_ess
from pyxmc.results.ranks import normal_quantile
from pyxmc.results.screen import doubtful


def autoregressive(rng, correlation, shape):
    return signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], rng.normal(size=shape))


def assorted(chains, draws):
    rng = np.random.default_rng(1)
    shape, chain = (chains, draws), np.arange(chains)[:, None]
    scalars = [autoregressive(rng, correlation, shape) for correlation in (-0.9, -0.3, 0, 0.5, 0.9, 0.995)]
    scalars += [
        rng.standard_cauchy(shape) + chain % 2,
        rng.normal(size=shape) * (1 + chain % 3),
        rng.poisson(2, shape),
        np.where(chain == 1, 0.3, rng.normal(size=shape)),
        rng.normal(size=shape) + np.linspace(0, 1, draws),
        1e300 * rng.normal(size=shape),
        np.where(rng.random(shape) < 0.1, -np.inf, rng.normal(size=shape)),
    ]
    return np.stack(scalars, axis=-1)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("shape", [(4, 1000), (3, 101), (2, 36), (4, 13), (5, 4), (4, 7), (300, 20)])
def test_figures_equal_arvizs(shape):
    draws = assorted(*shape)
    scalars = np.moveaxis(draws, -1, 0)
    np.testing.assert_allclose(rhat(draws), [az.rhat(scalar) for scalar in scalars], rtol=1e-10)
    np.testing.assert_allclose(bulk_ess(draws), [az.ess(scalar) for scalar in scalars], rtol=1e-9)


def test_normal_quantiles_equal_scipys():
    p = np.concatenate([np.logspace(-11, -1, 50), np.linspace(0.01, 0.99, 200), 1 - np.logspace(-11, -1, 50)])
    np.testing.assert_allclose(normal_quantile(p), special.ndtri(p), rtol=1e-14)


def test_one_chain_is_judged_by_its_halves():
    steady = np.random.default_rng(1).normal(size=(1, 1000))
    for chain in (steady, steady + np.linspace(0, 2, 1000)):
        ranks = stats.rankdata([chain[0], np.abs(chain[0] - np.median(chain))], axis=1)
        scores = special.ndtri((ranks - 3 / 8) / 1000.25).reshape(2, 2, 500)
        assert rhat(chain) == pytest.approx(max(az.rhat(halves, method="identity") for halves in scores))
    assert bulk_ess(steady) == pytest.approx(az.ess(steady))


@pytest.mark.filterwarnings("error")
def test_degenerate_scalars_do_not_disturb_their_neighbours():
    draws = np.random.default_rng(1).normal(size=(4, 100, 4))
    draws[..., 0], draws[2, 50, 1], draws[..., 2] = 3.0, np.nan, np.arange(4)[:, None]
    rhats, sizes = rhat_and_ess(draws)
    assert np.isnan(rhats[:2]).all() and sizes[0] == 400 and np.isnan(sizes[1])
    assert rhats[2] > 100 and sizes[2] < 10
    np.testing.assert_allclose((rhats[3], sizes[3]), rhat_and_ess(draws[..., 3]))
    assert np.isnan(rhat_and_ess(draws[:, :3])).all()


def test_blocks_and_strides_do_not_change_the_figures(monkeypatch):
    draws = np.random.default_rng(1).normal(size=(2, 50, 3, 5)).swapaxes(2, 3)
    whole = rhat_and_ess(draws.copy())
    monkeypatch.setattr(diagnostics, "BLOCK_SIZE", 400)
    np.testing.assert_allclose(rhat_and_ess(draws), whole, rtol=1e-12)


def test_memory_does_not_grow_with_the_number_of_scalars(monkeypatch):
    monkeypatch.setattr(diagnostics, "BLOCK_SIZE", 2**13)
    draws = np.random.default_rng(1).normal(size=(2, 100, 100, 50)).swapaxes(2, 3)
    tracemalloc.start()
    rhat_and_ess(draws)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < draws.nbytes / 4


SHAPES = {
    "normal": lambda x: x,
    "far from zero": lambda x: 1e9 + 1e-3 * x,
    "tiny": lambda x: 1e-60 * x,
    "huge": lambda x: 1e60 * x,
    "with squares beyond f32": lambda x: 1e25 * (9 + x),
    "skewed": np.exp,
    "many orders of magnitude": lambda x: np.exp(8 * x),
    "heavy tails": lambda x: np.sinh(3 * x),
    "two narrow modes": lambda x: 1e4 * np.sign(x) + x,
    "discrete": np.round,
    "finely discrete": lambda x: np.round(50 * x),
    "rare event": lambda x: (x > 2.3) * 1.0,
    "infinite": lambda x: np.where(x > 2.8, np.inf, x),
}


def assert_no_failure_passes(block):
    """Of scalars that lie on both sides of the limits."""
    halves = diagnostics.split_chains(block)
    rhats, sizes = diagnostics.exact_figures(halves)
    failing = (rhats > 1.01) | (sizes < 400)
    assert failing.any() and not failing.all()
    assert doubtful(halves, 1.01, 400)[failing].all()


@pytest.mark.parametrize(("chains", "draws"), [(4, 1000), (64, 200)])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_screen_lets_no_borderline_failure_through(shape, chains, draws):
    rng = np.random.default_rng(1)
    odd, severity = np.arange(chains)[:, None] % 2, np.linspace(0, 1, 10)[:, None, None]
    noise = rng.normal(size=(3, 10, chains, draws))
    slow = [autoregressive(rng, correlation, (chains, draws)) for correlation in np.linspace(0.5, 0.95, 10)]
    stuck = noise[2].copy()
    for row, length in enumerate(np.linspace(0, draws, 10, dtype=int)):
        stuck[row, : chains // 4, :length] = 0.3
    block = np.concatenate([noise[0] + 0.6 * severity * odd, noise[1] * (1 + severity * odd), slow, stuck])
    assert_no_failure_passes(SHAPES[shape](block))


def test_the_screen_sees_a_faint_slow_drift_under_quick_noise():
    rng, shape = np.random.default_rng(1), (600, 4, 1000)
    halves = diagnostics.split_chains(
        autoregressive(rng, -0.6, shape) + 0.4 * autoregressive(rng, 0.98, shape)
    )
    rhats, sizes = diagnostics.exact_figures(halves)
    assert ((rhats < 1.006) & (sizes < 400)).any()
    assert doubtful(halves, 1.01, 400)[sizes < 400].all()


def test_the_screen_sees_a_chain_that_is_stuck_at_the_median():
    block = np.random.default_rng(1).normal(size=(1000, 4, 400))
    block[:, 0, :40] = np.median(block, axis=(1, 2))[:, None]
    assert_no_failure_passes(block)


@pytest.mark.parametrize("shape", [lambda x: x, lambda x: -np.exp(0.3 * x)], ids=["normal", "skewed"])
def test_the_screen_sees_a_chain_that_is_crowded_at_the_median_and_wide_elsewhere(shape):
    rng = np.random.default_rng(1)
    block = rng.normal(size=(400, 4, 400))
    crowded = rng.random((400, 400)) < rng.uniform(0.1, 0.4, (400, 1))
    block[:, 0] *= np.where(crowded, 0.01, rng.uniform(1, 1.6, (400, 1)))
    assert_no_failure_passes(shape(block))


def test_the_screen_sees_a_discrete_chain_that_is_too_often_at_the_median_and_wide_elsewhere():
    rng = np.random.default_rng(1)
    block = rng.normal(size=(100, 4, 1000))
    block[:, 0] *= np.where(rng.random((100, 1000)) < 0.25, 0, rng.uniform(1.4, 2, (100, 1)))
    assert_no_failure_passes(block.round())


def test_the_screen_sees_a_chain_that_is_caught_in_the_short_tail_of_a_skewed_scalar():
    rng = np.random.default_rng(1)
    block = autoregressive(rng, -0.5, (100, 4, 1000))
    block[:, 0] = np.where(np.arange(1000) < rng.uniform(40, 100, (100, 1)), 3, block[:, 0])
    assert_no_failure_passes(special.expit(block + 1))


@pytest.mark.parametrize("shape", ["normal", "far from zero", "skewed", "heavy tails"])
def test_the_screen_clears_most_healthy_scalars(shape):
    block = SHAPES[shape](autoregressive(np.random.default_rng(1), 0.2, (30, 4, 1000)))
    assert doubtful(diagnostics.split_chains(block), 1.01, 400).mean() < 0.5
