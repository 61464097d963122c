"""The special functions without loops, against mpmath inside their domains and SciPy at the edges."""

import functools
import itertools

import mpmath as mp
import numpy as np
import pytest
import scipy.special

from pyxmc import math as pm
from pyxmc.errors import ModelError

INF, NAN = np.inf, np.nan
_random = np.random.default_rng(0)


def spread(low, high, count=12):
    return list(_random.uniform(low, high, count))


def decades(low, high, count=12):
    return [10**power for power in spread(low, high, count)]


def signed(points):
    return [*points, *(-x for x in points)]


def beside(*points):
    return [x * (1 + step) for x in points for step in (-1e-9, 0, 1e-9)]


def softplus(x):
    return mp.log1p(mp.exp(x))


def gammaln(x):
    return mp.log(abs(mp.gamma(x))) if x < 0 else mp.loggamma(x)


def log_ndtr(x):
    return mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x))


def ndtri(p):
    return mp.findroot(lambda x: log_ndtr(x) - mp.log(p), scipy.special.ndtri(float(p)))


def bessel(order, scaled=False):
    return lambda x: mp.besseli(order, abs(x)) * mp.sign(x) ** order * mp.exp(-abs(x) * scaled)


LOGITS = signed([*decades(-9, 1), *spread(0, 4), 40.0, 700.0])
SHAPES = [*decades(-10, 15), *spread(0, 5, 24), *beside(0.5, 1.0, 1.5, 2.0, 2.5), 1.4616321449683622]
NEGATIVE = [-1e-9, -0.3, -1.25, -2.9, -7.000001, -20.6]
BESSEL = signed([*decades(-9, 2.8, 6), *spread(0, 30), *beside(12.0)])
PAIRS = [
    *zip(decades(-10, 15, 30), decades(-10, 15, 30), strict=True),
    *zip(spread(2, 6), spread(2, 6), strict=True),
    *[(1e15, 1e15), (1e16, 0.5), (1e10, 1e5), (3.0, 1.0), (1e-250, 1e9), (0.3, 1e40), (1e40, 0.3)],
    *[(7.5, -2.25), (1e15, -0.5), (-2.3, 0.6), (-2.3, 9.1)],
]
ACCURATE = {
    "expit": (lambda x: mp.exp(-softplus(-x)), [*LOGITS[:24], -40.0, -700.0]),
    "softplus": (softplus, LOGITS),
    "log_expit": (lambda x: -softplus(-x), LOGITS),
    "logit": (lambda p: mp.log(p / (1 - p)), [*decades(-300, 0), *spread(0, 1), *beside(0.5), 1 - 1e-15]),
    "log1mexp": (lambda x: mp.log1p(-mp.exp(x)), [-abs(x) for x in LOGITS]),
    "log1pmx": (lambda x: mp.log1p(x) - x, [*signed(decades(-15, 0)), *spread(-1, 3), 1e30]),
    "logaddexp": (lambda a, b: mp.log(mp.exp(a) + mp.exp(b)), [(1, 2), (3, 3), (-800, -801), (800, 790)]),
    "logdiffexp": (lambda a, b: mp.log(mp.exp(a) - mp.exp(b)), [(2, 1), (-800, -801), (1, 1 - 1e-12)]),
    "xlogy": (lambda x, y: x * mp.log(y), [(2, 3), (-1, 1e-300)]),
    "xlog1py": (lambda x, y: x * mp.log1p(y), [(2, 3), (-1, 1e-20)]),
    "gammaln": (gammaln, SHAPES + NEGATIVE),
    "digamma": (mp.digamma, SHAPES + NEGATIVE),
    "gamma": (mp.gamma, [*decades(-10, 2), *spread(2, 171), *NEGATIVE, -150.5]),
    "stirling_error": (lambda x: gammaln(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2, SHAPES),
    "log_poch": (lambda a, n: gammaln(a + n) - gammaln(a), PAIRS),
    "betaln": (lambda a, b: gammaln(a) + gammaln(b) - gammaln(a + b), PAIRS),
    "erf": (mp.erf, signed([*decades(-20, 0), *spread(0, 7), *beside(0.5)])),
    "erfc": (mp.erfc, [*spread(-5, 5), *spread(5, 26)]),
    "erfcx": (lambda x: mp.exp(x * x) * mp.erfc(x), [*spread(-26, 26), *spread(-2, 2), *decades(0, 9)]),
    "ndtr": (mp.ncdf, [*spread(-37, -5), *spread(-5, 7)]),
    "log_ndtr": (log_ndtr, [*spread(-37, 37), *spread(-3, 3), -40.0, -1e4, -1e8]),
    "ndtri": (ndtri, [*decades(-300, -6, 6), *decades(-6, 0), *spread(0, 1, 6), 0.5 + 1e-12, 1 - 1e-15]),
    "erfinv": (mp.erfinv, [1e-30, *spread(-1, 1), *(1 - y for y in decades(-15, -1, 6))]),
    "i0": (bessel(0), BESSEL),
    "i1": (bessel(1), BESSEL),
    "i0e": (bessel(0, scaled=True), [*BESSEL, 1e4, 1e12]),
    "i1e": (bessel(1, scaled=True), [*BESSEL, 1e4, -1e12]),
    "log_i0": (lambda x: mp.log(bessel(0)(x)), [*BESSEL, 1e4, 1e12]),
}
ORDERS = (1, 2, 12)
POLYGAMMA_POINTS = [*decades(-3, 12, 6), *spread(0, 30, 6), *NEGATIVE]

_ONE = [0.0, 1.0, -1.0, 2.0, -2.0, 0.5, 1e-300, 1e300, -1e300, INF, -INF, NAN]
_TWO = list(itertools.product([0.0, 1.0, -1.0, 0.5, 3.0, INF], repeat=2))
AS_SCIPY = {
    **{name: _ONE for name in ACCURATE if np.ndim(ACCURATE[name][1]) == 1 and hasattr(scipy.special, name)},
    **dict.fromkeys(["i0", "i1"], (0.0, 1e300, -1e300, NAN)),
    **dict.fromkeys(["xlogy", "xlog1py"], (*_TWO, (0, NAN), (NAN, 1), (NAN, 0))),
    "betaln": [*_TWO, (1, NAN), (-5, 2)],
}
# The arguments, then the value and the gradient. None is not checked.
LIMITS = {
    "softplus": [(0, np.log(2), 0.5), (INF, INF, 1), (-INF, 0, 0)],
    "log_expit": [(0, -np.log(2), 0.5), (INF, 0, 0), (-INF, -INF, 1)],
    "expit": [(0, 0.5, 0.25), (INF, 1, 0), (-INF, 0, 0), (700, 1, np.exp(-700))],
    "log1mexp": [(0, -INF, -INF), (-INF, 0, 0), (1, NAN, None), (NAN, NAN, NAN)],
    "log1pmx": [(0, 0, 0), (-1, -INF, INF), (INF, -INF, -1), (-2, NAN, None)],
    "logaddexp": [
        (-INF, -INF, -INF, 0.5, 0.5),
        (-INF, 2, 2, 0, 1),
        (INF, INF, INF, 0.5, 0.5),
        (NAN, 1, NAN, NAN, NAN),
        (1, NAN, NAN, NAN, NAN),
    ],
    "logdiffexp": [
        (-INF, -INF, -INF, 1, 0),
        (2, -INF, 2, 1, 0),
        (1, 1, -INF, INF, -INF),
        (1, 2, NAN, None, None),
    ],
    "xlogy": [(0, 0, 0, -INF, 0), (0, np.e, 0, 1, 0)],
    "xlog1py": [(0, -1, 0, -INF, 0)],
    "stirling_error": [(0, INF, None), (INF, 0, 0), (-1, NAN, None)],
    "log_poch": [
        (2, INF, INF, None, INF),
        (3, 0, 0, 0, None),
        (0, 0, 0, 0, None),
        (1, 1, 0, 1, None),
        (0, 2, -INF, INF, None),
    ],
    "betaln": [(1, 1, 0, -1, -1)],
    "erfcx": [(0, 1, -2 / np.sqrt(np.pi)), (INF, 0, 0)],
    "ndtr": [(INF, 1, 0), (-INF, 0, 0)],
    "log_ndtr": [(0, -np.log(2), np.sqrt(2 / np.pi)), (INF, 0, 0), (-INF, -INF, INF)],
    "i0": [(0, 1, 0), (-INF, INF, -INF)],
    "i1": [(0, 0, 0.5), (INF, INF, INF)],
    "i1e": [(0, 0, 0.5)],
    "log_i0": [(0, 0, 0), (INF, INF, 1), (-INF, INF, -1)],
}


def exact(function, point):
    """The value and the gradient, by central differences in high precision."""
    with mp.workdps(150 if np.ndim(point) == 0 else 400):  # one argument may be 1e-259 of the other
        point = [mp.mpf(x) for x in np.atleast_1d(point).astype(float)]
        rows = [function(*point)]
        for k, x in enumerate(point):
            step = x * mp.mpf(1e-30)
            up, down = (function(*point[:k], x + h, *point[k + 1 :]) for h in (step, -step))
            rows.append((up - down) / (2 * step))
        return [float(row) for row in rows]


@functools.cache
def expected(name):
    function, points = ACCURATE[name]
    return np.array([exact(function, point) for point in points]).T


def assert_close(got, wanted, name, tolerance=1e-13):
    np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=0, err_msg=name)


def test_values_and_gradients_match_mpmath_and_edges_match_scipy(tabulate):
    limits = {name: [row[: len(row) // 2] for row in rows] for name, rows in LIMITS.items()}
    parts = {name: [ACCURATE[name][1], AS_SCIPY.get(name, []), limits.get(name, [])] for name in ACCURATE}
    table = {
        name: (getattr(pm, name), [*map(np.atleast_1d, itertools.chain(*parts[name]))]) for name in parts
    }
    for name, rows in tabulate(table).items():
        inside, edges, at_limits = np.split(rows, np.cumsum([len(part) for part in parts[name][:2]]), axis=1)
        # An exponential of several hundred magnifies the rounding of its argument.
        assert_close(inside, expected(name), name, 5e-13 if "ndtr" in name else 1e-13)
        if name in AS_SCIPY:
            columns = np.array(AS_SCIPY[name], float).reshape(edges.shape[1], -1).T
            with np.errstate(invalid="ignore"):
                assert_close(edges[0], getattr(scipy.special, name)(*columns), f"edges of {name}")
        for got, row in zip(at_limits.T, LIMITS.get(name, []), strict=True):
            wanted = {k: value for k, value in enumerate(row[len(row) // 2 :]) if value is not None}
            assert_close(got[list(wanted)], list(wanted.values()), f"{name} at {row}")


def test_the_forms_for_arguments_known_to_be_positive_match_mpmath(tabulate):
    def of_magnitudes(name):
        return lambda *args: getattr(pm, name)(*map(abs, args))

    names = ("gammaln", "digamma", "log_poch", "betaln")
    positive = {name: np.array([np.min(point) > 0 for point in ACCURATE[name][1]]) for name in names}
    table = {name: (of_magnitudes(name), np.array(ACCURATE[name][1])[positive[name]]) for name in names}
    for name, rows in tabulate(table).items():
        assert_close(rows, expected(name)[:, positive[name]], name)


def test_polygamma_matches_mpmath_and_has_scipys_poles(tabulate):
    edges = [0.0, -3.0, INF, NAN]
    table = {n: (functools.partial(pm.polygamma, n), POLYGAMMA_POINTS + edges) for n in (0, *ORDERS)}
    for n, rows in tabulate(table).items():
        with mp.workdps(30):
            wanted = [[float(mp.psi(order, x)) for x in POLYGAMMA_POINTS] for order in (n, n + 1)]
        assert_close(rows[:, : -len(edges)], wanted, f"order {n}")
        assert_close(rows[0, -len(edges) :], scipy.special.polygamma(n, edges), f"order {n}")


@pytest.mark.parametrize("order", [-1, 1.5, 101, [1, 2], np.array([1, 2]), "1"])
def test_polygamma_refuses_an_order_that_is_not_a_small_whole_number(order):
    with pytest.raises(ModelError, match="order n of polygamma"):
        pm.polygamma(order, 1.0)


def test_second_derivatives_match_mpmath_at_ties_at_zero_and_in_tails(tabulate):
    points = {
        "softplus": [0.0, -30.0, 30.0],
        "log_ndtr": [0.0, 2.0, -1e6],
        "erfcx": [0.0, -2.0, 1e5],
        "stirling_error": [0.3, 1e9],
        "log_i0": [0.0, 3.0, 1e6],
        "logaddexp": [(1.0, 1.0), (1.0, 3.0)],
        "betaln": [(0.4, 7.0)],
    }
    for name, rows in tabulate({name: (getattr(pm, name), points[name]) for name in points}, order=2).items():
        orders = [(2,)] if np.ndim(points[name]) == 1 else [(2, 0), (1, 1), (1, 1), (0, 2)]
        with mp.workdps(50):
            function, tuples = ACCURATE[name][0], [np.atleast_1d(p).tolist() for p in points[name]]
            wanted = [[float(mp.diff(function, point, order)) for point in tuples] for order in orders]
        assert_close(rows[-len(orders) :], wanted, name, 1e-11)


def test_plain_numbers_broadcast_and_give_numpy_values():
    a, b = np.array([[0.5], [300.0]]), np.array([1.0, 2.0, 3.0])
    assert_close(pm.betaln(a, b), scipy.special.betaln(a, b), "betaln", 1e-12)
    assert_close(pm.gammaincc(a, 100 * b), scipy.special.gammaincc(a, 100 * b), "gammaincc", 1e-12)
    assert isinstance(pm.log_betainc(1e6, 2, 0.5), np.float64)
