import numpy as np
import pytest

import pyxmc as px
from pyxmc import graph
from pyxmc.math.tensor import Tensor, to_node
from pyxmc.modelling.row_function import RowFunction

FUNCTIONS = {
    "elementwise": lambda x, w: np.where(x > w, np.exp(x[0] * w), x[::-1]),
    "reductions": lambda x, w: (x.reshape(2, 3) * w[:3]).sum(axis=1) + x.max() + np.cumsum(x)[2:4],
    "joined": lambda x, w: np.concatenate([w, np.broadcast_to(x[1], (2,)), np.ones(1), x]),
    "gathers": lambda x, w: (
        px.math.scatter_add(w, np.array([0, 0, 3]), x[np.array([5, 1, 1])]) + w[x.argmax()]
    ),
    "matrices": lambda x, w: np.linalg.cholesky(x.reshape(2, 3) @ x.reshape(2, 3).T + np.eye(2)) @ w[:2],
    "a scan": lambda x, w: px.scan(lambda c, row: (c * w[0] + row, c), 1.0, x)[1],
    "the input": lambda x, w: x,
    "fixed": lambda x, w: 2 * w,
}


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_each_row_gets_what_it_would_alone(function):
    x, w = graph.placeholder((6,)), graph.placeholder((6,))
    output = to_node(function(Tensor(x), Tensor(w)))
    rng = np.random.default_rng(0)
    rows, shared = rng.normal(size=(2, 150, 6)), rng.normal(size=6)
    at_rows = RowFunction([x], [w], [output])
    (found,) = at_rows([rows], [shared])
    expected = [[graph.evaluate([output], {x: row, w: shared})[0] for row in chain] for chain in rows]
    np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-14)
    assert np.array_equal(at_rows([rows[0, :1]], [shared])[0], found[0, :1])
