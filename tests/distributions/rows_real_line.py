"""Rows of the distributions on the whole real line."""

import math

import mpmath as mp

from tests.distributions.references import (
    beta_tails,
    falling_integral,
    from_hazard,
    log_beta,
    normal_tails,
    remembered,
)
from tests.distributions.table import Row

INF = math.inf


def ends(parameters):
    return [(parameters, -INF, -INF, -INF, 0), (parameters, INF, -INF, 0, -INF)]


def normal_logp(x, mu, sigma):
    return -(((x - mu) / sigma) ** 2) / 2 - mp.log(sigma * mp.sqrt(2 * mp.pi))


def student_logp(x, nu, mu, sigma):
    z = (x - mu) / sigma
    return -(nu + 1) / 2 * mp.log1p(z * z / nu) - log_beta(nu / 2, 0.5) - mp.log(mp.sqrt(nu) * sigma)


def folded_student_tails(z, nu):
    return beta_tails(mp.mpf(0.5), nu / 2, z * z / (nu + z * z), nu / (nu + z * z))


def student_tails(x, nu, mu, sigma):
    tail = folded_student_tails((x - mu) / sigma, nu)[1] / 2
    return (tail, 1 - tail) if x < mu else (1 - tail, tail)


@remembered
def wedge(h, a):
    """2 (T(h, inf) - T(h, a)) for Owen's T, from the integral that defines it."""
    stretch = 1 + a * a
    if h * h * stretch > 25:
        integral = falling_integral(
            lambda u: mp.exp(-h * h * u * (a + u / 2)) / (1 + (a + u) ** 2), h * h * a, h * h
        )
        return integral * mp.exp(-h * h * stretch / 2) / mp.pi
    # With the exponential expanded, term k holds the integral of (1 + t²)^(k - 1) from 0 to a.
    total, factor, integral, k = mp.atan(a), -h * h / 2, a, 1
    while abs(factor * integral) > mp.eps:
        total += factor * integral
        integral = (a * stretch**k + 2 * k * integral) / (2 * k + 1)
        k += 1
        factor *= -h * h / (2 * k)
    return mp.ncdf(-h) - total / mp.pi


def skew_tails(x, alpha, mu, sigma):
    z = (x - mu) / sigma
    if alpha < 0:
        return skew_tails(-z, -alpha, 0, 1)[::-1]
    thin = wedge(abs(z), alpha)
    return (thin, 1 - thin) if z <= 0 else (mp.erf(z / mp.sqrt(2)) + thin, 2 * mp.ncdf(-z) - thin)


def skew_logp(x, alpha, mu, sigma):
    return normal_logp(x, mu, sigma) + mp.log(2 * mp.ncdf(alpha * (x - mu) / sigma))


def laplace_tails(x, mu, b):
    tail = mp.exp(-abs(x - mu) / b) / 2
    return (tail, 1 - tail) if x < mu else (1 - tail, tail)


LOCATION_SCALE = [
    ((0, 1), [-1e8, -500, -40, -5, -1e-9, 1e-20, 0.3, 8, 30, 40, 800, 1e8]),
    ((-2.5, 0.3), [-4, -2.4, 1]),
    ((1e-9, 1e-10), [0, 1.2e-9]),
    ((1e15, 1e15), [-3e15, 1.1e15]),
]
CENTRE = [((0, 1), [0]), ((2, 3), [2])]
BAD_SCALE = [(0, 0), (0, -1), (math.nan, 1), (0, math.nan)]

GROUPS = {
    "location-scale": [
        Row(
            "Normal",
            "mu sigma",
            normal_logp,
            LOCATION_SCALE + CENTRE,
            lambda x, mu, sigma: normal_tails((x - mu) / sigma),
            edges=ends((0, 1)),
            invalid=BAD_SCALE,
            draws=[(-2, 3)],
        ),
        Row(
            "Normal",
            "mu tau",
            lambda x, mu, tau: normal_logp(x, mu, tau**-0.5),
            [((1, 4), [-30, 0.5, 2])],
            invalid=BAD_SCALE,
        ),
        Row(
            "Cauchy",
            "alpha beta",
            lambda x, alpha, beta: student_logp(x, mp.mpf(1), alpha, beta),
            [*LOCATION_SCALE, *CENTRE, ((0, 1), [-1e200, -1e16, 1e16, 1e200])],
            lambda x, alpha, beta: (mp.atan2(beta, alpha - x) / mp.pi, mp.atan2(beta, x - alpha) / mp.pi),
            edges=[*ends((0, 1)), ((0, 1), -1e16, None, -37.98609137375413)],
            invalid=BAD_SCALE,
            draws=[(-2, 3)],
        ),
        Row(
            "Laplace",
            "mu b",
            lambda x, mu, b: -abs(x - mu) / b - mp.log(2 * b),
            LOCATION_SCALE,
            laplace_tails,
            edges=[*ends((0, 1)), ((1, 2), 1, -math.log(4), -math.log(2), -math.log(2))],
            invalid=BAD_SCALE,
            draws=[(-2, 3)],
        ),
        Row(
            "Logistic",
            "mu s",
            lambda x, mu, s: -mp.log(4 * s * mp.cosh((x - mu) / (2 * s)) ** 2),
            LOCATION_SCALE + CENTRE,
            lambda x, mu, s: (1 / (1 + mp.exp((mu - x) / s)), 1 / (1 + mp.exp((x - mu) / s))),
            edges=ends((0, 1)),
            invalid=BAD_SCALE,
            draws=[(-2, 3)],
        ),
        Row(
            "Gumbel",
            "mu beta",
            lambda x, mu, beta: (mu - x) / beta - mp.exp((mu - x) / beta) - mp.log(beta),
            [((0, 1), [-40, -5, -1e-9, 0, 0.3, 8, 30, 40, 800, 1e8]), *LOCATION_SCALE[1:]],
            lambda x, mu, beta: from_hazard(mp.exp((mu - x) / beta))[::-1],
            edges=[*ends((0, 1)), ((0, 1), -800, -INF, -INF, 0)],
            invalid=BAD_SCALE,
            draws=[(-2, 3)],
        ),
        Row(
            "SkewNormal",
            "alpha mu sigma",
            skew_logp,
            [
                ((3, 0, 1), [-40, -2, 0, 0.5, 9]),
                ((-0.4, 1, 2), [-60, 0, 2, 70]),
                ((0, 0, 1), [-1, 0, 3]),
                ((1e-10, 0, 1), [-6, 3.1e10]),
                ((1e6, 0, 1), [-1e-3, -1e-6, 2e-6]),
                ((-1e15, 0, 1), [3e-15]),
            ],
            skew_tails,
            edges=ends((2, 0, 1)) + ends((0, 0, 1)),
            invalid=[(1, 0, 0), (math.nan, 0, 1)],
            draws=[(3, 1, 2), (-0.7, 0, 1), (1e200, 0, 1)],
        ),
        Row(
            "SkewNormal",
            "alpha mu tau",
            lambda x, alpha, mu, tau: skew_logp(x, alpha, mu, tau**-0.5),
            [((2, 1, 4), [-3, 2])],
            invalid=[(1, 0, -1)],
        ),
        Row(
            "Flat",
            "",
            lambda x: mp.mpf(0),
            [((), [-1e300, 0, 2])],
        ),
    ],
    "student": [
        Row(
            "StudentT",
            "nu mu sigma",
            student_logp,
            [
                ((3, 0, 1), [-1e200, -1e16, -1e5, -2, -1e-200, 0, 1e-7, 1e-4, 0.5, 40, 1e50]),
                ((0.3, -2, 0.5), [-1e9, -2.1, 7]),
                ((1e-10, 0, 1), [-1e30, -1e-6, 1]),
                ((400, 0, 1), [-100, -15, 1, 25]),
                ((1e10, 0, 1), [-40, 1, 1e6]),
                ((1e16, 0, 1), [-40, -1e-3, 0, 1, 6]),
            ],
            student_tails,
            edges=[*ends((3, 0, 1)), ((1e16, 0, 1), 1, -1.418938533204673)],
            invalid=[(0, 0, 1), (-1, 0, 1), (3, 0, 0)],
            draws=[(2.5, -2, 3), (0.1, 0, 1), (1e16, 0, 1)],
        ),
        Row(
            "StudentT",
            "nu mu lam",
            lambda x, nu, mu, lam: student_logp(x, nu, mu, lam**-0.5),
            [((4, 1, 9), [-3, 2])],
            invalid=[(4, 0, -1)],
        ),
    ],
}
