"""A checkpoint as a fit. Its runs are tested with the api."""

import numpy as np
import pytest

import pyxmc as px


@pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")
def test_integers_among_the_data_keep_their_type_and_value(tmp_path):
    constants = {"hashes": np.array([2**63 + 5, 1], np.uint64), "small": np.array([-1], np.int8)}
    with px.Model() as model:
        for name, values in constants.items():
            px.frozen(name, values)
        px.Normal("x", 0, 1)
    px.sample(model, 5, tune=10, chains=1, seed=1, backend="numpy", checkpoint=tmp_path / "run")
    for name, values in constants.items():
        np.testing.assert_array_equal(
            px.load(tmp_path / "run").constant_data[name].values, values, strict=True
        )
