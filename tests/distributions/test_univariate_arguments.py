"""The signatures of the univariate distributions, and what they do with awkward arguments and data."""

import numpy as np
import pytest

import pyxmc as px
from pyxmc import graph
from pyxmc.errors import DataError, ModelError, PyxmcWarning
from pyxmc.math.tensor import Tensor
from tests.distributions.moments import assert_mean

CUTS = [-1, 0.5, 2]


@pytest.mark.parametrize(
    ("name", "positional", "keywords"),
    [
        ("Normal", (), {"mu": 0, "sigma": 1}),
        ("HalfNormal", (), {"sigma": 1}),
        ("LogNormal", (2,), {"mu": 2, "sigma": 1}),
        ("SkewNormal", (), {"alpha": 1, "mu": 0, "sigma": 1}),
        ("SkewNormal", (2, 3, 4), {"alpha": 2, "mu": 3, "sigma": 4}),
        ("StudentT", (3,), {"nu": 3, "mu": 0, "sigma": 1}),
        ("StudentT", (3, 2, 5), {"nu": 3, "mu": 2, "sigma": 5}),
        ("HalfStudentT", (3,), {"nu": 3, "sigma": 1}),
        ("Logistic", (), {"mu": 0, "s": 1}),
        ("Exponential", (), {"scale": 1}),
        ("Exponential", (2,), {"scale": 0.5}),
        ("Wald", (2, 3), {"mu": 2, "lam": 3, "alpha": 0}),
        ("Uniform", (), {"lower": 0, "upper": 1}),
        ("VonMises", (), {"mu": 0, "kappa": 1}),
        ("Binomial", (3, 0.2), {"n": 3, "p": 0.2}),
        ("BetaBinomial", (2, 3, 4), {"alpha": 2, "beta": 3, "n": 4}),
        ("NegativeBinomial", (2, 3), {"mu": 2, "n": 3}),
        ("OrderedProbit", (0.3, CUTS), {"eta": 0.3, "cutpoints": CUTS, "sigma": 1}),
    ],
)
def test_the_order_and_the_defaults_are_those_of_pymc(name, positional, keywords):
    family = getattr(px, name)
    assert family.dist(*positional).logp(1) == pytest.approx(family.dist(**keywords).logp(1), rel=1e-14)


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        ("HalfNormal", {"sigma": 1, "tau": 1}, "takes sigma, or tau; it was given sigma and tau"),
        ("Gamma", {"alpha": 1, "sigma": 1}, "takes alpha and beta, or mu and sigma"),
        ("Gamma", {"alpha": 1, "beta": 1, "mu": 1}, "it was given alpha and beta and mu"),
        ("Bernoulli", {}, "takes p, or logit_p; it was given none"),
        ("Poisson", {"mu": 1, "log_mu": 0}, "takes mu, or log_mu"),
        ("NegativeBinomial", {"mu": 1}, "takes alpha, or n"),
        ("Beta", {"mu": 0.5, "sigma": 0.6}, "smaller sigma"),
    ],
)
def test_arguments_that_do_not_go_together_are_explained(name, keywords, message):
    with pytest.raises(ModelError, match=message):
        getattr(px, name).dist(**keywords)


def test_improper_priors_have_no_draws():
    for family in (px.Flat, px.HalfFlat):
        assert not family.dist().can_draw
        with pytest.raises(ModelError, match="improper"):
            family.dist().draw(3)


def test_a_count_too_large_for_64_bits_is_held_with_a_warning():
    for distribution in (
        px.Poisson.dist(log_mu=800),
        px.Geometric.dist(1e-40),
        px.NegativeBinomial.dist(1e40, 2),
    ):
        with pytest.warns(PyxmcWarning, match="counts as large as"):
            assert distribution.draw(3, seed=1).tolist() == [2**62] * 3


def test_a_weibull_narrower_than_the_rounding_of_its_log_scale_keeps_its_spread():
    draws = px.Weibull.dist(1e14, 1e100).draw(20_000, seed=1)
    assert_mean(1e14 * (draws / 1e100 - 1), -np.euler_gamma)


def test_categorical_never_draws_past_its_last_possible_category():
    class Extreme:
        def random(self, size):
            return np.resize([0, np.nextafter(1, 0)], size)

    p = np.array([0, 0.5, 0.5 - 1e-9, 0])
    for table in (p, np.stack([p, p])):
        assert px.Categorical.dist(table).draw_batch(Extreme(), (2,)).tolist() == [1, 2]


@pytest.mark.parametrize(
    "distribution",
    [
        lambda: px.Categorical.dist([0.1, 0.2, 0.3, 0.4]),
        lambda: px.Categorical.dist(logit_p=[[1, 2, 3, 4], [0, -1, 5, 2]]),
        lambda: px.OrderedLogistic.dist([0.3, -2], CUTS),
        lambda: px.OrderedProbit.dist([0.3, -2], CUTS, 2),
        lambda: px.BetaBinomial.dist([2, 0.5], 3, 3),
    ],
)
def test_values_broadcast_against_a_shared_table(distribution):
    values = np.arange(4)[:, None]
    sums = np.cumsum(np.exp(distribution().logp(values)), axis=0)
    assert sums[-1] == pytest.approx(1, rel=1e-13)
    assert np.exp(distribution().logcdf(values)) == pytest.approx(sums, rel=1e-13)


def test_the_cdf_of_a_beta_binomial_says_when_it_cannot_be_summed():
    with pytest.raises(ModelError, match="n must be data"):
        px.BetaBinomial.dist(1, 1, Tensor(graph.placeholder())).logcdf(1)
    with pytest.raises(ModelError, match="CDF of Beta at"):
        px.BetaBinomial.dist(1, 1, 10**12).logcdf(1)


@pytest.mark.parametrize(("family", "bad"), [("Gamma", 0), ("Weibull", 0), ("Beta", 0), ("Beta", 1)])
def test_an_observation_where_the_density_is_zero_or_infinite_is_refused(family, bad):
    with px.Model():
        shape = px.HalfNormal("shape")
        with pytest.raises(DataError, match=f"it is {bad} in row 1"):
            getattr(px, family)("y", shape, shape, observed=[0.5, bad])
        getattr(px, family)("z", 1, 1, observed=[0.5, bad])


def test_an_ordered_outcome_stores_its_probabilities_on_request():
    class Recorder(dict):
        add_deterministic = dict.__setitem__

    stored = Recorder()
    eta = np.array([0.3, -2])
    px.OrderedLogistic.dist(eta, CUTS)._named("unasked", None, stored)
    px.OrderedLogistic.dist(eta, CUTS, compute_p=True)._named("y", None, stored)
    cumulative = px.math.expit(np.array([-np.inf, *CUTS, np.inf]) - eta[:, None])
    assert stored == {"y_probs": pytest.approx(np.diff(cumulative), rel=1e-12)}


@pytest.mark.parametrize(("n", "p"), [(1e15, 1e-13), (2e11, 2e-6), (1e15, 1 - 1e-13)])
def test_a_binomial_of_very_many_trials_has_its_moments(n, p):
    rarer = min(p, 1 - p)
    draws = px.Binomial.dist(n, p).draw(2_000_000, seed=1)
    centred = (draws if p < 0.5 else int(n) - draws) - n * rarer
    assert_mean(np.stack([centred, centred**2], -1), [0, n * rarer * (1 - rarer)])
