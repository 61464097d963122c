"""Rows of the distributions with a lower bound."""

import math

import mpmath as mp

from tests.distributions.references import from_hazard, gamma_tails, normal_tails, remembered
from tests.distributions.rows_real_line import folded_student_tails, normal_logp, student_logp
from tests.distributions.table import Row

INF, LOG_2 = math.inf, math.log(2)


def ends(parameters, at_bound, bound=0):
    return [
        (parameters, -INF, -INF, -INF, 0),
        (parameters, bound - 1, -INF, -INF, 0),
        (parameters, bound, at_bound, -INF, 0),
        (parameters, INF, -INF, 0, -INF),
    ]


def gamma_logp(x, alpha, beta):
    return alpha * mp.log(beta) + (alpha - 1) * mp.log(x) - beta * x - mp.loggamma(alpha)


def inverse_gamma_logp(x, alpha, beta):
    return gamma_logp(1 / x, alpha, beta) - 2 * mp.log(x)


def wald_logp(x, mu, lam, alpha=0):
    x = x - alpha
    return mp.log(lam / (2 * mp.pi * x**3)) / 2 - lam * (x - mu) ** 2 / (2 * mu**2 * x)


@remembered
@mp.extradps(300)  # far out, the upper tail is what little is left of a difference
def wald_tails(x, mu, lam, alpha):
    x = x - alpha
    root = mp.sqrt(lam / x)
    lower, upper = normal_tails(root * (x / mu - 1))
    reflected = mp.exp(2 * lam / mu) * mp.ncdf(-root * (x / mu + 1))
    return lower + reflected, upper - reflected


SCALE = [
    ((1,), [1e-200, 1e-20, 1e-5, 0.4, 2, 30, 40, 800, 1e16]),
    ((0.3,), [0.1, 5]),
    ((1e-10,), [3e-10, 1e9]),
    ((1e15,), [1e-16, 2e15]),
]
BAD_SCALE = [(0,), (-1,), (math.nan,)]
BAD_PAIR = [(0, 1), (-1, 1), (1, 0), (1, -1), (-1, -1), (math.nan, 1)]

GROUPS = {
    "positive": [
        Row(
            "HalfNormal",
            "sigma",
            lambda x, sigma: mp.log(2) + normal_logp(x, 0, sigma),
            SCALE,
            lambda x, sigma: (mp.erf(x / sigma / mp.sqrt(2)), mp.erfc(x / sigma / mp.sqrt(2))),
            edges=ends((1,), math.log(2 / math.pi) / 2),
            invalid=BAD_SCALE,
            draws=[(3,)],
        ),
        Row(
            "HalfNormal",
            "tau",
            lambda x, tau: mp.log(2) + normal_logp(x, 0, tau**-0.5),
            [((4,), [0.3, 9])],
            invalid=BAD_SCALE,
        ),
        Row(
            "HalfCauchy",
            "beta",
            lambda x, beta: mp.log(2 * beta / (mp.pi * (beta**2 + x**2))),
            [*SCALE, ((2,), [1e200])],
            lambda x, beta: (2 * mp.atan(x / beta) / mp.pi, 2 * mp.atan(beta / x) / mp.pi),
            edges=ends((1,), math.log(2 / math.pi)),
            invalid=BAD_SCALE,
            draws=[(3,)],
        ),
        Row(
            "Exponential",
            "lam",
            lambda x, lam: mp.log(lam) - lam * x,
            SCALE,
            lambda x, lam: from_hazard(lam * x),
            edges=ends((2,), LOG_2),
            invalid=BAD_SCALE,
            draws=[(3,)],
        ),
        Row(
            "Exponential",
            "scale",
            lambda x, scale: -mp.log(scale) - x / scale,
            [((4,), [0.3, 900])],
            lambda x, scale: from_hazard(x / scale),
            invalid=BAD_SCALE,
            draws=[(3,)],
        ),
        Row(
            "LogNormal",
            "mu sigma",
            lambda x, mu, sigma: normal_logp(mp.log(x), mu, sigma) - mp.log(x),
            [((0, 1), [1e-200, 0.4, 1, 30, 1e200]), ((-3, 1e-10), [0.05]), ((2, 1e15), [1e-9])],
            lambda x, mu, sigma: normal_tails((mp.log(x) - mu) / sigma),
            edges=ends((0, 1), -INF),
            invalid=[(0, 0), (0, -1)],
            draws=[(-1, 2)],
        ),
        Row(
            "LogNormal",
            "mu tau",
            lambda x, mu, tau: normal_logp(mp.log(x), mu, tau**-0.5) - mp.log(x),
            [((1, 4), [0.3, 9])],
            invalid=[(0, 0), (0, -1)],
        ),
        Row(
            "Weibull",
            "alpha beta",
            lambda x, alpha, beta: mp.log(alpha / x) + alpha * mp.log(x / beta) - (x / beta) ** alpha,
            [
                ((3, 1), [1e-200, 1e-10, 1e-4, 0.5, 1, 4, 1e5]),
                ((0.4, 7), [1e-200, 2, 1e200]),
                ((1e-10, 1e15), [1e-30, 5]),
                ((1e10, 2), [1, 2 - 3e-10]),
            ],
            lambda x, alpha, beta: from_hazard((x / beta) ** alpha),
            edges=[
                *ends((3, 1), -INF),
                *ends((1, 2), -LOG_2),
                *ends((0.5, 1), INF),
                ((3, 1), 1e-10, None, -69.07755278982137),
                ((3, 1), 1e200, -INF, 0, -INF),
            ],
            invalid=BAD_PAIR,
            draws=[(1.7, 3), (0.1, 1)],
        ),
        Row(
            "Pareto",
            "alpha m",
            lambda x, alpha, m: mp.log(alpha / x) + alpha * mp.log(m / x),
            [
                ((3, 2), [2 + 1e-12, 2.5, 40, 1e200]),
                ((1e-10, 1e-10), [1, 1e300]),
                ((1e15, 1), [1 + 1e-15, 3]),
            ],
            lambda x, alpha, m: from_hazard(alpha * mp.log(x / m)),
            edges=ends((4, 2), LOG_2, bound=2),
            invalid=BAD_PAIR,
            draws=[(2.5, 3)],
        ),
        Row(
            "Wald",
            "mu lam alpha",
            wald_logp,
            [
                ((1, 1, 0), [1e-20, 1e-3, 0.3, 1, 2, 8, 50, 3000, 1e20]),
                ((2, 30, 1.5), [1.6, 3, 4, 100]),
                ((1, 1e-10, 0), [1e-12, 1e-9, 0.5, 7, 1e13]),
                ((1, 1e10, 0), [0.5, 1 - 1e-5, 1 + 3e-5, 2]),
                ((1e15, 2, 0), [0.1, 1e9]),
            ],
            wald_tails,
            edges=ends((1, 2, 0), -INF) + ends((1, 2, 3), -INF, bound=3),
            invalid=[(0, 1, 0), (1, 0, 0), (1, -1, 0), (1, 1, -1)],
            draws=[(2, 3, 1), (1e10, 1e-10, 0), (1, 1e10, 0)],
        ),
        Row("Wald", "mu", lambda x, mu: wald_logp(x, mu, 1), [((2,), [0.5])]),
        Row(
            "Wald",
            "mu phi",
            lambda x, mu, phi: wald_logp(x, mu, mu * phi),
            [((2, 3), [0.5])],
            invalid=BAD_PAIR,
        ),
        Row(
            "Wald",
            "lam phi",
            lambda x, lam, phi: wald_logp(x, lam / phi, lam),
            [((2, 3), [0.5])],
            invalid=BAD_PAIR,
        ),
        Row("HalfFlat", "", lambda x: mp.mpf(0), [((), [1e-300, 2])], edges=[((), -1, -INF)]),
    ],
    "gamma": [
        Row(
            "Gamma",
            "alpha beta",
            gamma_logp,
            [
                ((2.5, 3), [1e-200, 1e-5, 0.7, 0.9, 5, 300, 1e16]),
                ((0.2, 1e-10), [1e-200, 1, 1e12]),
                ((1e-10, 1), [1e-200, 0.5, 50]),
                ((300, 1e15), [1e-14, 2.9e-13, 3.5e-13, 1e-11]),
                ((1e10, 1), [1e9, 2e10]),
            ],
            lambda x, alpha, beta: gamma_tails(alpha, beta * x),
            density_cases=[
                ((1e10, 1), [1e10, 1e10 + 2e5]),
                ((1e10, 1e10), [1 - 3e-5, 1.1]),
                ((1e15, 2), [5e14 + 1e7]),
                ((0.5, 1e-200), [1e-200]),
            ],
            edges=[
                *ends((3, 1), -INF),
                *ends((1, 2), LOG_2),
                *ends((0.5, 1), INF),
                ((3, 1e200), 1e200, -INF, 0),
            ],
            invalid=BAD_PAIR,
            draws=[(2.5, 3), (0.05, 1), (1e-3, 1e-3), (1e10, 2)],
        ),
        Row(
            "Gamma",
            "mu sigma",
            lambda x, mu, sigma: gamma_logp(x, mu**2 / sigma**2, mu / sigma**2),
            [((2, 0.5), [0.1, 2.5]), ((1, 1e-5), [1 + 1e-5])],
            invalid=BAD_PAIR,
        ),
        Row(
            "InverseGamma",
            "alpha beta",
            inverse_gamma_logp,
            [
                ((2.5, 3), [1e-16, 1e-3, 1, 9, 1e200]),
                ((1e-10, 1e-10), [1e-11, 4]),
                ((300, 1e15), [3e12, 1e14]),
            ],
            lambda x, alpha, beta: gamma_tails(alpha, beta / x)[::-1],
            density_cases=[((1e10, 1e10), [1 - 3e-5, 1.1]), ((1e15, 1e15), [1 + 1e-7])],
            edges=ends((3, 1), -INF) + ends((0.5, 1), -INF),
            invalid=BAD_PAIR,
            draws=[(2.5, 3), (1e-3, 1e-3)],
        ),
        Row("InverseGamma", "alpha", lambda x, alpha: inverse_gamma_logp(x, alpha, 1), [((2,), [0.5])]),
        Row(
            "InverseGamma",
            "mu sigma",
            lambda x, mu, sigma: inverse_gamma_logp(x, 2 + (mu / sigma) ** 2, mu * (1 + (mu / sigma) ** 2)),
            [((2, 0.5), [0.1, 2.5])],
            invalid=BAD_PAIR,
        ),
        Row(
            "ChiSquared",
            "nu",
            lambda x, nu: gamma_logp(x, nu / 2, mp.mpf(0.5)),
            [((3,), [1e-30, 2, 3000]), ((1e-10,), [1])],
            lambda x, nu: gamma_tails(nu / 2, x / 2),
            density_cases=[((1e15,), [1e15 + 5e7])],
            edges=ends((2,), -LOG_2),
            invalid=BAD_SCALE,
            draws=[(3,)],
        ),
    ],
    "half-student": [
        Row(
            "HalfStudentT",
            "nu sigma",
            lambda x, nu, sigma: mp.log(2) + student_logp(x, nu, 0, sigma),
            [
                ((3, 2), [1e-200, 1e-7, 0.5, 40, 1e200]),
                ((1e-10, 1), [1e-6, 1e30]),
                ((1e16, 1), [1e-3, 1, 40]),
            ],
            lambda x, nu, sigma: folded_student_tails(x / sigma, nu),
            edges=ends((1, 1), math.log(2 / math.pi)),
            invalid=BAD_PAIR,
            draws=[(2.5, 3)],
        ),
        Row(
            "HalfStudentT",
            "nu lam",
            lambda x, nu, lam: mp.log(2) + student_logp(x, nu, 0, lam**-0.5),
            [((3, 4), [0.5])],
            invalid=BAD_PAIR,
        ),
    ],
}
