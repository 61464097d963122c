"""Rows of the discrete distributions."""

import itertools
import math

import mpmath as mp

from tests.distributions.references import beta_tails, from_hazard, gamma_tails, log_beta, log_choose
from tests.distributions.table import Row

INF = math.inf


def outside(parameters, first=0, last=INF):
    below = [(parameters, x, -INF, -INF, 0) for x in (-INF, first - 1, first - 0.5)]
    return [
        *below,
        *((parameters, x, -INF, 0, -INF) for x in {last + 1, INF}),
        (parameters, first + 0.5, -INF),
    ]


def expit(x):
    return 1 / (1 + mp.exp(-x))


def logs(p, q):
    return (mp.log(p), mp.log1p(-p)) if p < q else (mp.log1p(-q), mp.log(q))


def binomial_logp(k, n, p, q):
    log_p, log_q = logs(p, q)
    return (log_choose(n, k) if 0 < k < n else 0) + k * log_p + (n - k) * log_q


def binomial_tails(k, n, p, q):
    return beta_tails(n - k, k + 1, q, p) if k < n else (mp.mpf(1), mp.mpf(0))


def poisson_logp(k, mu):
    return k * mp.log(mu) - mu - mp.loggamma(k + 1)


def failures_logp(k, n, p, q):
    log_p, log_q = logs(p, q)
    return (log_choose(k + n - 1, k) if k else 0) + n * log_p + k * log_q


def by_mean(function):
    return lambda k, mu, alpha: function(k, alpha, alpha / (mu + alpha), mu / (mu + alpha))


def failures_tails(k, n, p, q):
    return beta_tails(n, k + 1, p, q)


def beta_binomial_logp(k, alpha, beta, n):
    return log_choose(n, k) + log_beta(alpha + k, beta + n - k) - log_beta(alpha, beta)


def split(masses, k):
    masses = list(masses)
    return mp.fsum(masses[: int(k) + 1]), mp.fsum(masses[int(k) + 1 :])


def finite(masses):
    """The references of a distribution on 0, 1, ... whose probabilities `masses(*parameters)` gives."""

    def logp(k, *parameters):
        others = list(masses(*parameters))
        own = others.pop(int(k))
        return logs(own, mp.fsum(others))[0]

    return {"logp": logp, "tails": lambda k, *parameters: split(masses(*parameters), k), "fixed": "x"}


def normalised(weights):
    return [weight / mp.fsum(weights) for weight in weights]


def between_cutpoints(cdf, eta, cutpoints, sigma=1):
    z = [-mp.inf, *((c - eta) / sigma for c in cutpoints), mp.inf]
    return [cdf(b) - cdf(a) if a < 0 else cdf(-a) - cdf(-b) for a, b in itertools.pairwise(z)]


CUTS = [-1, 0.5, 2]
EVERY = [0, 1, 2, 3]
ORDINAL = [(0.3, CUTS), (-30, CUTS), (800, CUTS), (-800, CUTS), (1, [-30, 35, 35.001])]

GROUPS = {
    "elementary-counts": [
        Row(
            "Bernoulli",
            "p",
            cases=[((p,), [0, 1]) for p in (1e-200, 0.3, 0.5, 1 - 1e-15)],
            **finite(lambda p: [1 - p, p]),
            edges=[
                *outside((0.3,), last=1),
                ((0,), 0, 0, 0, -INF),
                ((0,), 1, -INF, 0, -INF),
                ((1,), 0, -INF, -INF, 0),
                ((1,), 1, 0, 0, -INF),
                ((0.25,), 0.5, -INF, math.log(0.75), math.log(0.25)),
            ],
            invalid=[(-0.1,), (1.1,), (math.nan,)],
            draws=[(0.3,), (0,), (1,)],
        ),
        Row(
            "Bernoulli",
            "logit_p",
            cases=[((eta,), [0, 1]) for eta in (-1e15, -800, -40, -1, 0, 1e-10, 3, 40, 800)],
            **finite(lambda eta: [expit(-eta), expit(eta)]),
            edges=[((INF,), 1, 0, 0, -INF), ((INF,), 0, -INF, -INF, 0), ((-INF,), 0, 0, 0, -INF)],
            invalid=[(math.nan,)],
            draws=[(-1.2,)],
        ),
        Row(
            "Geometric",
            "p",
            lambda k, p: mp.log(p) + (k - 1) * mp.log1p(-p),
            [((0.3,), [1, 2, 50, 1e15]), ((1e-20,), [1, 1e19]), ((1 - 1e-15,), [1, 3])],
            lambda k, p: from_hazard(-k * mp.log1p(-p)),
            edges=[*outside((0.3,), first=1), ((1,), 1, 0, 0, -INF), ((1,), 2, -INF, 0, -INF)],
            invalid=[(0,), (1.1,)],
            draws=[(0.3,), (1,), (1e-15,)],
            fixed="x",
        ),
        Row(
            "DiscreteUniform",
            "lower upper",
            lambda k, lower, upper: -mp.log(upper - lower + 1),
            [((-2, 5), [-2, 0, 4, 5]), ((3, 3), [3]), ((0, 1e15), [0, 1e15 - 1])],
            lambda k, lower, upper: (
                (k - lower + 1) / (upper - lower + 1),
                (upper - k) / (upper - lower + 1),
            ),
            edges=outside((-2, 5), first=-2, last=5),
            invalid=[(2, 1), (0, INF)],
            draws=[(-2, 5), (3, 3)],
            fixed="x lower upper",
        ),
        Row(
            "Categorical",
            "p",
            lambda k, p: mp.log(normalised(p)[int(k)]),
            [(([0.1, 0.2, 0.3, 0.4],), EVERY), (([1e-200, 0.5, 0.5, 1e-30],), EVERY)],
            lambda k, p: split(normalised(p), k),
            edges=[
                *outside(([0.25] * 4,), last=3),
                (([0, 1, 0, 0],), 0, -INF, -INF, 0),
                (([0, 1, 0, 0],), 1, 0, 0, -INF),
            ],
            invalid=[([0.5, 0.6, -0.1, 0],), ([0.5, 0.6, 0.1, 0],), ([math.nan, 1, 0, 0],)],
            draws=[([0.1, 0.2, 0.3, 0.4],), ([0, 0.5, 0.5 - 1e-9, 0],)],
            fixed="x",
        ),
        Row(
            "Categorical",
            "logit_p",
            cases=[(([0, 0, 0, 0],), [1]), (([1, -2, 0.5, 3],), EVERY), (([1000, 1040, -800, 990],), EVERY)],
            **finite(lambda eta: normalised([mp.exp(value) for value in eta])),
            edges=[(([-INF, 2, -INF, -INF],), 0, -INF, -INF, 0), (([-INF, 2, -INF, -INF],), 1, 0, 0, -INF)],
            invalid=[([math.nan, 1, 0, 0],), ([-INF] * 4,), ([INF, 0, 0, 0],)],
            draws=[([1, -2, 0.5, -INF],)],
        ),
        Row(
            "OrderedLogistic",
            "eta cutpoints",
            cases=[(parameters, EVERY) for parameters in ORDINAL],
            **finite(lambda *parameters: between_cutpoints(expit, *parameters)),
            edges=outside((0, CUTS), last=3),
            invalid=[(0, [1, 0, 2]), (math.nan, CUTS)],
            draws=[(0.3, CUTS)],
        ),
        Row(
            "OrderedProbit",
            "eta cutpoints sigma",
            cases=[((*parameters, 1.5), EVERY) for parameters in ORDINAL]
            + [((0.3, CUTS, 1e12), EVERY), ((0.3, CUTS, 80), [1, 2]), ((1e17, CUTS, 1), [1])],
            **finite(lambda *parameters: between_cutpoints(mp.ncdf, *parameters)),
            edges=outside((0, CUTS, 1), last=3),
            invalid=[(0, [1, 0, 2], 1), (0, CUTS, 0)],
            draws=[(0.3, CUTS, 1.5)],
        ),
        Row(
            "BetaBinomial",
            "alpha beta n",
            beta_binomial_logp,
            [
                ((2, 3.5, 10), [0, 4, 9, 10]),
                ((1e-10, 1e-3, 6), [0, 3, 6]),
                ((1e15, 3e15, 12), [0, 3, 11]),
                ((0.5, 1e10, 40), [0, 1, 39]),
            ],
            lambda k, a, b, n: split((mp.exp(beta_binomial_logp(j, a, b, n)) for j in range(int(n) + 1)), k),
            edges=[*outside((2, 3, 5), last=5), ((2, 3, 0), 0, 0, 0, -INF)],
            invalid=[(0, 1, 3), (1, -1, 3), (1, 1, -1), (1, 1, 2.5)],
            draws=[(2, 3.5, 10), (1e-5, 2e-5, 4)],
            fixed="x",
            constant="n",
            slack=1e-12,
        ),
        Row(
            "BetaBinomial",
            "alpha beta n",
            beta_binomial_logp,
            [
                ((2, 3.5, 1e15), [0, 7, 4e14, 1e15]),
                ((1e10, 1e10, 1e10), [5e9 + 1e5, 1e9]),
                ((1e-10, 4, 1e6), [0, 5]),
                ((2, 3, 7), [0, 3, 7]),
            ],
            edges=[((2, 3, 0), 0, 0)],
            fixed="x n",
            label="any-n",
            slack=5e-11,
        ),
    ],
    "poisson": [
        Row(
            "Poisson",
            "mu",
            poisson_logp,
            [
                ((3.5,), [0, 1, 4, 30, 1000, 1e15]),
                ((1e-10,), [0, 1, 50]),
                ((900,), [0, 880, 1000]),
                ((1e15,), [3]),
            ],
            lambda k, mu: gamma_tails(k + 1, mu)[::-1],
            density_cases=[((1e10,), [1e10, 1e10 + 1e5]), ((1e15,), [1e15 - 5e7])],
            edges=[*outside((2,)), ((0,), 0, 0, 0, -INF), ((0,), 1, -INF, 0, -INF), ((2,), 0.5, -INF, -2)],
            invalid=[(-1,), (math.nan,)],
            draws=[(3.5,), (0,), (1e12,), (1e16,)],
            fixed="x",
        ),
        Row(
            "Poisson",
            "log_mu",
            lambda k, eta: poisson_logp(k, mp.exp(eta)),
            [((1.2,), [0, 3, 200]), ((-800,), [0, 2]), ((-712,), [0]), ((0,), [1]), ((40,), [5])],
            lambda k, eta: gamma_tails(k + 1, mp.exp(eta))[::-1],
            edges=[((-INF,), 0, 0, 0, -INF), ((-INF,), 1, -INF, 0, -INF), ((800,), 1, -INF, -INF, 0)],
            invalid=[(math.nan,)],
            draws=[(1.2,)],
            fixed="x",
        ),
    ],
    "binomial": [
        Row(
            "Binomial",
            "n p",
            lambda k, n, p: binomial_logp(k, n, p, 1 - p),
            [
                ((10, 0.3), [0, 3, 9, 10]),
                ((5, 1e-200), [0, 1, 5]),
                ((5, 1 - 1e-15), [0, 4, 5]),
                ((1000, 0.5), [0, 480, 500, 990]),
                ((1e15, 2e-15), [0, 2, 100]),
            ],
            lambda k, n, p: binomial_tails(k, n, p, 1 - p),
            density_cases=[((1e10, 0.3), [3e9 - 2e4, 3e9 + 1e5]), ((1e15, 0.5), [5e14 + 1e7, 1e15])],
            edges=[
                *outside((5, 0.3), last=5),
                ((5, 0), 0, 0, 0, -INF),
                ((5, 0), 1, -INF, 0, -INF),
                ((5, 1), 5, 0, 0, -INF),
                ((5, 1), 4, -INF, -INF, 0),
                ((0, 0.3), 0, 0, 0, -INF),
                ((0, 0), 0, 0, 0, -INF),
                ((0, 1), 0, 0, 0, -INF),
            ],
            invalid=[(5, -0.1), (5, 1.1), (-1, 0.5), (2.5, 0.5)],
            draws=[(10, 0.3), (0, 0.3), (5, 1), (1e12, 0.4)],
            fixed="x n",
        ),
        Row(
            "Binomial",
            "n logit_p",
            lambda k, n, eta: binomial_logp(k, n, expit(eta), expit(-eta)),
            [((8, eta), [0, 5, 8]) for eta in (-800, -1, 0, 40, 800)],
            lambda k, n, eta: binomial_tails(k, n, expit(eta), expit(-eta)),
            edges=[((5, INF), 5, 0, 0, -INF), ((5, INF), 2, -INF, -INF, 0), ((5, -INF), 3, -INF, 0, -INF)],
            invalid=[(5, math.nan)],
            draws=[(10, 0.8), (1e15, 35)],
            fixed="x n",
        ),
    ],
    "negative-binomial": [
        Row(
            "NegativeBinomial",
            "mu alpha",
            by_mean(failures_logp),
            [
                ((4, 2.5), [0, 1, 5, 200, 1e15]),
                ((1e-10, 3), [0, 2]),
                ((4, 1e-10), [0, 1, 1e12]),
                ((4, 1e15), [0, 3, 100]),
                ((1e15, 0.7), [0, 9, 3e15]),
                ((500, 800), [0, 520, 5000]),
            ],
            by_mean(failures_tails),
            density_cases=[((1e10, 1e10), [1e10 + 1e5]), ((1e10, 1e15), [1e10 - 1e5])],
            edges=[*outside((2, 3)), ((0, 3), 0, 0, 0, -INF), ((0, 3), 1, -INF, 0, -INF)],
            invalid=[(-1, 1), (1, 0), (1, -1)],
            draws=[(4, 2.5), (4, 1e15), (0, 1), (3, 0.01)],
            fixed="x",
        ),
        Row(
            "NegativeBinomial",
            "log_mu alpha",
            lambda k, eta, alpha: by_mean(failures_logp)(k, mp.exp(eta), alpha),
            [((eta, 2.5), [0, 4]) for eta in (-800, 0, 1.3, 800)] + [((1, 1e15), [2])],
            lambda k, eta, alpha: by_mean(failures_tails)(k, mp.exp(eta), alpha),
            edges=[((-INF, 3), 0, 0, 0, -INF), ((-INF, 3), 2, -INF, 0, -INF)],
            invalid=[(math.nan, 1), (0, 0)],
            draws=[(1.3, 2.5)],
            fixed="x",
        ),
        Row(
            "NegativeBinomial",
            "p n",
            lambda k, p, n: failures_logp(k, n, p, 1 - p),
            [((0.3, 2.5), [0, 4, 900]), ((1e-200, 2), [3]), ((1 - 1e-15, 1e15), [0, 2])],
            edges=[((1, 3), 0, 0), ((1, 3), 1, -INF)],
            invalid=[(0, 1), (1.1, 1), (0.5, 0)],
            draws=[(0.3, 2.5), (1, 2)],
            fixed="x",
        ),
    ],
}
