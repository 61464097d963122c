import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyxmc as px
from pyxmc import graph
from pyxmc.math import Tensor
from tests.derivative_checks import check_derivatives

m = px.math


def test_gradients_that_other_packages_got_wrong(backend):
    y = np.array([0.0, 2.0])

    def gradients(alpha, theta, s, v):
        return (
            px.grad(lambda a: m.where(y > 0, (a - 1) * m.log(y) - y - m.gammaln(a), 0).sum())(alpha),
            px.grad(lambda theta, s: (theta * y[0]) ** s, (0, 1))(theta, s),
            px.grad(lambda v: v[[0, 0, 2]].sum())(v),
            px.grad(m.max)(v[:2]),
        )

    untaken, power, repeated, tied = px.jit(gradients, backend)(2.0, 1.0, 0.5, np.ones(3))
    assert_allclose(untaken, 0.2703628454614782, rtol=1e-11)
    assert power == (0, 0)
    assert_array_equal(repeated, [2, 0, 1])
    assert_array_equal(tied, [0.5, 0.5])


def test_an_untaken_branch_leaks_no_nan(backend):
    branches = [
        np.sqrt,
        lambda x: 1 / (x - x),
        lambda x: np.log(x) @ np.log(x),
        lambda x: np.sqrt(x).max(),
        lambda x: np.sqrt(x).prod() * x,
        lambda x: np.sqrt(x).cumprod(),
        lambda x: m.solve(m.diag(x), x),
        lambda x: m.logsumexp(np.log(x)),
    ]

    def gradients(x):
        return [px.grad(lambda x, f=f: m.where(x > 0, f(x), x).sum())(x) for f in branches]

    assert_array_equal(px.jit(gradients, backend)(np.array([-1.0, -2.0])), np.ones((len(branches), 2)))


def test_a_constant_exponent_emits_no_logarithm():
    x = graph.placeholder()
    slope = px.grad(lambda x: x**2.5)(Tensor(x)).node
    assert graph.ops.log not in {node.op for node in graph.topological_order([slope])}


def test_stop_gradient_stops_every_order():
    assert px.grad(lambda x: x * m.stop_gradient(x))(3.0) == 3
    assert px.grad(px.grad(lambda x: x * m.stop_gradient(x)))(3.0) == 0


@pytest.mark.parametrize(
    "function",
    [
        lambda x: m.logdet(x @ x.T + np.eye(3)),
        lambda x: m.solve(x @ x.T + np.eye(3), x[0]).sum(),
        lambda x: (np.sin(x)[[0, 0], ::-2].cumsum(1) ** 2).max(),
        lambda x: (np.arctan2(x[0], x[1]) * np.hypot(x[1], x[2]) / x[0] * abs(x[1]) ** x[2]).sum(),
    ],
)
def test_second_derivatives_match_finite_differences(function):
    check_derivatives(px.grad(function), np.random.default_rng(0).normal(size=(3, 3)), tolerance=1e-6)


def test_second_derivatives_are_right_where_the_first_vanish():
    factor = np.array([[2.0, 0.0], [1.0, 3.0]])
    check_derivatives(px.grad(lambda x: (m.solve_triangular(factor, x, lower=True) ** 2).sum()), np.zeros(2))
    check_derivatives(px.grad(lambda x: (np.sin(x) ** 2).sum() + (x @ factor @ x)), np.zeros(2))


def test_a_while_loop_has_forward_derivatives_only():
    def halved(x):
        return Tensor(graph.while_loop(lambda c: c[0] > 1, lambda c: [c[0] / 2], [x.node])[0])

    assert px.jvp(halved, [12.0], [1.0]) == (0.75, 1 / 16)
    with pytest.raises(px.ModelError, match="while"):
        px.grad(halved)(12.0)
