"""Tail probabilities in mpmath, as pairs (lower, upper) of which the smaller has all its digits."""

import mpmath as mp


def from_lower(lower):
    return lower, 1 - lower


def from_upper(upper):
    return 1 - upper, upper


def from_hazard(hazard):
    """The tails when the survival function is exp(-hazard)."""
    return -mp.expm1(-hazard), mp.exp(-hazard)


def normal_tails(z):
    return mp.ncdf(z), mp.ncdf(-z)


def log_beta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def log_choose(n, k):
    return mp.loggamma(n + 1) - mp.loggamma(k + 1) - mp.loggamma(n - k + 1)


def _series(ratio):
    """1 + r(0) + r(0) r(1) + ..., for positive ratios."""
    total = term = mp.mpf(1)
    k = 0
    while term > total * mp.eps:
        term *= ratio(k)
        total += term
        k += 1
    return total


def gamma_tails(a, x):
    if x < a + 40:
        front = mp.exp(a * mp.log(x) - x - mp.loggamma(a + 1))
        return from_lower(front * _series(lambda k: x / (a + 1 + k)))
    return from_upper(mp.gammainc(a, x, mp.inf, regularized=True))


def beta_tails(a, b, x, y):
    """The tails of Beta(a, b) at x, where y = 1 - x. DLMF 8.17.8, from the side that converges sooner."""
    if x > y:
        return beta_tails(b, a, y, x)[::-1]
    front = mp.exp(a * mp.log(x) + b * mp.log1p(-x) - log_beta(a, b))
    if (a + b) * x > a and front < 1e-25:
        return from_upper(front / b * _fraction(b, a, y))
    return from_lower(front / a * _series(lambda k: (a + b + k) * x / (a + 1 + k)))


def _fraction(a, b, x):
    """The continued fraction of DLMF 8.17.22, by Lentz's method."""
    value, c, d, k = mp.mpf(1), mp.mpf(1), mp.mpf(0), 0
    while True:
        before = value
        odd = -(a + k) * (a + b + k) * x / ((a + 2 * k) * (a + 2 * k + 1))
        k += 1
        for term in (odd, k * (b - k) * x / ((a + 2 * k - 1) * (a + 2 * k))):
            c, d = 1 + term / c, 1 / (1 + term * d)
            value *= c * d
        if abs(value / before - 1) < 1e-65:
            return 1 / value
