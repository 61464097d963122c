"""Tail probabilities in mpmath, as pairs (lower, upper) of which the smaller has all its digits."""

import functools
import itertools

import mpmath as mp

_LARGE_SHAPE = 300  # near the mean, a series takes more terms the larger the shape
_DROP = 70  # a quadrature ends where its integrand has fallen by e to this power


def remembered(function):
    """A gradient moves one argument at a time, so most of the tails that it needs were just found."""
    at_precision = functools.lru_cache(4096, typed=True)(lambda precision, *args: function(*args))
    return functools.wraps(function)(lambda *args: at_precision(mp.mp.prec, *args))


def from_lower(lower):
    return lower, 1 - lower


def from_upper(upper):
    return 1 - upper, upper


def from_hazard(hazard):
    """The tails when the survival function is exp(-hazard)."""
    if hazard > mp.mpf(10) ** 400:  # its logarithm is beyond f64, and mpmath would run out of memory
        return mp.mpf(1), mp.mpf(0)
    return -mp.expm1(-hazard), mp.exp(-hazard)


@remembered
def normal_tails(z):
    return from_lower(mp.ncdf(z)) if z < 0 else from_upper(mp.ncdf(-z))


@remembered
def log_beta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


@remembered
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
        settled = settled + 1 if abs(c * d - 1) < 1e25 * mp.eps else 0
        if settled == 2:
            return 1 / value


@functools.cache
def _legendre_rule():
    return mp.calculus.quadrature.GaussLegendre(mp.mp).calc_nodes(5, 200)  # 48 nodes


def falling_integral(function, slope, curvature):
    """The integral over s > 0 of a function close to exp(-slope s - curvature s² / 2), to about 25 digits.

    The rule is fixed, so its error is smooth in the parameters and a difference quotient keeps those digits.
    """
    half = _DROP / (slope + mp.sqrt(slope**2 + 2 * _DROP * curvature))
    return half * mp.fsum(weight * function(half * (1 + node)) for node, weight in _legendre_rule())


@remembered
def gamma_tails(a, x):
    front = mp.exp(a * mp.log(x) - x - mp.loggamma(a))
    if a > _LARGE_SHAPE and a / 2 < x < 2 * a:  # integrated over log x
        side = 1 if x > a else -1
        tail = falling_integral(lambda s: mp.exp(side * a * s - x * (mp.exp(side * s) - 1)), abs(x - a), x)
        return (from_upper if x > a else from_lower)(front * tail)
    if x < a + 40:
        return from_lower(front / a * _series(lambda k: x / (a + 1 + k)))
    terms = ((k * (a - k), x + 2 * k + 1 - a) for k in itertools.count(1))
    return from_upper(front * _fraction(x + 1 - a, terms))


@remembered
def beta_tails(a, b, x, y):
    """The tails of Beta(a, b) at x, where y = 1 - x. A series, or far out a continued fraction."""
    if x > y:
        return beta_tails(b, a, y, x)[::-1]
    front = mp.exp(a * mp.log(x) + b * mp.log1p(-x) - log_beta(a, b))
    if min(a, b) > _LARGE_SHAPE and (a + b) * x > a / 2:  # integrated over logit x
        side = mp.sign((a + b) * x - a) or 1
        tail = falling_integral(
            lambda s: mp.exp(side * a * s - (a + b) * mp.log(y + x * mp.exp(side * s))),
            abs((a + b) * x - a),
            (a + b) * x * y,
        )
        return (from_upper if side > 0 else from_lower)(front * tail)
    if (a + b) * x > a and front < 1e-25:
        return from_upper(front / b * _fraction(1, _beta_terms(b, a, y)))
    return from_lower(front / a * _series(lambda k: (a + b + k) * x / (a + 1 + k)))


def _beta_terms(a, b, x):
    for k in itertools.count():
        yield -(a + k) * (a + b + k) * x / ((a + 2 * k) * (a + 2 * k + 1)), 1
        yield (k + 1) * (b - k - 1) * x / ((a + 2 * k + 1) * (a + 2 * k + 2)), 1
