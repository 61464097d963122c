"""Rounding, and the functions that round to reduce their argument: at ties, and for large numbers."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import special

import pyxmc as px

HALVES = np.arange(-4.5, 5)
POSITIVE = np.arange(0.5, 5, 0.5)


def test_a_half_rounds_to_the_even_neighbour(backend):
    found = px.jit(lambda x: (px.math.rint(x), px.math.round(x), px.math.round(10 * x, -1) / 10), backend)(
        HALVES
    )
    np.testing.assert_array_equal(found, [np.rint(HALVES)] * 3)


def test_the_gamma_functions_are_right_at_whole_numbers_and_halves(backend):
    def functions(library, x):
        return library.gamma(x), library.gammaln(x), library.digamma(x), library.polygamma(1, x)

    x = np.concatenate([HALVES, POSITIVE])
    found = px.jit(lambda x: functions(px.math, x), backend)(x)
    assert_allclose(found, functions(special, x), rtol=1e-12)


def test_large_arguments_are_rounded_and_reduced(backend):
    x = np.array([3e8 + 0.7, 2443315994.2376, -9e9 - 0.5, 3e14 + 0.7, 2.0**52 + 1, 1e17, -1e300])
    found = px.jit(lambda x: (px.math.rint(x) - x, px.math.sin(x), px.math.cos(x)), backend)(x)
    assert_allclose(found, [np.rint(x) - x, np.sin(x), np.cos(x)], rtol=1e-14)
