import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyxmc as px
from pyxmc import graph
from pyxmc.autodiff import value_and_gradient
from pyxmc.graph import ops

KEPT = np.array([True, True, False])
WAYS = {
    "where": lambda rows: px.math.where(KEPT, rows, 0.0),
    "index": lambda rows: rows[np.array([1, 0])],
    "slice": lambda rows: rows[:2],
}


@pytest.mark.parametrize("way", WAYS)
def test_nan_in_a_row_of_an_argument_that_a_constant_passes_over_stays_out_of_the_gradient(way, backend):
    a = np.array([[1.0, 2.0], [3.0, 4.0], [np.nan, np.inf]])
    slope = px.grad(lambda b, a: WAYS[way](a @ b).sum() + WAYS[way](a[:, 0] * b[0]).sum())
    assert_array_equal(px.jit(slope, backend)(np.ones(2), a), [8, 6])


def zero_wins_after_two_passes(weigh):
    a, b = graph.placeholder((3,)), graph.placeholder((3,))
    _, gradients = value_and_gradient(graph.reduce_sum(weigh(a * b)), [b])
    function = graph.optimise(graph.optimise(graph.Function((a, b), tuple(gradients))))
    return any(node.op is ops.scale for node in function.order)


def test_zeros_of_a_mask_keep_winning_and_zeros_of_plain_data_need_not():
    assert zero_wins_after_two_passes(lambda rows: graph.where(graph.data(KEPT), rows, 0.0))
    assert not zero_wins_after_two_passes(lambda rows: graph.data([1.0, 2.0, 0.0]) * rows)
