"""Functions at whole numbers and halves, where an argument's reduction changes case and rounding has ties."""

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


def test_the_gamma_functions_are_right_there(backend):
    def functions(library, x):
        return library.gamma(x), library.gammaln(x), library.digamma(x), library.polygamma(1, x)

    x = np.concatenate([HALVES, POSITIVE])
    found = px.jit(lambda x: functions(px.math, x), backend)(x)
    assert_allclose(found, functions(special, x), rtol=1e-12)
