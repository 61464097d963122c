"""Marginalised densities and recovered draws, against sums over every joint value."""

import itertools

import numpy as np
import pytest
from scipy import special, stats

import pyxmc as px
from pyxmc import graph
from pyxmc.autodiff import value_and_gradient
from pyxmc.backends import get_backend
from pyxmc.modelling import joint_density
from pyxmc.modelling.dependence import MANY, NONE, owners

Y = np.array([0.2, 1.9, -0.7, 1.1])
GROUP = np.array([1, 0, 1, 2])
WEIGHTS = np.array([0.5, 0.2, 0.3])
POINT = np.array([-0.5, 0.4, 1.5])


def mixture(mu, z):
    px.Normal("y", mu[px.Categorical("z", WEIGHTS, shape=4, **z)], observed=Y)


def grouped(mu, z):
    px.Normal("y", mu[0] + mu[1] * px.Bernoulli("z", logit_p=mu, **z)[GROUP], observed=Y)


def change_point(mu, z):
    px.Normal("y", px.math.where(np.arange(4) < px.DiscreteUniform("z", 1, 3, **z), mu[0], mu[2]), observed=Y)


def reshaped(mu, z):
    state = px.Bernoulli("z", 0.3, shape=(2, 2), **z)
    px.Normal("y", mu[2] * state.T.reshape(-1)[::-1], observed=Y)


def repeated_measures(mu, z):
    state = px.Bernoulli("z", 0.3, shape=2, **z)
    px.Normal("across", mu[2] * state, observed=Y.reshape(2, 2))
    px.Normal("down", mu[1] * state[:, None], observed=Y.reshape(2, 2))
    px.Potential("summed", (mu[0] * state).sum())


def uneven_ranges(mu, z):
    count = px.Binomial("z", np.array([1, 2]), logit_p=mu[0], **z)
    px.Normal("y", px.math.concatenate([mu[count], mu[:2]]), observed=Y)


def vector_rows(mu, z):
    centres = px.math.stack([mu[:2], mu[1:]])
    state = px.Bernoulli("z", 0.4, shape=2, **z)
    px.MvNormal("y", centres[state], np.array([[1, 0.5], [0.5, 2]]), observed=Y.reshape(2, 2))


def impossible_values(mu, z):
    px.Bernoulli("y", px.Bernoulli("z", logit_p=mu, **z) * px.math.expit(mu[1]), observed=[1, 0, 0])


def bounded_count(mu, z):
    count = px.Truncated("z", px.Poisson.dist(np.exp(mu[2])), upper=5, **z)
    px.Binomial("y", count, 0.5, observed=2)


# The model, and the values that each element of z can take.
CASES = [
    (mixture, [range(3)] * 4),
    (grouped, [range(2)] * 3),
    (change_point, [range(1, 4)]),
    (reshaped, [range(2)] * 4),
    (repeated_measures, [range(2)] * 2),
    (uneven_ranges, [range(2), range(3)]),
    (vector_rows, [range(2)] * 2),
    (impossible_values, [range(2)] * 3),
    (bounded_count, [range(6)]),
]


def joint_of(body, **z):
    with px.Model() as model:
        body(px.Normal("mu", shape=3), z)
    return joint_density(model)


def brute_force(body, ranges):
    """Every value of z, and the density and gradient of the model in which it is observed."""
    shape = joint_of(body).outputs["z"].shape
    states, results = [np.reshape(state, shape) for state in itertools.product(*ranges)], []
    for state in states:
        joint = joint_of(body, observed=state)
        value, gradient = value_and_gradient(joint.logp, [joint.position])
        results.append(graph.evaluate([value, *gradient], {joint.position: POINT}))
    return np.array(states), *map(np.array, zip(*results, strict=True))


@pytest.fixture(scope="module")
def enumerated():
    return [brute_force(*case) for case in CASES]


def test_density_and_gradient_equal_the_sum_over_every_value(backend, enumerated):
    joints, outputs = [joint_of(body) for body, _ in CASES], []
    for joint in joints:
        value, gradient = value_and_gradient(joint.logp, [joint.position])
        outputs += [value, *gradient]
    function = graph.Function(tuple(joint.position for joint in joints), tuple(outputs))
    results = get_backend(backend).compile(function)(*[POINT] * len(joints))
    for logp, gradient, (_, terms, slopes) in zip(results[::2], results[1::2], enumerated, strict=True):
        possible = np.isfinite(terms)
        assert logp == pytest.approx(special.logsumexp(terms), rel=1e-11)
        np.testing.assert_allclose(gradient, special.softmax(terms[possible]) @ slopes[possible], atol=1e-10)


@pytest.mark.parametrize("case", range(len(CASES)), ids=[body.__name__ for body, _ in CASES])
def test_recovered_values_follow_the_exact_conditional(case, enumerated):
    states, terms, _ = enumerated[case]
    joint = joint_of(CASES[case][0])
    draws = joint.posterior_draws(np.tile(POINT, (2, 10_000, 1)), seed=case)["z"]
    assert draws.dtype == np.int64
    assert joint.rewrites == ("marginalise",)
    counts = np.array([(draws.reshape(20_000, -1) == state.ravel()).all(axis=1).sum() for state in states])
    assert counts.sum() == 20_000
    lowest, highest = stats.binom(20_000, special.softmax(terms)).interval(1 - 1e-6)
    assert ((lowest <= counts) & (counts <= highest)).all()


def test_deterministics_and_missing_outcomes_follow_the_recovered_value():
    with px.Model() as model, pytest.warns(px.PyxmcWarning):
        z = px.Bernoulli("z", px.Uniform("p"), shape=2)
        px.Deterministic("count", z.sum())
        px.Normal("y", 100 * z, observed=[100, np.nan])
    draws = joint_density(model).posterior_draws(np.zeros((1, 200, 1)), seed=0)
    assert set(draws["count"].ravel()) == {1, 2}
    np.testing.assert_array_equal(draws["count"], draws["z"].sum(axis=-1))
    np.testing.assert_allclose(draws["y_unobserved"], 100 * draws["z"][..., 1:], atol=6)


def test_variables_that_share_terms_are_enumerated_together(density_at):
    with px.Model() as model:
        first = px.Bernoulli("first", 0.3, shape=4)
        second = px.Binomial("second", 2, 0.2 + 0.5 * first)
        px.Normal("y", first - second, observed=Y)
        px.Normal("apart", px.Bernoulli("third", 0.5), observed=1)
    rows = sum(
        stats.bernoulli(0.3).pmf(a) * stats.binom(2, 0.2 + 0.5 * a).pmf(b) * stats.norm(a - b).pdf(Y)
        for a, b in itertools.product(range(2), range(3))
    )
    assert density_at(model) == pytest.approx(np.log(rows).sum() + np.log(stats.norm([0, 1]).pdf(1).mean()))


def test_the_graph_does_not_grow_with_the_support():
    def size(count):
        with px.Model() as model:
            px.Normal("y", px.Normal("mu") * px.DiscreteUniform("z", 0, count), observed=Y)
        return len(graph.topological_order([joint_density(model).logp]))

    assert size(3) == size(3000)


@pytest.mark.parametrize(
    ("mean", "message"),
    [
        (lambda z: z.sum(), "'y' in row 0 may read several elements of 'z'"),
        (lambda z: z.cumsum(), "in row 1 may read several"),
        (lambda z: z + z[::-1], "several"),
        (lambda z: np.ones((4, 4)) @ z, "several"),
        (lambda z: z[z], "several"),
        (lambda z: px.math.softmax(z), "several"),
        (lambda z: px.scan(lambda carry, x: (carry + x, carry), 0.0, z)[1], "several"),
        (lambda z: z + px.Bernoulli("other", 0.5), "'z' and 'other'.*differ in size"),
        (lambda z: px.Poisson("n", 3), "'n'.*infinitely many"),
        (lambda z: px.Binomial("n", z, 0.5), "'n'.*range depends on a variable"),
        (lambda z: px.Multinomial("n", 3, np.full(4, 0.25)), "'n'.*cannot be listed"),
        (lambda z: px.DiscreteUniform("n", 0, 10**9), "'n'.*too many"),
        (lambda z: px.Uniform("u", z, 2), "'u'.*bounds depend on the discrete variable 'z'"),
    ],
)
def test_any_other_discrete_variable_is_refused_with_the_reason(mean, message):
    with px.Model() as model:
        px.Normal("y", mean(px.Bernoulli("z", 0.5, shape=4)), observed=Y)
    with pytest.raises(px.ModelError, match=message):
        joint_density(model)


@pytest.mark.parametrize(
    "function",
    [
        lambda z: z.T[::-1] * np.arange(1, 3),
        lambda z: px.math.concatenate([z.ravel()[np.array([4, 4, 0])], np.ones(2)]),
        lambda z: z[:, :1] @ np.ones((1, 2)),
        lambda z: px.math.einsum("ij,ijk->ki", z[:, :1] * np.ones(2), np.ones((2, 2, 3))),
        lambda z: (z[..., None] + np.arange(2)).max(axis=-1).cumsum(axis=1),
        lambda z: px.math.scatter_add(np.zeros(5), np.array([3, 3, 0]), z[0]),
        lambda z: px.math.linalg.solve_triangular(np.tri(2), z[:1] * np.arange(1, 3)[:, None], lower=True),
        lambda z: px.math.linalg.cholesky(np.eye(2) * (1 + z[..., None, None]) + 0.1),
    ],
)
def test_the_proof_never_misses_an_element_that_is_read(function):
    z = graph.placeholder((2, 3))
    output = function(px.math.Tensor(z)).node
    (owner,), point = owners([output], [z]), np.random.default_rng(0).uniform(1, 2, (2, 3))
    before = graph.evaluate([output], {z: point})[0]
    for position, step in enumerate(np.eye(6).reshape(6, 2, 3)):
        changed = graph.evaluate([output], {z: point + step})[0] != before
        assert np.isin(owner[changed], [position, MANY]).all()
    assert not np.isin(owner, [NONE, MANY]).all()
