import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyxmc as px
from tests.derivative_checks import check_derivatives

XS = np.random.default_rng(0).normal(size=(40, 3))


def recurrence(weight, xs, reverse=False):
    def step(carry, x):
        level = np.tanh(weight * carry["level"] + x)
        return {"level": level, "count": carry["count"] + (level[0] > 0)}, (level.sum() * weight, None)

    carry, (ys, _) = px.scan(step, {"level": np.zeros(3), "count": 0}, xs, reverse=reverse)
    return ys + carry["level"].sum() + carry["count"]


def by_hand(weight, xs, reverse=False):
    level, count, ys = np.zeros(3), 0, np.zeros(len(xs))
    for t in range(len(xs))[:: -1 if reverse else 1]:
        level = np.tanh(weight * level + xs[t])
        count, ys[t] = count + (level[0] > 0), level.sum() * weight
    return ys + level.sum() + count


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("length", [0, 1, 40])
def test_matches_a_python_loop(length, reverse):
    assert_allclose(recurrence(0.7, XS[:length], reverse), by_hand(0.7, XS[:length], reverse))
    check_derivatives(lambda *args: recurrence(*args, reverse), 0.7, XS[:length])


def test_compiles_with_its_gradient(backend):
    function = px.value_and_grad(lambda weight: recurrence(weight, XS).sum())
    assert_allclose(px.jit(function, backend)(0.7), function(0.7), rtol=1e-11)


def test_has_second_derivatives_and_batches():
    gradient = px.grad(lambda weight: (recurrence(weight, XS[:6]) ** 2).sum())
    check_derivatives(gradient, 0.7)
    assert_allclose(px.vmap(gradient)(np.array([0.2, 0.7])), [gradient(0.2), gradient(0.7)])


def test_runs_without_xs_without_a_carry_and_over_a_list():
    assert_array_equal(px.scan(lambda c, _: (2 * c, c), 1, length=3)[1], [1, 2, 4])
    assert_array_equal(px.scan(lambda _, x: (None, x[0] * x[1]), None, (XS, XS))[1], XS**2)
    assert px.scan(lambda c, x: (c + x, None), 0, [1, 2, 3]) == (6, None)


@pytest.mark.parametrize(
    ("step", "options", "message"),
    [
        (lambda c, x: c, {"xs": XS}, "pair"),
        (lambda c, x: (c + x, None), {"xs": XS}, r"shapes \(\), not \(3,\)"),
        (lambda c, x: ({"c": c}, None), {"xs": XS}, "structure"),
        (lambda c, x: (c, None), {}, "length="),
        (lambda c, x: (c, None), {"xs": (XS, XS[1:])}, r"\(40, 3\), \(39, 3\)"),
        (lambda c, x: (c, None), {"xs": XS, "length": 2}, "length=2"),
    ],
)
def test_misuse_is_explained(step, options, message):
    with pytest.raises(px.ModelError, match=message):
        px.scan(step, 0.0, **options)
