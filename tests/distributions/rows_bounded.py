"""Rows of the continuous distributions with two bounds."""

import math

import mpmath as mp

from tests.distributions.references import beta_tails, log_beta
from tests.distributions.table import Row

INF, LOG_2 = math.inf, math.log(2)


def beta_logp(x, alpha, beta):
    return (alpha - 1) * mp.log(x) + (beta - 1) * mp.log1p(-x) - log_beta(alpha, beta)


def beta_by_mean_logp(x, mu, nu):
    return beta_logp(x, mu * nu, (1 - mu) * nu)


def outside(parameters, lower, upper):
    return [(parameters, x, -INF, -INF, 0) for x in (-INF, lower - 1)] + [
        (parameters, x, -INF, 0, -INF) for x in (INF, upper + 1)
    ]


GROUPS = {
    "bounded": [
        Row(
            "Beta",
            "alpha beta",
            beta_logp,
            [
                ((2.5, 4), [1e-200, 1e-5, 0.3, 0.5, 0.9, 1 - 1e-15]),
                ((1, 1), [0.25]),
                ((1e-10, 0.3), [1e-200, 0.6]),
                ((1e-10, 1e-10), [0.2]),
                ((500, 300), [0.01, 0.6, 0.66, 0.99]),
                ((3, 1e15), [1e-20, 2e-15, 1e-12, 0.4]),
                ((1e10, 2), [0.3, 1 - 3e-10]),
                ((1e10, 1e10), [0.2]),
            ],
            lambda x, alpha, beta: beta_tails(alpha, beta, x, 1 - x),
            density_cases=[((1e10, 1e10), [0.5, 0.500004]), ((1e15, 3e15), [0.25 + 1e-8])],
            edges=[
                *outside((2, 3), 0, 1),
                ((1, 2), 0, LOG_2, -INF, 0),
                ((2, 1), 1, LOG_2, 0, -INF),
                ((2, 3), 0, -INF, -INF, 0),
                ((2, 3), 1, -INF, 0, -INF),
                ((0.5, 0.5), 0, INF, -INF, 0),
                ((0.5, 0.5), 1, INF, 0, -INF),
            ],
            invalid=[(0, 1), (1, 0), (-1, -1), (math.nan, 1)],
            draws=[(2.5, 4), (0.3, 0.5), (1e-3, 2e-3), (1e-10, 3e-10), (1e10, 2e10)],
        ),
        Row(
            "Beta",
            "mu nu",
            beta_by_mean_logp,
            [((0.3, 7), [0.01, 0.5]), ((0.3, 1e10), [0.30001])],
            invalid=[(0, 1), (1, 1), (1.5, 1), (0.5, 0), (0.5, -1)],
        ),
        Row(
            "Beta",
            "mu sigma",
            lambda x, mu, sigma: beta_by_mean_logp(x, mu, mu * (1 - mu) / sigma**2 - 1),
            [((0.3, 0.1), [0.01, 0.5])],
            invalid=[(0.5, 0.5), (0.5, 0.7), (0.5, -0.1), (2, 0.1)],
        ),
        Row(
            "Uniform",
            "lower upper",
            lambda x, lower, upper: -mp.log(upper - lower),
            [
                ((0, 1), [1e-15, 0.3, 1 - 1e-15]),
                ((1e-200, 1), [3e-200]),
                ((-1e15, 0), [-1e-10, -7e14]),
                ((2, 2 + 1e-10), [2 + 3e-11]),
            ],
            lambda x, lower, upper: ((x - lower) / (upper - lower), (upper - x) / (upper - lower)),
            edges=[*outside((1, 3), 1, 3), ((1, 3), 1, -LOG_2, -INF, 0), ((1, 3), 3, -LOG_2, 0, -INF)],
            invalid=[(1, 1), (2, 1), (0, INF), (math.nan, 1)],
            draws=[(-2, 3)],
        ),
        Row(
            "VonMises",
            "mu kappa",
            lambda x, mu, kappa: kappa * mp.cos(x - mu) - mp.log(2 * mp.pi * mp.besseli(0, kappa)),
            [
                ((0.5, 2), [-math.pi, -1, 0.5, math.pi]),
                ((7, 1e-10), [1]),
                ((-3, 800), [3, -2.9]),
                ((0, 1e15), [3e-8, 2]),
            ],
            edges=[((0, 1), x, -INF) for x in (-INF, -3.2, 3.2, INF)] + [((0, 0), 1, -math.log(2 * math.pi))],
            invalid=[(0, -1), (INF, 1)],
            draws=[(3, 2), (-8, 0.3)],
        ),
    ]
}
