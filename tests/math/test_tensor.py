import math
import operator

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import pyxmc as px
from pyxmc import graph
from pyxmc.math import Tensor

X = Tensor(graph.placeholder((3,)))


@pytest.mark.parametrize("left", [np.ones(3), np.float64(2), pd.Series([1, 2, 3]), [1, 2, 3]])
@pytest.mark.parametrize(
    "operation", [operator.sub, operator.mul, operator.pow, operator.lt, operator.eq, np.add]
)
def test_plain_values_on_the_left_defer(left, operation):
    (actual,) = graph.evaluate([operation(left, X).node], {X.node: [3.0, 2.0, 1.0]})
    assert_array_equal(actual, operation(np.asarray(left), np.array([3.0, 2.0, 1.0])))


@pytest.mark.parametrize(
    ("misuse", "advice"),
    [
        (lambda: bool(X[0] > 0), "px.math.where"),
        (lambda: max(X[0], 1), "px.math.maximum"),
        (lambda: math.exp(X[0]), "px.math in place of the math module"),
        (lambda: np.asarray(X), "px.math.stack"),
        (lambda: np.array([X[0], X[1]]), "px.math.stack"),
        (lambda: np.ones(3)[X], "px.math.take"),
        (lambda: [1.0, 2.0][X[0]], "cannot index a list.*px.math.take"),
        (lambda: range(X[0]), "`range`.*px.math.where"),
        (lambda: px.scan(lambda c, _: (c, c), 0.0, length=X[0]), "plain integer"),
        (lambda: operator.setitem(X, 0, 1.0), r"x.at\[key\].set"),
        (lambda: operator.iadd(np.ones(3), X), "a = a \\+ x"),
        (lambda: np.median(X), "custom_call"),
        (lambda: np.sum(X, dtype=float), "dtype"),
        (lambda: np.add.reduce(X), "add.reduce"),
    ],
)
def test_what_needs_a_value_says_what_to_do(misuse, advice):
    with pytest.raises(px.ModelError, match=advice):
        misuse()


def test_is_hashable_sized_and_iterable():
    first, _, _ = X
    assert {X: 1}[X] == 1
    assert (len(X), X.ndim, X.size, first.shape) == (3, 1, 3, ())
    assert X not in (None, "auto")
    with pytest.raises(TypeError, match="no length"):
        len(first)
