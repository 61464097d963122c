import numpy as np
import pytest

import pyxmc as px


@pytest.mark.parametrize(("steps", "least_lines"), [(100, 1_000), (1_800, 40_000)])
def test_an_unrolled_python_loop_keeps_its_value_and_gradient(steps, least_lines):
    y = np.random.default_rng(0).normal(size=steps)
    with px.Model() as model:
        weight, level, levels = px.Uniform("weight", 0, 1), 0.0, []
        for value in y:
            level = weight * level + (1 - weight) * value
            levels.append(level)
        px.Normal("y", px.math.stack(levels)[:-1], 1, observed=y[1:])
    native, reference = px.compile(model, "native"), px.compile(model, "numpy")
    assert native.source().count("\n") > least_lines
    np.testing.assert_allclose(
        np.hstack(native.logp_and_grad([0.3])), np.hstack(reference.logp_and_grad([0.3])), 1e-11
    )
