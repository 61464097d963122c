"""Each chain has its own random numbers, whichever core or backend runs it."""

import numpy as np
import pytest

import pyxmc as px


@pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")
@pytest.mark.parametrize("seed", [0, 1])
def test_chains_from_one_start_differ_and_the_cores_change_nothing(seed, backend):
    with px.Model() as model:
        px.Normal("x")
    options = {"tune": 20, "seed": seed, "init": {"x": 0.5}, "backend": backend, "progress": False}
    one, two = (px.sample(model, 10, cores=cores, **options).posterior["x"].values for cores in (1, 2))
    np.testing.assert_array_equal(one, two)
    assert len(np.unique(one[:, -1])) == len(one)
