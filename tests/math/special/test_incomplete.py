"""The incomplete gamma and beta functions, in all their arguments, against arithmetic of 90 digits."""

import functools
import itertools

import mpmath as mp
import numpy as np
import pytest
import scipy.special
from mpmath.calculus.quadrature import GaussLegendre

from pyxmc import autodiff, graph
from pyxmc import math as pm
from pyxmc.math.special import expansions
from pyxmc.math.tensor import Tensor

INF, NAN = np.inf, np.nan
SHAPES = [1e-10, 0.3, 1.0, 3.0, 99.0, 101.0, 1e4, 1e15]
GAMMA_POINTS = [
    *((a, x) for a in SHAPES for x in (1e-30, 1.49, 1.5, 800.0, 1e20)),
    *((a, a + z * a**0.5) for a in SHAPES[3:] for z in (-1.5, 0.0, 0.2, 2.99, 3.01, 20.0)),
    *((a, a + z * a**0.5) for a in SHAPES[4:] for z in (-9.0, -3.01, -2.99, -1e-3)),
]


def _beta_points():
    pairs = [(1e-10, 1e-10), (1e-10, 2.0), (1e-10, 1e15), (0.5, 0.5), (0.5, 1e15), (1.0, 1.0), (2.0, 5.0)]
    pairs += [(3.0, 1e15), (99.0, 99.0), (99.0, 1e9), (101.0, 130.0), (101.0, 1e15), (1e15, 3e15)]
    for a, b in [*pairs, *((b, a) for a, b in pairs[1::2])]:
        centre, deviation = (a + 1) / (a + b + 2), ((a + 1) * (b + 1) / (a + b + 2) ** 3) ** 0.5
        near = [centre + z * deviation for z in (-3.1, -0.05, 0.05, 2.9)]
        yield from ((a, b, x) for x in (1e-30, 1 - 1e-15, *near) if 0 < x < 1)


BETA_POINTS = list(_beta_points())


def fraction(numerator):
    """1 + t(1) / (1 + t(2) / (1 + ...)), by Lentz's method."""
    value, upper, lower = mp.mpf(1), mp.mpf(1), 0
    for n in itertools.count(1, 2):
        before = value
        for term in (numerator(n), numerator(n + 1)):
            lower, upper = 1 / (1 + term * lower), 1 + term / upper
            value *= upper * lower
        if abs(value / before - 1) < 1e-45:
            return value


@functools.cache
def gauss_nodes():
    return GaussLegendre(mp.mp).calc_nodes(5, 200)


def log_integral(log_density, start, end):
    nodes = gauss_nodes()
    middle, radius = (start + end) / 2, abs(end - start) / 2
    return mp.log(radius * mp.fsum(weight * mp.exp(log_density(middle + radius * t)) for t, weight in nodes))


def log_gamma_tail(lower, a, x):
    log_gamma = mp.loggamma(a)
    if a > 1e3 and abs(x - a) < 4 * mp.sqrt(a):
        end = x + (-13 if lower else 13) * mp.sqrt(a)
        return log_integral(lambda t: (a - 1) * mp.log(t) - t - log_gamma, x, end)
    if lower:
        divisor = a * fraction(lambda n: (-(a + n // 2) if n % 2 else n // 2) * x / ((a + n - 1) * (a + n)))
    else:
        divisor = x * fraction(lambda n: ((n + 1) // 2 - a if n % 2 else n // 2) / x)
    return a * mp.log(x) - x - log_gamma - mp.log(divisor)


def log_beta_tail(lower, a, b, x):
    a, b, x = (a, b, x) if lower else (b, a, 1 - x)
    log_beta = mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)
    deviation = mp.sqrt(a * b / (a + b) ** 3)
    if min(a, b) > 1e3 and abs(x - a / (a + b)) < 4 * deviation:
        start = x - 13 * deviation
        return log_integral(lambda t: (a - 1) * mp.log(t) + (b - 1) * mp.log1p(-t) - log_beta, start, x)

    def numerator(n):
        m = n // 2
        return (-(a + m) * (a + b + m) if n % 2 else m * (b - m)) * x / ((a + n - 1) * (a + n))

    return a * mp.log(x) + b * mp.log1p(-x) - log_beta - mp.log(a * fraction(numerator))


@functools.cache
def exact(point):
    """For the lower tail and for the upper: the logarithm and its gradient."""
    with mp.workdps(90):
        args = [mp.mpf(value) for value in point]
        if len(args) == 2:
            tail, lower = log_gamma_tail, args[1] < args[0] + 4
        else:
            tail, lower = log_beta_tail, args[2] < (args[0] + 1) / (args[0] + args[1] + 2)
        value, slopes = tail(lower, *args), []
        for k, x in enumerate(args):
            step = (min(x, 1 - x) if k == 2 else x) * mp.mpf(1e-17)
            up, down = (tail(lower, *args[:k], x + h, *args[k + 1 :]) for h in (step, -step))
            slopes.append((up - down) / (2 * step))
        rest = [mp.log1p(-mp.exp(value)), *(-slope / mp.expm1(-value) for slope in slopes)]
        return np.array([[value, *slopes], rest][:: 1 if lower else -1], float)


def test_the_exact_values_here_agree_with_mpmaths_own_functions():
    with mp.workdps(30):
        for a, x in [(0.3, 1.5), (3.0, 800.0), (1e4, 1e4)]:
            wanted = mp.log(mp.gammainc(a, x, mp.inf, regularized=True))
            assert exact((a, x))[1, 0] == pytest.approx(float(wanted), rel=1e-15)
        for a, b, x in [(0.5, 7.0, 0.3), (2.0, 5.0, 1e-30), (1100.0, 1200.0, 0.47)]:
            wanted = mp.log(mp.betainc(a, b, 0, x, regularized=True))
            assert exact((a, b, x))[0, 0] == pytest.approx(float(wanted), rel=1e-15)


def chosen(*functions):
    """One function that picks among several by its first argument, so that they share one compiled loop."""

    def function(choice, *args):
        result = functions[0](*args).node
        for k, other in enumerate(functions[1:], 1):
            result = graph.where(graph.ops.equal(choice.node, k), other(*args).node, result)
        return Tensor(result)

    return function


FAMILIES = {
    "gamma": (("log_gammainc", "log_gammaincc", "gammainc", "gammaincc"), GAMMA_POINTS),
    "beta": (("log_betainc", "log_betaincc", "betainc"), BETA_POINTS),
}
# Where a tail is empty: the point, then the slope in x of the lower tail.
ENDS = {
    "gamma": [((0.5, 0), INF), ((1, 0), 1), ((2, 0), 0), ((2, INF), 0)],
    "beta": [((1, 3, 0), 3), ((2, 3, 0), 0), ((3, 1, 1), 3), ((3, 2, 1), 0), ((3, 0.5, 1), INF)],
}


@pytest.mark.parametrize("family", FAMILIES)
def test_tails_and_their_gradients_are_exact_and_edges_match_scipy(tabulate, family):
    names, points = FAMILIES[family]
    edges = list(itertools.product([0.0, 0.5, 1.0, 3.0, -1.0, INF, NAN], repeat=len(points[0])))
    ends, end_slopes = zip(*ENDS[family], strict=True)
    rows = [(k, *point) for k in range(len(names)) for point in (*points, *edges, *ends)]
    results = tabulate({family: (chosen(*(getattr(pm, name) for name in names)), rows)})[family]
    for name, got in zip(names, np.split(np.delete(results, 1, axis=0), len(names), axis=1), strict=True):
        inside, at_edges, at_ends = np.split(got, [len(points), len(points) + len(edges)], axis=1)
        upper, logged = name.endswith("cc"), name.startswith("log_")
        wanted = np.array([exact(point)[int(upper)] for point in points]).T
        if not logged:
            wanted = np.exp(wanted[0]) * np.vstack([np.ones(len(points)), wanted[1:]])
        # Near underflow, a product of two factors in the chain rule has few digits left.
        np.testing.assert_allclose(inside, wanted, rtol=1e-12, atol=1e-270, err_msg=name)

        reference = getattr(scipy.special, name.removeprefix("log_"))(*np.array(edges).T)
        values = np.exp(at_edges[0]) if logged else at_edges[0]
        np.testing.assert_allclose(values, reference, rtol=1e-13, err_msg=f"edges of {name}")

        finite = np.isfinite(at_ends[0])
        slopes = np.array(end_slopes)[finite] * (-1 if upper else 1)
        np.testing.assert_array_equal(at_ends[-1, finite], slopes, err_msg=f"ends of {name}")
        np.testing.assert_array_equal(at_ends[1:-1, finite], 0.0, err_msg=f"ends of {name}")


@pytest.mark.parametrize("point", [(2.0, 0.7), (2.0, 9.0), (1e4, 1.001e4), (2.0, 3.0, 0.3), (0.5, 2.0, 0.1)])
def test_second_derivatives_in_the_shape_exist_and_are_exact(point):
    function, tail = (pm.log_gammainc, log_gamma_tail) if len(point) == 2 else (pm.log_betainc, log_beta_tail)
    a = graph.placeholder()
    _, (slope,) = autodiff.value_and_gradient(function(Tensor(a), *point[1:]).node, [a])
    _, (curvature,) = autodiff.value_and_gradient(slope, [a])
    with mp.workdps(90):
        wanted = mp.diff(lambda a: tail(True, a, *map(mp.mpf, point[1:])), point[0], 2, h=mp.mpf(1e-10))
    assert graph.evaluate([curvature], {a: point[0]})[0] == pytest.approx(float(wanted), rel=1e-11, abs=0)


def test_a_fraction_that_does_not_converge_is_nan_and_so_is_its_derivative():
    x = graph.placeholder()
    one = graph.literal(1.0)
    value = expansions.continued_fraction(graph.literal(True), x, lambda n: (one, one, x))
    _, (slope,) = autodiff.push_forward([value], {x: one})
    assert graph.evaluate([value], {x: 1.0})[0] == pytest.approx((1 + 5**0.5) / 2, rel=1e-15)
    assert np.isnan(graph.evaluate([value, slope], {x: 1e-3})).all()


def test_every_tail_converges_over_the_whole_range_of_shapes():
    random = np.random.default_rng(0)
    powers = np.concatenate([random.uniform(-10, 15, 5000), random.uniform(-1, 3, 5000)])
    a, b = 10 ** random.permutation(powers).reshape(2, 5000)
    z = random.normal(size=5000) * 10 ** random.uniform(-2, 1, 5000)
    x = (a + 1) / (a + b + 2) + z * np.sqrt((a + 1) * (b + 1) / (a + b + 2) ** 3)
    assert (pm.log_betainc(a, b, np.clip(x, 0, 1)) <= 0).all()
    assert (pm.log_gammaincc(a, abs(a + z * np.sqrt(a + 1))) <= 0).all()
