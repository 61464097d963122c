"""Set PYXMC_RANDOM_PROGRAMS to a number of seeds for a longer search."""

import os

import numpy as np
import pytest

import pyxmc as px
from tests.backends.native.random_likelihoods import SPECIAL, Likelihood


@pytest.mark.parametrize("number", range(int(os.environ.get("PYXMC_RANDOM_PROGRAMS", 6))))
def test_machine_code_matches_the_interpreter_at_special_values_and_on_new_data(backend, number):
    seed = 8 * number + backend.processor.width
    generator = np.random.default_rng(seed)
    for data_seed, specials in enumerate([[None, *SPECIAL], [None]]):
        likelihood = Likelihood(seed, data_seed)
        function = px.value_and_grad(likelihood, (0, 1, 2, 3), has_aux=True)
        compiled, interpreted = px.jit(function, backend), px.jit(function, "numpy")
        for special in specials:
            arguments = likelihood.arguments(generator, special)
            (values, slopes), (true_values, true_slopes) = compiled(*arguments), interpreted(*arguments)
            for found, expected in zip([*values, *slopes], [*true_values, *true_slopes], strict=True):
                largest = np.max(np.abs(expected), initial=1, where=np.isfinite(expected))
                np.testing.assert_allclose(found, expected, rtol=0, atol=1e-10 * largest)
