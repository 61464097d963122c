import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyxmc as px

GOOD, INDEFINITE, GENERAL = np.array([[[2, 1], [1, 3]], [[1, 2], [2, 1]], [[2, 0], [1, 3]]], float)
NEEDS_SYMMETRY = [px.math.inv, px.math.logdet, lambda a: px.math.solve(a, np.ones(2)), np.linalg.inv]


def test_an_unsuitable_matrix_spoils_only_its_own_result(backend):
    batch = np.stack([GOOD, INDEFINITE, np.zeros((2, 2)), np.full((2, 2), np.nan), GENERAL])
    factor, inverse, logdet = px.jit(
        lambda a: (px.math.cholesky(a), px.math.inv(a), px.math.logdet(a)), backend
    )(batch)
    assert_allclose(inverse[0], np.linalg.inv(GOOD))
    assert np.isnan(factor[1:4]).all()
    assert np.isnan(inverse[1:]).all()
    assert_allclose(logdet, [np.log(5), -np.inf, -np.inf, np.nan, np.nan])


@pytest.mark.parametrize("function", NEEDS_SYMMETRY)
def test_a_constant_general_matrix_is_refused(function):
    with pytest.raises(px.ModelError, match=r"symmetric.*\(0, 1\) is 0.0"):
        function(px.math.as_tensor(GENERAL))


@pytest.mark.parametrize("function", [px.math.cholesky, px.math.inv, lambda a: px.math.solve(a, np.ones(2))])
def test_a_constant_matrix_that_is_not_positive_definite_is_explained(function):
    with pytest.raises(px.ModelError, match=r"index \(1,\) has eigenvalues from -1 to 3"):
        function(np.stack([GOOD, INDEFINITE]))
    with pytest.raises(px.ModelError, match="this one holds NaN"):
        function(px.math.as_tensor(GOOD * [[np.nan, 1], [1, 1]]))


def test_the_gradient_of_logdet_is_the_inverse_or_zero(backend):
    gradient = px.jit(px.grad(px.math.logdet), backend)
    assert_allclose(gradient(GOOD), np.linalg.inv(GOOD))
    assert_array_equal(gradient(INDEFINITE), 0)


def test_mismatched_arguments_are_explained():
    with pytest.raises(px.ModelError, match="square"):
        px.math.cholesky(np.ones((2, 3)))
    with pytest.raises(px.ModelError, match="batch of vectors"):
        px.math.solve(GOOD, np.ones((5, 2)))
    with pytest.raises(px.ModelError, match="pair"):
        px.math.cho_solve(GOOD, np.ones(2))
