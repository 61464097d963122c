"""Comparing independent draws with known moments."""

import numpy as np

DRAWS = 40_000


def assert_mean(draws, expected):
    error = draws.std(axis=0) / np.sqrt(len(draws))
    assert (np.abs(draws.mean(axis=0) - expected) <= 5 * error + 1e-12).all()


def assert_moments(draws, mean, cov):
    assert_mean(draws, mean)
    centred = draws - mean
    assert_mean(centred[..., :, None] * centred[..., None, :], cov)
