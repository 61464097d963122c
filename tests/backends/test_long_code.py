import numpy as np
import pytest

import pyxmc as px

pytestmark = pytest.mark.filterwarnings("ignore:The graph has")


def assert_native_agrees_with_numpy(model):
    native, reference = px.compile(model, "native", False), px.compile(model, "numpy", False)
    x = np.linspace(0.3, 0.5, native.dim)
    np.testing.assert_allclose(
        np.hstack(native.logp_and_grad(x)), np.hstack(reference.logp_and_grad(x)), 1e-10
    )
    return [function.count("\n") for function in native.source().split("\ndefine ")]


@pytest.mark.parametrize("rows", [0, 9000], ids=["alone", "beside a long loop"])
def test_an_unrolled_python_loop_is_cut_into_short_functions_and_keeps_its_gradient(rows):
    y = np.random.default_rng(0).normal(size=200)
    with px.Model() as model:
        weight, level, levels = px.Uniform("weight", 0, 1), 0.0, []
        for value in y:
            level = np.where(level > value, weight, weight / 2) * level + (1 - weight) * value
            levels.append(level)
        px.Normal("y", px.math.stack(levels)[:-1], 1, observed=y[1:])
        if rows:
            px.StudentT("z", 3, level, 1, observed=np.resize(y, rows))
    lengths = assert_native_agrees_with_numpy(model)
    assert sum(lengths) > 5_000 and max(lengths) < 2_500


def test_arrays_and_the_loops_of_special_functions_pass_between_those_functions():
    with px.Model() as model:
        state = rate = px.HalfNormal("rate", shape=9)
        for _ in range(20):
            scale = px.math.gammainc(2.0, state.sum())
            state = px.scan(lambda c, x, scale=scale: (c / 2 + x, c * scale), 1.0, state / 3)[1] + rate
        px.Normal("y", state, 1, observed=np.ones(9))
    assert len(assert_native_agrees_with_numpy(model)) > 5
