"""The end of warm-up: the step meets its target, and easy posteriors get there soon."""

import numpy as np
import pytest

import posteriordb_runner
import pyxmc as px
from pyxmc.inference.adaptation import settling, warmup

SEEDS = range(8)


@px.model
def correlated(dim=10):
    px.MvNormal("x", np.arange(dim), cov=0.999 + 0.001 * np.eye(dim))


def fits(model, draws=500, **options):
    return [px.sample(model, draws, seed=seed, backend="native", progress=False, **options) for seed in SEEDS]


@pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")
@pytest.mark.parametrize("tune", [None, 300])
@pytest.mark.parametrize("target", [0.6, 0.8, 0.95, 0.999])
def test_the_acceptance_in_sampling_is_the_target(target, tune):
    found = fits(correlated(), target_accept=target, tune=tune)
    losses = np.log([1 - float(fit.sample_stats["acceptance_rate"].mean()) for fit in found])
    # Each fit judges its step on 120 draws or more, whose rejections vary by about 1.3 times their mean.
    assert abs(losses.mean() - np.log(1 - target)) < 4.5 * 1.3 / np.sqrt(120 * len(SEEDS))
    assert all(fit.attrs["tuning_steps"] == tune for fit in found if tune)


@pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")
def test_a_normal_posterior_needs_a_shorter_warm_up_than_a_skewed_one():
    with px.Model() as skewed:
        px.Gamma("x", 0.7, 1, shape=10)
    easy, hard = (
        np.median([fit.attrs["tuning_steps"] for fit in fits(m, 10)]) for m in (correlated(), skewed)
    )
    assert easy < 0.7 * hard


@pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")
def test_a_rising_target_prevents_most_divergences(posteriordb):
    model = posteriordb_runner.build("gp_pois_regr-gp_pois_regr", posteriordb)
    rising, fixed = (
        sum(int(fit.sample_stats["diverging"].sum()) for fit in fits(model, target_accept=target))
        for target in (None, 0.8)
    )
    assert rising < fixed / 2


@pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")
@pytest.mark.parametrize("tune", [None, 1000])
@pytest.mark.parametrize("factor", [1e-8, 1e3])
def test_one_chain_whose_step_is_far_off_is_brought_back(factor, tune, monkeypatch):
    def with_one_astray(runner, options, log_steps, *rest):
        return settling.Settling(runner, options, log_steps + np.log([factor, 1, 1, 1]), *rest)

    monkeypatch.setattr(warmup, "Settling", with_one_astray)
    for fit in fits(correlated(), 10, tune=tune):
        steps = fit.sample_stats["step_size"].values[:, 0]
        assert steps.max() < 4 * steps.min()
