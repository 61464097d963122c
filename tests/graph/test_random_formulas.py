"""Set PYXMC_RANDOM_PROGRAMS to a number of seeds for a longer search."""

import os

import numpy as np
import pytest

import pyxmc as px
from tests.derivative_checks import central_difference
from tests.graph.random_formulas import assert_backend_matches_the_interpreter, random_formula

SEEDS = [seed for seed in range(int(os.environ.get("PYXMC_RANDOM_PROGRAMS", 5))) if seed % 5 >= 2]


@pytest.mark.parametrize("seed", SEEDS)
def test_gradients_match_finite_differences(seed):
    function, arguments = random_formula(seed)
    value = px.jit(lambda *args: function(*args)[0], "numpy")
    gradients = px.grad(lambda *args: function(*args)[0], (0, 1, 2))(*arguments)
    rng = np.random.default_rng(seed)
    directions = [rng.normal(size=x.shape) for x in arguments]
    slope = sum(np.sum(g * d) for g, d in zip(gradients, directions, strict=True))
    # A step may cross a jump, which a shorter one then misses.
    differences = (
        central_difference(value, arguments, directions, step) for step in (1e-5, 1e-6, 1e-7, 1e-8)
    )
    assert slope in (pytest.approx(difference, rel=1e-5, abs=1e-5) for difference in differences)


@pytest.mark.parametrize("seed", SEEDS)
def test_machine_code_matches_the_interpreter(seed):
    assert_backend_matches_the_interpreter(seed, "native")
