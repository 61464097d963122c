"""Tail probabilities in mpmath, as pairs (lower, upper) of which the smaller has all its digits."""

import itertools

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


def _fraction(first, terms):
    """1 / (first + a1 / (b1 + a2 / (b2 + ...))) for pairs (a, b), by Lentz's method."""
    value = c = mp.mpf(first)
    d, settled = 0, 0
    for a, b in terms:
        c, d = b + a / c, 1 / (b + a * d)
        value *= c * d
        settled = settled + 1 if abs(c * d - 1) < 1e-65 else 0
        if settled == 2:
            return 1 / value


def gamma_tails(a, x):
    front = mp.exp(a * mp.log(x) - x - mp.loggamma(a))
    if x < a + 40:
        return from_lower(front / a * _series(lambda k: x / (a + 1 + k)))
    terms = ((k * (a - k), x + 2 * k + 1 - a) for k in itertools.count(1))
    return from_upper(front * _fraction(x + 1 - a, terms))


def beta_tails(a, b, x, y):
    """The tails of Beta(a, b) at x, where y = 1 - x. A series, or far out a continued fraction."""
    if x > y:
        return beta_tails(b, a, y, x)[::-1]
    front = mp.exp(a * mp.log(x) + b * mp.log1p(-x) - log_beta(a, b))
    if (a + b) * x > a and front < 1e-25:
        return from_upper(front / b * _fraction(1, _beta_terms(b, a, y)))
    return from_lower(front / a * _series(lambda k: (a + b + k) * x / (a + 1 + k)))


def _beta_terms(a, b, x):
    for k in itertools.count():
        yield -(a + k) * (a + b + k) * x / ((a + 2 * k) * (a + 2 * k + 1)), 1
        yield (k + 1) * (b - k - 1) * x / ((a + 2 * k + 1) * (a + 2 * k + 2)), 1
