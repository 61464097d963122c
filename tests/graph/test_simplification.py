"""No simplification turns NaN or infinity into a number, or changes a number by more than rounding."""

import itertools

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import pyxmc as px
from pyxmc.distributions.formulas.logarithms import times

SCALARS = [0.0, 1.0, -2.0, np.inf, np.nan]
VECTORS = [[0, 0, 0], [1, -1, 0], [1, 2, 3], [1, np.nan, 3], [1, 2, np.inf]]
ROWS = np.array([0, 0, 2])


def assert_same_numbers(actual, expected, message):
    assert_array_equal(np.isfinite(actual), np.isfinite(expected), err_msg=message)
    finite = np.isfinite(expected)
    assert_allclose(np.asarray(actual)[finite], expected[finite], rtol=1e-13, atol=1e-15, err_msg=message)


def scatter(terms):
    if px.math.is_symbolic(terms):
        return px.math.scatter_add(np.zeros(3), ROWS, terms)
    return np.bincount(ROWS, terms)


def hidden(x):
    """The optimiser takes a bare argument to be finite."""
    return px.math.stop_gradient(x)


PRODUCTS = {
    "scalar": lambda s, x, y: s * x,
    "nested": lambda s, x, y: y * -(2 * x * s),
    "literal zero": lambda s, x, y: 0 * x,
    "literal infinity": lambda s, x, y: np.inf * x,
    "switched": lambda s, x, y: y * np.where(s > 0, x, 0),
    "zero wins inside": lambda s, x, y: y * times(np.where(np.isfinite(s), s, 1), x),
}
LINEAR = {
    "sum": lambda terms, y: np.sum(terms),
    "dot": lambda terms, y: terms @ y,
    "scatter": lambda terms, y: scatter(terms),
}


@pytest.mark.parametrize("linear", LINEAR)
def test_taking_a_factor_out_of_a_sum_hides_nothing(linear):
    def results(s, x, y):
        s, x, y = map(hidden, (s, x, y))
        return [LINEAR[linear](product(s, x, y), y) for product in PRODUCTS.values()]

    compiled = px.jit(results, "numpy")
    for s, x, y in itertools.product(SCALARS, *[np.array(VECTORS)] * 2):
        with np.errstate(invalid="ignore"):
            for name, actual, expected in zip(PRODUCTS, compiled(s, x, y), results(s, x, y), strict=True):
                assert_same_numbers(actual, np.asarray(expected), f"{name} at {s}, {x}, {y}")


def test_a_zero_that_wins_in_one_side_of_a_dot_product_does_not_win_over_the_other():
    dot = px.jit(lambda s, x, y: times(s, hidden(x)) @ y, "numpy")
    assert np.isnan(dot(0.0, np.ones(2), np.array([1, np.nan])))


STEPS = [
    *(np.negative, np.abs, np.square, np.exp, np.expm1, np.log, np.log1p, np.sqrt),
    *(scipy.special.expit, scipy.special.logit, scipy.special.ndtr),
    *(lambda x, k=k: x**k for k in (0, 3, 0.5, -1)),
    *(lambda x: 1 - x, lambda x: 1 + x, lambda x: 0 * x, lambda x: x - x, lambda x: x / x, lambda x: x / -4),
]


def test_every_pair_of_elementwise_steps_matches_numpy_at_zero_the_infinities_and_nan():
    pairs = list(itertools.product(range(len(STEPS)), repeat=2))

    def results(x):
        return [STEPS[second](STEPS[first](x)) for first, second in pairs]

    x = np.array([0, 0.3, 1, -0.6, -2, np.inf, -np.inf, np.nan])
    with np.errstate(all="ignore"):
        for pair, actual, expected in zip(pairs, px.jit(results, "numpy")(x), results(x), strict=True):
            assert_allclose(actual, expected, rtol=1e-13, err_msg=str(pair))
