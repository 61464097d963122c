"""A compiled function at many points."""

import numpy as np

from pyxmc import graph
from pyxmc.backends import get_backend
from pyxmc.inference.batches import Batched


def test_any_number_of_points_is_evaluated_with_the_shared_inputs(backend):
    x, factor = graph.placeholder((3,)), graph.placeholder(())
    batched = Batched(get_backend(backend), x, [graph.reduce_sum(x * x), x * factor], [factor], most=8)
    for count in (1, 8, 19):
        points = np.random.default_rng(count).normal(size=(count, 3))
        squares, scaled = batched(points, np.array(2.0))
        np.testing.assert_allclose(squares, (points**2).sum(axis=1))
        np.testing.assert_array_equal(scaled, 2 * points)
