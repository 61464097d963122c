"""The likelihoods of regressions: which work is left in the loop over rows, and that it is right."""

from collections import Counter

import numpy as np
import pytest
from scipy import special, stats

import pyxmc as px
from pyxmc import autodiff, graph, math
from pyxmc.backends import get_backend
from pyxmc.math.tensor import Tensor

ROWS = 200
RNG = np.random.default_rng(1)
ETA, SHAPE = RNG.normal(size=ROWS), np.array(2.5)
FLAGS, COUNTS, SIZES = RNG.integers(2, size=ROWS), RNG.integers(12, size=ROWS), RNG.gamma(2, size=ROWS)
TRIALS = COUNTS + RNG.integers(5, size=ROWS)
EXPOSURE = RNG.uniform(1, 2, ROWS)
CHEAP = {
    *("add", "subtract", "multiply", "scale", "negative", "square", "absolute", "select", "to_float"),
    *("less", "less_equal", "equal", "logical_and", "logical_not", "take", "broadcast"),
}

# The distribution, the data, SciPy's version, and the costly ops that each row needs for value and gradient.
MODELS = {
    "normal": (lambda eta, s: px.Normal.dist(eta, s), SIZES, lambda eta, s: stats.norm(eta, s), ""),
    "lognormal": (
        lambda eta, s: px.LogNormal.dist(eta, s),
        SIZES,
        lambda eta, s: stats.lognorm(s, scale=np.exp(eta)),
        "",
    ),
    "student": (
        lambda eta, s: px.StudentT.dist(s, eta, s),
        SIZES,
        lambda eta, s: stats.t(s, eta, s),
        "log1p_square divide",
    ),
    "logistic": (
        lambda eta, s: px.Bernoulli.dist(logit_p=eta),
        FLAGS,
        lambda eta, s: stats.bernoulli(special.expit(eta)),
        "softplus expit",
    ),
    "binomial": (
        lambda eta, s: px.Binomial.dist(TRIALS, logit_p=eta),
        COUNTS,
        lambda eta, s: stats.binom(TRIALS, special.expit(eta)),
        "softplus expit",
    ),
    "poisson": (
        lambda eta, s: px.Poisson.dist(log_mu=eta),
        COUNTS,
        lambda eta, s: stats.poisson(np.exp(eta)),
        "exp",
    ),
    "poisson with exposure": (
        lambda eta, s: px.Poisson.dist(EXPOSURE * math.exp(eta)),
        COUNTS,
        lambda eta, s: stats.poisson(EXPOSURE * np.exp(eta)),
        "exp",
    ),
    "negative binomial": (
        lambda eta, s: px.NegativeBinomial.dist(log_mu=eta, alpha=s),
        COUNTS,
        lambda eta, s: stats.nbinom(s, s / (s + np.exp(eta))),
        "softplus expit",
    ),
    "beta-binomial": (
        lambda eta, s: px.BetaBinomial.dist(s, 2 * s, TRIALS),
        COUNTS,
        lambda eta, s: stats.betabinom(TRIALS, s, 2 * s),
        "",
    ),
    "weibull": (
        lambda eta, s: px.Weibull.dist(s, math.exp(eta)),
        SIZES,
        lambda eta, s: stats.weibull_min(s, scale=np.exp(eta)),
        "exp exp",
    ),
    "gamma": (
        lambda eta, s: px.Gamma.dist(s, s * math.exp(-eta)),
        SIZES,
        lambda eta, s: stats.gamma(s, scale=np.exp(eta) / s),
        None,
    ),
    "coin": (lambda eta, s: px.Bernoulli.dist(1 / s), FLAGS, lambda eta, s: stats.bernoulli(1 / s), ""),
}
INPUTS = (graph.placeholder((ROWS,)), graph.placeholder(()))


def likelihood(build, data):
    logp = build(*map(Tensor, INPUTS)).logp(data).node
    value, gradients = autodiff.value_and_gradient(graph.total(logp), INPUTS)
    return graph.Function(INPUTS, (value, *gradients))


def test_summed_likelihoods_and_their_gradients_match_scipy(backend):
    outputs = [node for build, data, *_ in MODELS.values() for node in likelihood(build, data).outputs]
    results = iter(get_backend(backend).compile(graph.Function(INPUTS, tuple(outputs)))(ETA, SHAPE))
    for name, (_, data, reference, _) in MODELS.items():

        def rows(eta, shape, data=data, reference=reference):
            frozen = reference(eta, shape)
            return frozen.logpmf(data) if hasattr(frozen, "logpmf") else frozen.logpdf(data)

        step = 1e-6
        by_eta = (rows(ETA + step, SHAPE) - rows(ETA - step, SHAPE)) / (2 * step)
        by_shape = np.sum(rows(ETA, SHAPE + step) - rows(ETA, SHAPE - step)) / (2 * step)
        assert next(results) == pytest.approx(rows(ETA, SHAPE).sum(), rel=1e-12), name
        assert next(results) == pytest.approx(by_eta, rel=1e-7, abs=1e-7), name
        assert next(results) == pytest.approx(by_shape, rel=1e-7), name


@pytest.mark.parametrize("name", [name for name, model in MODELS.items() if model[3] is not None])
def test_a_row_costs_only_the_functions_that_it_must(name):
    build, data, _, expected = MODELS[name]
    order = graph.optimise(likelihood(build, data)).order
    costly = [node.op.name for node in order if node.size == ROWS and node.args and node.op.name not in CHEAP]
    assert Counter(costly) == Counter(expected.split())


@pytest.mark.parametrize(
    ("written", "direct"),
    [
        (lambda eta: px.Bernoulli.dist(math.expit(eta)), lambda eta: px.Bernoulli.dist(logit_p=eta)),
        (lambda eta: px.Bernoulli.dist(1 / (1 + math.exp(-eta))), lambda eta: px.Bernoulli.dist(logit_p=eta)),
        (lambda eta: px.Binomial.dist(3, math.expit(eta)), lambda eta: px.Binomial.dist(3, logit_p=eta)),
        (lambda eta: px.Poisson.dist(math.exp(eta)), lambda eta: px.Poisson.dist(log_mu=eta)),
        (
            lambda eta: px.NegativeBinomial.dist(math.exp(eta), 2),
            lambda eta: px.NegativeBinomial.dist(log_mu=eta, alpha=2),
        ),
        (
            lambda eta: px.Categorical.dist(math.softmax(eta[:, None] * np.arange(3), axis=-1)),
            lambda eta: px.Categorical.dist(logit_p=eta[:, None] * np.arange(3)),
        ),
    ],
)
def test_an_inverse_link_gives_the_same_graph_as_the_linear_predictor(written, direct):
    eta = Tensor(INPUTS[0])
    assert written(eta).logp(FLAGS).node is direct(eta).logp(FLAGS).node


def test_the_last_carry_of_a_scan_is_not_taken_for_a_link():
    def logp(start):
        p, _ = px.scan(lambda carry, _: (0.5 * carry, carry), start, length=30)
        return px.Bernoulli.dist(p).logp(1)

    assert px.jit(logp, "numpy")(1.0) == pytest.approx(30 * np.log(0.5))


def test_a_probit_link_is_right_where_the_probability_rounds_to_one():
    eta = graph.placeholder((2,))
    p = math.ndtr(Tensor(eta))
    nodes = [px.Bernoulli.dist(p).logp([0, 1]).node, px.Binomial.dist(2, p).logp([0, 2]).node]
    once, twice = graph.evaluate(nodes, {eta: [40.0, -40.0]})
    assert once == pytest.approx(-804.6084420137538, rel=1e-13)
    assert twice == pytest.approx(2 * once, rel=1e-13)


def test_a_softmax_over_the_rows_is_not_taken_for_one_over_the_categories():
    logits = graph.placeholder((2, 2))
    logp = px.Categorical.dist(math.softmax(Tensor(logits), axis=0)).logp([0, 1]).node
    assert graph.evaluate([logp], {logits: [[0, 0], [1, 2]]})[0].tolist() == [-np.inf, -np.inf]


@pytest.mark.parametrize("bad", [-1, 2.5, np.nan, np.inf])
def test_a_count_off_the_support_spoils_only_its_own_row_of_a_table(bad):
    counts = np.array([bad, *COUNTS])
    logp = px.NegativeBinomial.dist(3, 2).logp(counts)
    assert logp[0] == -np.inf
    assert logp[1:] == pytest.approx(stats.nbinom(2, 0.4).logpmf(COUNTS), rel=1e-13)
