"""Running many special functions, with their gradients, as one compiled function."""

import numpy as np
import pytest

from pyxmc import autodiff, graph
from pyxmc.math.tensor import Tensor


def _derivatives(function, inputs, order):
    outputs = last = [function(*map(Tensor, inputs)).node]
    for _ in range(order):
        last = [slope for y in last for slope in autodiff.value_and_gradient(graph.reduce_sum(y), inputs)[1]]
        outputs = outputs + last
    return outputs


@pytest.fixture
def tabulate(backend):
    """Maps {name: (function, points)} to {name: rows}: the values, then each derivative up to `order`."""
    from pyxmc.backends import get_backend

    def run(table, order=1):
        columns, outputs = {}, {}
        for name, (function, points) in table.items():
            arrays = np.array(points, float).reshape(len(points), -1).T.copy()
            inputs = [graph.placeholder(array.shape) for array in arrays]
            columns |= zip(inputs, arrays, strict=True)
            outputs[name] = _derivatives(function, inputs, order)
        whole = graph.Function(tuple(columns), tuple(y for ys in outputs.values() for y in ys))
        results = iter(get_backend(backend).compile(whole)(*columns.values()))
        return {name: np.array([next(results) for _ in ys]) for name, ys in outputs.items()}

    return run
