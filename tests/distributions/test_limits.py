"""Limits that a row of the table cannot express: underflowed values, and slopes on a boundary."""

import math

import numpy as np
import pytest
from scipy import special

import pyxmc as px
from pyxmc import autodiff, graph
from pyxmc.backends import get_backend
from pyxmc.math.tensor import Tensor

U = np.array([-900.0, 900.0])
A, B = 1e-3, 0.5
LOG_GAMMA = A * math.log(B) - math.lgamma(A)
LOG_BETA = special.betaln(A, B)

# The distribution, the transform, which element of U, and the log density there with its slope.
CASES = [
    (px.Gamma, px.math.exp, 0, LOG_GAMMA - 900 * (A - 1), A - 1),
    (px.InverseGamma, px.math.exp, 1, LOG_GAMMA - 900 * (A + 1), -A - 1),
    (px.LogNormal, px.math.exp, 0, 900 - 2 * (900 + A) ** 2 - math.log(math.pi / 2) / 2, 4 * (900 + A) - 1),
    (px.Beta, px.math.expit, 0, -900 * (A - 1) - LOG_BETA, A - 1),
    (px.Beta, px.math.expit, 1, -900 * (B - 1) - LOG_BETA, 1 - B),
]


def test_densities_are_right_where_the_constrained_value_has_underflowed(backend):
    """A sampler moves on the unconstrained scale, where the logarithm is still there."""
    inputs = u, a, b = graph.placeholder((2,)), graph.placeholder(), graph.placeholder()
    outputs, expected = [], []
    for family, transform, element, value, slope in CASES:
        for parameters in ((A, B), (Tensor(a), Tensor(b))):
            x = transform(Tensor(u)[element]).node
            logp, (gradient,) = autodiff.value_and_gradient(
                family.dist(*parameters).log_density(x, True), [u]
            )
            outputs += [logp, graph.reduce_sum(gradient)]
            expected += [value, slope]
    results = get_backend(backend).compile(graph.Function(inputs, tuple(outputs)))(
        U, np.array(A), np.array(B)
    )
    assert np.array(results) == pytest.approx(expected, rel=1e-12)


# The distribution as a function of one parameter, that parameter's edge, a value, and the slopes there.
EDGES = [
    (px.Bernoulli.dist, 0, 0, {"logp": -1, "logcdf": -1}),
    (px.Bernoulli.dist, 1, 1, {"logp": 1}),
    (lambda p: px.Binomial.dist(5, p), 0, 0, {"logp": -5, "logcdf": -5}),
    (lambda p: px.Binomial.dist(5, p), 1, 5, {"logp": 5}),
    (lambda p: px.Binomial.dist(5, p), 1, 4, {"logccdf": 5}),
    (lambda p: px.Binomial.dist(1e6, p), 0, 0, {"logp": -1e6}),
    (px.Poisson.dist, 0, 0, {"logp": -1, "logcdf": -1}),
    (lambda mu: px.NegativeBinomial.dist(mu, 3), 0, 0, {"logp": -1, "logcdf": -1}),
    (lambda p: px.NegativeBinomial.dist(p=p, n=3), 1, 0, {"logp": 3, "logcdf": 3}),
    (px.Geometric.dist, 1, 1, {"logp": 1, "logcdf": 1}),
    (lambda kappa: px.VonMises.dist(0, kappa), 0, 1, {"logp": math.cos(1)}),
    (lambda mu: px.Laplace.dist(mu, 2), 0, 0, {"logcdf": -0.5, "logccdf": 0.5}),
]


@pytest.mark.parametrize(("build", "edge", "x", "slopes"), EDGES)
def test_slopes_are_right_on_the_edge_of_the_parameter_space(build, edge, x, slopes):
    parameter, unknown = graph.placeholder(), graph.placeholder()
    for method, slope in slopes.items():
        for value in (x, Tensor(unknown)):
            result = getattr(build(Tensor(parameter)), method)(value)
            _, gradient = autodiff.value_and_gradient(result.node, [parameter])
            assert graph.evaluate(gradient, {parameter: edge, unknown: x})[0] == pytest.approx(slope), method


@pytest.mark.parametrize("log_mu", [-800, 800])
@pytest.mark.parametrize("method", ["logp", "logcdf", "logccdf"])
@pytest.mark.parametrize(
    "family",
    [
        lambda log_mu: px.NegativeBinomial.dist(log_mu=log_mu, alpha=2),
        lambda log_mu: px.Poisson.dist(log_mu=min(log_mu, 5)),
        lambda log_mu: px.HurdlePoisson.dist(0.5, log_mu=min(log_mu, 5)),
    ],
)
def test_a_python_number_is_as_good_as_an_array_in_the_tails(family, method, log_mu):
    written, given = (getattr(family(kind(log_mu)), method)(1) for kind in (float, np.float64))
    assert np.isfinite(written)
    assert written == pytest.approx(given, rel=1e-13)


def test_a_logarithm_sees_through_a_link_of_a_python_number(backend):
    def logarithms(x):
        far = px.math.as_tensor(-800)
        links = np.exp(far), px.math.expit(far), 1 - px.math.expit(-far), px.math.ndtr(far)
        return [x * np.log(link) for link in links], px.Poisson.dist(log_mu=-800).logp(x)

    values, mass = px.jit(logarithms, backend=backend)(1.0)
    np.testing.assert_allclose([*values, mass], [-800, -800, -800, special.log_ndtr(-800), -800], rtol=1e-13)


@pytest.mark.parametrize("eta", [0.5, 1, 2])
def test_a_correlation_that_rounds_to_singular_has_no_density(eta):
    for declare, far in [
        (lambda: px.LKJCorr("x", n=3, eta=eta), 40),
        (lambda: px.LKJCorr("x", n=3, eta=eta), 800),
        (lambda: px.LKJCholeskyCorr("x", n=3, eta=eta), 800),
        (lambda: px.LKJCholeskyCov("x", n=3, eta=eta, sd_dist=px.Exponential.dist()), -800),
    ]:
        with px.Model() as model:
            declare()
        density = px.compile(model, backend="numpy")
        assert density.logp_and_grad(np.full(density.dim, far))[0] == -math.inf


def test_the_scales_of_a_covariance_are_independent_of_its_correlations_in_the_samplers_coordinates():
    with px.Model() as model:
        px.LKJCholeskyCov("x", n=3, eta=2, sd_dist=px.Exponential.dist())
    density, shares = px.compile(model, backend="numpy"), [0.3, -0.5, 0.8]
    wide, narrow = (density.logp_and_grad([scale] * 3 + shares)[1] for scale in (1.0, -9.0))
    np.testing.assert_allclose(wide[3:], narrow[3:], rtol=1e-10)
    np.testing.assert_allclose(narrow[:3], 1 - math.exp(-9), rtol=1e-10)


@pytest.mark.parametrize(
    ("inverse_link", "eta", "outcome", "logp", "slope"),
    [
        (lambda eta: 1 - np.exp(-np.exp(eta)), 4, 0, -math.exp(4), -math.exp(4)),
        (lambda eta: 1 - np.exp(-np.exp(eta)), -40, 1, -40, 1),
        (lambda eta: 1 - np.exp(-np.exp(eta)), 40, 1, 0, 0),
        (lambda eta: -np.expm1(-np.exp(eta)), 4, 0, -math.exp(4), -math.exp(4)),
        (lambda eta: np.exp(eta) / (1 + np.exp(eta)), 800, 0, -800, -1),
    ],
)
def test_a_link_written_by_hand_keeps_its_tails(inverse_link, eta, outcome, logp, slope):
    density = px.value_and_grad(lambda eta: px.Bernoulli.dist(inverse_link(eta)).logp(outcome))
    np.testing.assert_allclose(density(eta), [logp, slope], rtol=1e-13)
