"""Set PYXMC_RANDOM_PROGRAMS to a number of seeds for a longer search."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pyxmc as px
from tests.derivative_checks import central_difference
from tests.graph.random_programs import random_problem

COUNT = int(os.environ.get("PYXMC_RANDOM_PROGRAMS", 0))


def assert_close(actual, expected, tolerance=1e-11):
    assert np.shape(actual) == np.shape(expected)
    assert np.isfinite(expected).all()
    assert_allclose(actual, expected, rtol=0, atol=tolerance * (1 + np.abs(expected).max(initial=0)))


def differentiated(function):
    return px.value_and_grad(function, (0, 1, 2), has_aux=True)


@pytest.mark.parametrize("seed", range(COUNT or 100))
def test_values_match_numpy_and_gradients_match_finite_differences(seed):
    function, arguments = random_problem(seed)
    results, gradients = differentiated(function)(*arguments)
    for actual, expected in zip(results, function(*arguments), strict=True):
        assert_close(actual, expected)
    rng = np.random.default_rng(seed)
    directions = [rng.normal(size=x.shape) for x in arguments]
    slope = central_difference(lambda *args: function(*map(np.asarray, args))[0], arguments, directions)
    assert_close(sum(np.sum(g * d) for g, d in zip(gradients, directions, strict=True)), slope, 1e-6)


@pytest.mark.parametrize("seed", range(COUNT or 30))
def test_a_batch_matches_a_loop(seed):
    function, arguments = random_problem(seed)
    gradient = px.grad(lambda *args: function(*args)[0], (0, 1, 2))
    axes = [0 if k != seed % 4 else None for k in range(3)]
    second = [x if axis is None else np.asarray(0.5 - x) for x, axis in zip(arguments, axes, strict=True)]
    stacked = [
        x if axis is None else np.stack([x, y]) for x, y, axis in zip(arguments, second, axes, strict=True)
    ]
    for actual, *rows in zip(
        px.vmap(gradient, axes)(*stacked), gradient(*arguments), gradient(*second), strict=True
    ):
        assert_close(actual, np.stack(rows))


@pytest.mark.parametrize("seed", range(COUNT or 16))
def test_every_backend_matches_the_interpreter(backend, seed):
    function, arguments = random_problem(seed)
    results, gradients = px.jit(differentiated(function), backend)(*arguments)
    expected_results, expected_gradients = differentiated(function)(*arguments)
    for actual, expected in zip(
        [*results, *gradients], [*expected_results, *expected_gradients], strict=True
    ):
        assert_close(actual, expected)
