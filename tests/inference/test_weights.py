"""Pareto smoothing against ArviZ's, and resampling."""

import numpy as np
import pytest

from pyxmc.inference.weights import pareto_smoothed, resample


@pytest.mark.parametrize("k", [0.1, 0.5, 0.9])
def test_pareto_smoothing_agrees_with_arviz(k):
    from arviz_stats.base import array_stats

    log_weights = k * np.random.default_rng(1).exponential(size=10_000)
    weights, found = pareto_smoothed(log_weights)
    expected, expected_k = array_stats.psislw(-log_weights)  # it takes a log likelihood
    assert found == pytest.approx(float(expected_k), abs=1e-8)
    assert found == pytest.approx(k, abs=4 * (1 + k) / np.sqrt(300))
    np.testing.assert_allclose(weights, np.exp(expected), rtol=1e-8)


def test_equal_weights_have_no_tail_and_one_dominant_weight_has_the_worst():
    assert pareto_smoothed(1e-12 * np.random.default_rng(1).normal(size=1000))[1] == 0
    assert pareto_smoothed(np.r_[0.0, np.full(999, -np.inf)])[1] == np.inf
    assert pareto_smoothed(1e4 * np.random.default_rng(1).normal(size=1000))[1] == np.inf


def test_resampling_keeps_each_index_within_one_of_its_expected_count():
    rng = np.random.default_rng(1)
    weights = np.r_[0, rng.dirichlet(np.ones(50)), 0]
    counts = np.bincount(resample(weights, 1000, rng), minlength=52)
    assert (abs(counts - 1000 * weights) < 1).all()
