import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyxmc as px
from pyxmc import graph
from pyxmc.autodiff import composite
from pyxmc.graph import ops


def test_equal_nodes_are_one_object():
    x = graph.placeholder((2,))
    assert ops.exp(x) + np.ones(2) is ops.exp(x) + np.ones(2)
    assert graph.placeholder((2,)) is not x
    assert graph.literal(0.0) is not graph.literal(-0.0)


def test_data_are_copied():
    array = np.ones(2)
    node = graph.data(array)
    array[0] = 5
    assert_array_equal(graph.evaluate([node])[0], [1, 1])


def test_simplification_assumes_nothing_finite():
    x = graph.placeholder()
    assert np.isnan(graph.evaluate([x * 0, x - x], {x: np.inf})).all()
    assert graph.evaluate([ops.scale(x, 0.0)], {x: np.inf}) == [0]


def test_the_listing_ignores_data_values_but_not_literals():
    x = graph.placeholder((2,))

    def listed(factor):
        return graph.listing(graph.Function((x,), (x * factor,)))

    assert listed(np.ones(2)) == listed(np.zeros(2))
    assert listed(2.0) != listed(3.0)


def test_the_listing_tells_apart_outside_ops_of_one_name():
    x = graph.placeholder()
    sine, cosine = (composite("wave", op.evaluate, op, None) for op in (ops.sin, ops.cos))
    assert len({graph.listing(graph.Function((x,), (op(x),))) for op in (sine, cosine)}) == 2


def test_optimise_does_the_work_on_data_and_refuses_strays():
    x = graph.placeholder((2,))
    function = graph.optimise(graph.Function((x,), (x * ops.exp(np.ones(2)),)))
    assert ops.exp not in {node.op for node in function.order}
    assert_allclose(graph.Interpreter(function)(np.ones(2))[0], np.e)
    with pytest.raises(px.ModelError, match="'stray'"):
        graph.optimise(graph.Function((x,), (x + graph.placeholder(name="stray"),)))


@pytest.mark.parametrize("values", [[1.0, 2.0, 3.0], [1.0, -2.0, 3.0]])
def test_total_equals_the_sum(values):
    x, scale = graph.placeholder((3,)), graph.placeholder()
    terms = graph.where(x > 0, -(x * scale) - ops.log(scale) + np.arange(6.0).reshape(2, 3), -np.inf)
    assert_allclose(*graph.evaluate([graph.total(terms), graph.reduce_sum(terms)], {x: values, scale: 2.0}))


def test_a_graph_of_ten_thousand_steps_is_differentiated_batched_and_freed():
    def chain(x):
        for _ in range(5000):
            x = np.sin(x) + 0.001
        return x

    x, slope = np.array([0.5]), 1.0
    for _ in range(5000):
        x, slope = np.sin(x) + 0.001, slope * np.cos(x)
    assert_allclose(px.vmap(px.value_and_grad(chain))(np.array([0.5])), [x, slope], rtol=1e-10)
