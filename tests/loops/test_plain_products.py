import numpy as np
import pytest

import pyxmc as px
from pyxmc import graph
from pyxmc.graph import Function, ops
from pyxmc.loops.plain_products import first_try

ROWS = 100
LOG_A, B = graph.placeholder((ROWS,)), graph.placeholder((ROWS,))
A = ops.exp(LOG_A)


def recurrence(step):
    (last,), _ = graph.scan(lambda carry, x: ([step(carry[0], x[0])], []), [graph.literal(1.0)], [A], ROWS)
    return last + graph.reduce_sum(B)


FUNCTIONS = {
    "summed": (graph.reduce_sum(ops.scale(A, B)), True),
    "in a scan": (recurrence(lambda carry, x: ops.scale(carry, x) + 1.0), True),
    "compared": (graph.reduce_sum(graph.where(ops.scale(A, B) < 1.0, 1.0, 2.0)), False),
    "compared in the next step": (recurrence(lambda c, x: ops.scale(graph.where(c < 1.0, 3.0, c), x)), False),
    "after a mask": (graph.reduce_sum(ops.scale(graph.where(A > 0.0, A, 0.0), B)), False),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_products_are_plain_only_where_a_nan_would_show_and_zero_still_wins(name):
    output, relaxed = FUNCTIONS[name]
    function = Function((LOG_A, B), (output,))
    assert (first_try(function) is not None) == relaxed
    a, b = np.full(ROWS, -0.5), np.ones(ROWS)
    a[-2:], b[-2] = (1000.0, -1000.0), 0.0
    (found,), (expected,) = (px.backends.get_backend(n).compile(function)(a, b) for n in ("native", "numpy"))
    assert np.isfinite(expected)
    assert found == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_an_untaken_branch_does_not_hide_a_nan_in_a_plain_product(backend):
    total = px.jit(lambda s, x, y: px.math.sum(px.math.where(s > 0, x, 0.0) * y), backend=backend)
    assert np.isnan(total(-1.0, np.ones(ROWS), np.full(ROWS, np.nan)))
