import numpy as np
import pytest

import pyxmc as px
from pyxmc import graph
from pyxmc.loops.recurrences import slope_and_intercept

STEPS = {
    "smoothing": (lambda x, y, a: a * x + (1 - a) * y, True),
    "an error fed back": (lambda x, y, a: 0.3 - a * (y - x) - x * 0.1, True),
    "a slope that varies": (lambda x, y, a: x * y * a + 1.0, False),
    "a square": (lambda x, y, a: a * 0.1 * x * x + 0.1 * y, False),
    "no memory": (lambda x, y, a: a * y, False),
}


@pytest.mark.parametrize("name", STEPS)
def test_only_a_linear_step_with_one_slope_is_recognised(name):
    step, linear = STEPS[name]
    a, ys = graph.placeholder(), graph.placeholder((40,))
    (last,), _ = graph.scan(lambda x, y: ([step(x[0], y[0], a)], []), [a], [ys], 40)
    assert (slope_and_intercept(last.args[0]) is not None) == linear


@pytest.mark.parametrize("length", [32, 103])
@pytest.mark.parametrize("name", STEPS)
def test_strides_give_the_values_and_slopes_of_single_steps(name, length):
    def loss(a, ys):
        last, path = px.scan(lambda x, y: (STEPS[name][0](x, y, a), x), 0.5, ys)
        return last + px.math.sum(px.math.sin(path))

    ys = np.random.default_rng(0).normal(size=length)
    native, reference = (px.jit(px.value_and_grad(loss, (0, 1)), backend=b) for b in ("native", "numpy"))
    for a in (0.9, -0.7, 0.0, 1e-70):
        (found, slopes), (expected, true_slopes) = native(a, ys), reference(a, ys)
        np.testing.assert_allclose(
            np.hstack([found, *slopes]), np.hstack([expected, *true_slopes]), 1e-11, 1e-13
        )


def test_a_slope_whose_power_overflows_leaves_zero_alone():
    path = px.jit(lambda a, ys: px.scan(lambda x, y: (a * x + y, x), 0.0, ys)[1], backend="native")
    assert not path(1e100, np.zeros(64)).any()
