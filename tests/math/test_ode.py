import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp

import pyxmc as px
from tests.derivative_checks import central_difference

TIMES = np.arange(1.0, 11.0)


def predator_prey(y, t, theta):
    prey, predators = y
    return [(theta[0] - theta[1] * predators) * prey, (theta[3] * prey - theta[2]) * predators]


def absorption(y, t, theta):
    dose = px.math.where(t > 0, np.exp(-theta[0] * t) * 15 * theta[0], 0)
    return [dose - theta[2] / 2 * y[0] / (theta[1] + y[0])]


@pytest.mark.parametrize(
    ("f", "y0", "theta"),
    [(predator_prey, [34.0, 6.0], [0.55, 0.028, 0.8, 0.024]), (absorption, [0.0], [0.75, 2.5, 1.0])],
)
def test_values_and_gradients_match_scipy(backend, f, y0, theta):
    def exact(y0, theta):
        solution = solve_ivp(
            lambda t, y: f(y, t, theta), (0, 10), y0, "DOP853", TIMES, rtol=1e-12, atol=1e-12
        )
        return np.log(solution.y.T)

    def loss(y0, theta):
        logs = np.log(px.odeint(f, y0, TIMES, args=(theta,)))
        return logs.sum(), logs

    arguments = np.array(y0), np.array(theta)
    gradients, logs = px.jit(px.grad(loss, (0, 1), has_aux=True), backend)(*arguments)
    assert_allclose(logs, exact(*arguments), atol=2e-5)
    directions = [np.linspace(1, 2, len(x)) for x in arguments]
    expected = central_difference(exact, arguments, directions).sum()
    assert_allclose(sum(g @ d for g, d in zip(gradients, directions, strict=True)), expected, rtol=2e-5)


@pytest.mark.parametrize("shape", [(), (2,), (9,), (2, 2)])
@pytest.mark.parametrize("argnums", [(0, 1, 2, 3), (1,), (2,), (3,)])
def test_derivatives_in_the_state_a_closure_and_the_times(shape, argnums):
    def solved(y0, rate, ts, t0):
        return px.odeint(lambda y, t: -rate * t * y, y0, ts, t0=t0, rtol=1e-8, atol=1e-8).sum()

    def exact(y0, rate, ts, t0):
        return y0.sum() * np.exp(-rate * (ts**2 - t0**2) / 2).sum()

    arguments = np.full(shape, 2.0), 0.7, np.array([0.5, 1.0, 1.0, 1.5]), 0.5
    for actual, expected in zip(*(px.grad(f, argnums)(*arguments) for f in (solved, exact)), strict=True):
        assert_allclose(actual, expected, rtol=1e-6)


def test_the_gradient_is_accurate_where_the_solution_stands_still():
    slope = px.grad(lambda force: px.odeint(lambda y, t: force * np.cos(9 * t), 0.0, [5.0])[0])(0.0)
    assert_allclose(slope, np.sin(45) / 9, atol=1e-5)


def test_has_second_derivatives_and_batches():
    def decay(rate):
        return px.odeint(lambda y, t: -rate * y, 1.0, [2.0])[0]

    rates = np.array([0.1, 1.0])
    assert_allclose(px.vmap(px.grad(px.grad(decay)))(rates), 4 * np.exp(-2 * rates), rtol=1e-5)
    assert_allclose(px.grad(lambda r: px.vmap(decay)(r).sum())(rates), -2 * np.exp(-2 * rates), rtol=1e-5)


def test_failure_is_nan_when_symbolic(backend):
    solve = px.jit(lambda rate, ts: px.odeint(lambda y, t: rate * y * y, 1.0, ts, max_steps=200), backend)
    assert_allclose(solve(-1.0, np.array([0.0, 2.0])), [1, 1 / 3], rtol=1e-5)
    for rate, ts in [(1.0, [0.5, 2.0]), (np.nan, [0.0, 2.0]), (-1.0, [2.0, 1.0]), (-1.0, [1.0, np.nan])]:
        assert np.isnan(solve(rate, np.array(ts))).all()


def test_times_at_the_start_give_the_initial_state():
    assert_array_equal(px.odeint(lambda y, t: y, [1.0, 2.0], [3.0, 3.0], t0=3.0), [[1, 2], [1, 2]])
    assert px.odeint(lambda y, t: y, [1.0, 2.0], []).shape == (0, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"f": lambda y, t: -1e6 * y, "max_steps": 20}, "max_steps=20"),
        ({"f": lambda y, t: np.sqrt(-y)}, "t = 0, .*NaN"),
        ({"f": lambda y, t: [y, y]}, r"shape \(2,\)"),
        ({"ts": [2.0, 1.0]}, r"ts\[1\] = 1.0 follows 2.0"),
        ({"t0": 5.0}, "t0 = 5.0"),
        ({"args": np.ones(2)}, "tuple"),
        ({"atol": 0.0}, "atol > 0"),
    ],
)
def test_plain_failures_are_explained(options, message):
    with pytest.raises(px.PyxmcError, match=message):
        px.odeint(**{"f": lambda y, t: y, "y0": 1.0, "ts": [1.0], **options})
