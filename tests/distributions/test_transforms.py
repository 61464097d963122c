"""Every transform maps onto its constraint, inverts, and has the Jacobian that it claims."""

import numpy as np
import pytest
from scipy import integrate

from pyxmc import graph
from pyxmc.autodiff import value_and_gradient
from pyxmc.backends import get_backend
from pyxmc.distributions import constraints as c
from pyxmc.distributions.narrowing import narrow
from pyxmc.distributions.transforms import transform_for
from pyxmc.errors import ModelError
from pyxmc.math.tensor import Tensor

BELOW_DIAGONAL = np.tril_indices(4, -1)
MIXED = c.interval([-np.inf, 1, -np.inf, -2], [np.inf, np.inf, 3, 5])

# The constraint, a shape, and the coordinates that densities on it are written in.
CASES = {
    "real": (c.real, (3,), np.ravel),
    "positive": (c.positive, (3,), np.ravel),
    "greater_than": (c.greater_than([1.0, -2.0]), (2,), np.ravel),
    "less_than": (c.less_than(-3), (2,), np.ravel),
    "unit_interval": (c.unit_interval, (3,), np.ravel),
    "interval": (c.interval(-2, 7), (3,), np.ravel),
    "some_bounds_infinite": (MIXED, (4,), np.ravel),
    "ordered": (c.ordered, (4,), np.ravel),
    "ordered_of_one": (c.ordered, (1,), np.ravel),
    "positive_ordered": (c.positive_ordered, (4,), np.ravel),
    "ordered_below": (c.Ordered(c.less_than(2)), (4,), np.ravel),
    "ordered_between": (c.Ordered(c.interval(-1, 4)), (3,), np.ravel),
    "simplex": (c.simplex, (4,), lambda x: x[:-1]),
    "sum_to_zero": (c.sum_to_zero, (4,), np.ravel),
    "sum_to_zero_twice": (c.sum_to_zero(2), (3, 4), np.ravel),
    "cholesky_corr": (c.cholesky_corr, (4, 4), lambda x: x[BELOW_DIAGONAL]),
    "correlation": (c.correlation, (4, 4), lambda x: x[BELOW_DIAGONAL]),
    "packed_cholesky": (c.packed_cholesky, (6,), np.ravel),
}


def build(name, leading=()):
    constraint, shape, _ = CASES[name]
    transform = transform_for(constraint, shape)
    batch = shape[: len(shape) - constraint.event_rank]
    u = graph.placeholder(leading + batch + transform.free_shape)
    x, log_jacobian = transform.forward(u)
    return transform, u, x, graph.broadcast(log_jacobian, leading + batch)


@pytest.mark.parametrize("name", CASES)
def test_a_batch_lands_in_the_constraint_and_comes_back(name):
    transform, u, x, _ = build(name, (2, 5))
    points = np.random.default_rng(0).normal(size=u.shape)
    values, back = graph.evaluate([x, transform.inverse(x)], {u: points})
    assert values.shape == (2, 5, *CASES[name][1])
    assert CASES[name][0].contains(values).all()
    np.testing.assert_allclose(back, points, atol=1e-10)


@pytest.mark.parametrize("name", CASES)
def test_the_log_jacobian_matches_finite_differences(name):
    _, u, x, log_jacobian = build(name)
    point, coordinates = np.random.default_rng(1).normal(size=u.shape), CASES[name][2]

    def at(shift):
        return coordinates(graph.evaluate([x], {u: point + shift.reshape(u.shape)})[0])

    jacobian = np.array([(at(step) - at(-step)) / 2e-6 for step in 1e-6 * np.eye(u.size)])
    expected = 0.5 * np.linalg.slogdet(jacobian @ jacobian.T)[1]
    assert graph.evaluate([log_jacobian], {u: point})[0].sum() == pytest.approx(expected, abs=1e-7)


def test_every_backend_agrees_on_values_and_gradients(backend):
    rng, inputs, outputs = np.random.default_rng(2), [], []
    for name in CASES:
        _, u, x, log_jacobian = build(name)
        objective = graph.reduce_sum(x * rng.normal(size=x.shape)) + graph.reduce_sum(log_jacobian)
        value, gradient = value_and_gradient(objective, [u])
        inputs.append(u)
        outputs += [value, *gradient]
    points = [rng.normal(size=u.shape) for u in inputs]
    results = get_backend(backend).compile(graph.Function(tuple(inputs), tuple(outputs)))(*points)
    for result, expected in zip(
        results, graph.evaluate(outputs, dict(zip(inputs, points, strict=True))), strict=True
    ):
        np.testing.assert_allclose(result, expected, rtol=1e-11, atol=1e-12)


@pytest.mark.parametrize("name", ["interval", "simplex", "cholesky_corr", "ordered_between"])
def test_the_log_jacobian_and_its_gradient_are_finite_far_out(name):
    _, u, _, log_jacobian = build(name)
    value, gradient = value_and_gradient(graph.reduce_sum(log_jacobian), [u])
    results = graph.evaluate([value, *gradient], {u: np.resize([900.0, -900.0], u.shape)})
    assert all(np.isfinite(result).all() for result in results)


def test_an_interval_keeps_its_digits_beside_either_bound():
    u = graph.placeholder()
    below, _ = transform_for(c.interval(-1, 0), ()).forward(u)
    above, _ = transform_for(c.interval(0, 3), ()).forward(-u)
    np.testing.assert_allclose(graph.evaluate([below, above], {u: 100.0}), np.exp(-100) * np.array([-1, 3]))


def test_a_symbolic_bound_may_turn_out_infinite():
    u, bound = graph.placeholder((2,)), graph.placeholder()
    x, log_jacobian = transform_for(c.interval(0, [Tensor(bound), np.inf]), (2,)).forward(u)
    _, (gradient,) = value_and_gradient(graph.reduce_sum(x + log_jacobian), [bound])
    values, slope = graph.evaluate([x, gradient], {u: np.zeros(2), bound: 4.0})
    assert values.tolist() == [2.0, 1.0]
    assert slope == pytest.approx(0.5 + 1 / 4)


def test_the_turns_of_an_angle_share_a_weight_of_one():
    u = graph.placeholder((31,))
    x, log_weight = transform_for(c.circular, (31,)).forward(u)
    angles, weights = graph.evaluate([x, log_weight], {u: 2.5 + 2 * np.pi * np.arange(-15, 16)})
    np.testing.assert_allclose(angles, 2.5)
    assert np.exp(weights).sum() == pytest.approx(1, abs=1e-13)


def test_a_uniform_angle_has_a_proper_density_on_the_line():
    grid = np.linspace(-40, 40, 4001)
    weights = graph.evaluate([transform_for(c.circular, grid.shape).forward(graph.data(grid))[1]])[0]
    assert integrate.trapezoid(np.exp(weights), grid) == pytest.approx(2 * np.pi)


@pytest.mark.parametrize(
    ("support", "constraint", "cuts"),
    [
        (c.positive, c.ordered, True),
        (c.unit_interval, c.ordered, True),
        (c.interval(-3, -1), c.ordered, True),
        (c.interval(-3, 2), c.positive_ordered, True),
        (c.nonnegative, c.interval(-5, 2), True),
        (c.real, c.positive, True),
        (c.array(c.real), c.less_than(0), True),
        (c.positive, c.simplex, True),
        (c.real, c.sum_to_zero, True),
        (c.positive, c.greater_than(-1), False),
        (c.simplex, c.positive, False),
        (c.simplex, c.simplex, False),
    ],
)
def test_a_narrowed_transform_stays_within_both_sets(support, constraint, cuts):
    both, cut = narrow(support, constraint)
    transform = transform_for(both, (3,))
    points = np.random.default_rng(3).normal(0, 3, (200, *(transform.free_shape or (3,))))
    values = graph.evaluate([transform.forward(graph.data(points))[0]])[0]
    assert cut == cuts
    assert support.contains(values).all()
    assert constraint.contains(values).all()


@pytest.mark.parametrize(
    ("support", "constraint", "message"),
    [
        (c.positive, c.sum_to_zero, "no transform"),
        (c.simplex, c.ordered, "no transform"),
        (c.interval(0.2, 1), c.simplex, "no transform"),
        (c.sum_to_zero, c.positive, "no transform"),
        (c.positive, c.cholesky_corr, "no transform"),
        (c.positive, c.less_than(-1), "leaves no values"),
        (c.real, c.interval(2, 1), "leaves no values"),
        (c.nonnegative_integer, c.interval(0, 5), "integer_interval"),
        (c.real, "positive", "px.constraints"),
    ],
)
def test_an_intersection_without_a_transform_is_refused(support, constraint, message):
    with pytest.raises(ModelError, match=message):
        narrow(support, constraint)


def test_an_ordered_vector_with_a_bound_for_each_element_is_refused():
    with pytest.raises(ModelError, match="share their bounds"):
        transform_for(c.Ordered(c.interval([0, 1], 5)), (2,))
