"""Draws of series, and the forward algorithm on long ones."""

import itertools

import numpy as np
import pytest
from scipy import special, stats

import pyxmc as px
from pyxmc import autodiff, graph
from pyxmc.math.tensor import Tensor
from tests.distributions.moments import DRAWS, assert_mean, assert_moments

STICKY = np.array([[0.9, 0.1], [0.25, 0.75]])


def test_random_walks_drift_and_spread():
    times, sigma = np.arange(4), np.array([0.5, 2.0])
    walks = px.GaussianRandomWalk.dist(0.3, sigma, init_dist=px.Normal.dist(1, 2), steps=3)
    cov = 4 + sigma[:, None, None] ** 2 * np.minimum.outer(times, times)
    assert_moments(walks.draw(DRAWS, seed=1), 1 + 0.3 * times, cov)


def test_an_autoregression_from_its_stationary_start_is_that_normal():
    rho = [0.5, -0.3]
    correlations = [1, rho[0] / (1 - rho[1])]
    for _ in range(3):
        correlations.append(rho[0] * correlations[-1] + rho[1] * correlations[-2])
    variance = 0.25 / (1 - np.dot(rho, correlations[1:3]))
    cov = variance * np.array(correlations)[np.abs(np.subtract.outer(range(5), range(5)))]
    series = px.AR.dist(
        [0.8, *rho], tau=4, constant=True, init_dist=px.MvNormal.dist(1, cov[:2, :2]), steps=3
    )
    draws = series.draw(DRAWS, seed=1)
    assert_moments(draws, 1, cov)
    np.testing.assert_allclose(
        series.logp(draws[:5]), stats.multivariate_normal(np.ones(5), cov).logpdf(draws[:5])
    )


def test_hidden_markov_draws_have_the_probabilities_of_its_density():
    emissions = [px.Bernoulli.dist([0.1, 0.8]), px.Bernoulli.dist([[0.5, 0.2], [0.9, 0.3]])]
    chain = px.HiddenMarkov.dist([1, 3], STICKY, emissions)
    outcomes = np.reshape(list(itertools.product([0, 1], repeat=4)), (16, 2, 2))
    hits = (chain.draw(DRAWS, seed=1)[:, None] == outcomes).all((-2, -1))
    assert_mean(hits, np.exp(chain.logp(outcomes)) / 4)


def test_vector_emissions_equal_a_list_of_independent_ones():
    mu, y = np.array([[0, 1], [3, -2]]), np.random.default_rng(1).normal(size=(6, 2))
    vector = px.HiddenMarkov.dist([1, 0], STICKY, px.MvNormal.dist(mu, np.eye(2)), shape=(6, 2))
    listed = px.HiddenMarkov.dist([1, 0], STICKY, [px.Normal.dist(column) for column in mu.T])
    assert vector.logp(y) == pytest.approx(listed.logp(y), rel=1e-13)
    assert vector.draw(3, seed=1).shape == (3, 6, 2)


def test_a_series_of_one_value_is_a_mixture():
    states = px.Normal.dist([0, 3])
    chain = px.HiddenMarkov.dist([0.2, 0.8], STICKY, states)
    assert chain.logp([1.0]) == pytest.approx(px.Mixture.dist([0.2, 0.8], states).logp(1.0))


def leaky(log_leak):
    leak = px.math.exp(log_leak)
    return (1 - 3 * leak) * np.eye(3) + leak


def test_a_long_series_is_right_on_both_sides_of_the_change_to_logarithms(backend):
    rng = np.random.default_rng(1)
    mu = np.array([0.0, 2.0, 60.0])
    y = rng.normal(mu[rng.integers(3, size=1500)])
    emitted = stats.norm.logpdf(y[:, None], mu)

    def reference(log_leak):
        log_transition = np.where(np.eye(3), np.log1p(-2 * np.exp(log_leak)), log_leak)
        weights = emitted[0]
        for row in emitted[1:]:
            weights = np.logaddexp.reduce(weights[:, None] + log_transition) + row
        return special.logsumexp(weights)

    function = px.jit(
        px.value_and_grad(lambda t: px.HiddenMarkov.dist(np.ones(3), leaky(t), px.Normal.dist(mu)).logp(y)),
        backend=backend,
    )
    for log_leak in (-2.0, -230.0, -231.0, -700.0):
        value, slope = function(log_leak)
        assert value == pytest.approx(reference(log_leak), rel=1e-12)
        assert slope == pytest.approx(
            (reference(log_leak + 1e-3) - reference(log_leak - 1e-3)) / 2e-3, rel=1e-5
        )


@pytest.mark.parametrize("log_leak", [-2.0, -300.0])
def test_the_forward_algorithm_has_second_derivatives(log_leak):
    def logp(shift):
        emissions = px.Normal.dist(shift + np.array([0, 2, 4]))
        return px.HiddenMarkov.dist(np.ones(3), leaky(log_leak + shift), emissions).logp([0.1, 1.9, 1.2])

    slope = px.grad(logp)
    assert px.grad(slope)(0.0) == pytest.approx((slope(1e-5) - slope(-1e-5)) / 2e-5, rel=1e-7)


def test_only_the_rescaled_pass_and_its_reverse_run_unconditionally():
    transition = graph.placeholder((2, 2))
    logp = px.HiddenMarkov.dist([1, 1], Tensor(transition), px.Normal.dist([0, 3])).logp(np.arange(50))
    value, gradients = autodiff.value_and_gradient(logp.node, [transition])
    order = graph.optimise(graph.Function((transition,), (value, *gradients))).order
    loops = [node for node in order if node.op.name == "scan"]
    assert len(loops) == 2
    assert not {graph.ops.exp, graph.ops.log, graph.ops.divide} & {
        node.op for loop in loops for node in loop.attrs["body"].order
    }


def test_the_graph_does_not_grow_with_the_series():
    def size(length):
        transition = Tensor(graph.placeholder((2, 2)))
        logp = px.HiddenMarkov.dist([1, 1], transition, px.Normal.dist([0, 3])).logp(np.zeros(length))
        return len(graph.topological_order([logp.node]))

    assert size(100) == size(100_000)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: px.HiddenMarkov.dist([1, 1, 1], STICKY, px.Normal.dist()), r"\(3,\) and \(2, 2\)"),
        (lambda: px.HiddenMarkov.dist([1, 1], STICKY, px.Normal.dist([0, 1, 2])), "2 states"),
        (
            lambda: px.HiddenMarkov.dist([1, 1], STICKY, [px.Normal.dist()] * 2).logp(np.ones((4, 3))),
            r"\(T, 2\)",
        ),
        (lambda: px.GaussianRandomWalk.dist().draw(), "needs shape="),
        (lambda: px.GaussianRandomWalk.dist(init_dist=px.Poisson.dist(1)), "continuous"),
        (lambda: px.AR.dist([0.5], constant=True), "at least one lag"),
        (lambda: px.AR.dist([0.5, 0.2]).logp([1.0]), "at least 2 values"),
        (lambda: px.AR.dist([0.5, 0.2], init_dist=px.Normal.dist([0, 1, 2])), "first 2"),
    ],
)
def test_a_mistake_is_refused_with_its_reason(build, message):
    with pytest.raises(px.ModelError, match=message):
        build()
