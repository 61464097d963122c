"""What the suite does with a row: evaluates it on a backend, and judges the results."""

import functools

import numpy as np
import pytest

from pyxmc import autodiff, graph
from pyxmc.backends import get_backend
from pyxmc.math.tensor import Tensor
from tests.distributions.table import groups

EPSILON = np.finfo(float).eps


def report(faults):
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


def columns(points):
    """The value and each parameter at every point, stacked."""
    return [np.stack(column) for column in zip(*(point.arguments for point in points), strict=True)]


def trace(row, arrays, constant, methods):
    """Placeholders with their values, and for each method the node of its value and those of its gradient."""
    names = row.arguments
    nodes = [
        graph.data(array) if name in constant else graph.placeholder(array.shape)
        for name, array in zip(names, arrays, strict=True)
    ]
    varying = [position for position in row.differentiated if names[position] not in constant]
    distribution = row.make([Tensor(node) for node in nodes[1:]])
    outputs = {}
    for method in methods:
        value = outputs[method, None] = getattr(distribution, method)(Tensor(nodes[0])).node
        if varying:
            _, gradients = autodiff.value_and_gradient(graph.reduce_sum(value), [nodes[k] for k in varying])
            outputs.update({(method, k): gradient for k, gradient in zip(varying, gradients, strict=True)})
    inputs = {node: array for node, array in zip(nodes, arrays, strict=True) if not node.constant}
    return inputs, outputs


@functools.cache
def results(group, backend):
    return evaluate(groups()[group], backend)


def evaluate(rows, backend, points=lambda row: row.points):
    """For each row, its outputs at all its points, from one compiled function."""
    inputs, outputs = {}, {}
    for row in rows:
        own_inputs, own_outputs = trace(row, columns(points(row)), row.constant.split(), row.methods)
        inputs.update(own_inputs)
        outputs.update({(row, key): node for key, node in own_outputs.items()})
    compiled = get_backend(backend).compile(graph.Function(tuple(inputs), tuple(outputs.values())))
    found = {row: {} for row in rows}
    for (row, key), array in zip(outputs, compiled(*inputs.values()), strict=True):
        found[row][key] = np.array(array)
    return found


def with_constants(row, point):
    """The outputs of logp with the data constant, as in a likelihood, then the parameters, as in a prior."""
    for constant in ({"x", *row.fixed.split(), *row.constant.split()}, set(row.names.split())):
        inputs, outputs = trace(row, point.arguments, constant, ["logp"])
        yield dict(zip(outputs, graph.evaluate(list(outputs.values()), inputs), strict=True))


def all_faults(row, outputs):
    return [
        fault
        for k, point in enumerate(row.points)
        for fault in faults(row, point, {key: array[k] for key, array in outputs.items()})
    ]


def faults(row, point, outputs, more=lambda method, position: 0):
    """How one point's outputs, by (method, position of the argument or None), miss the references.

    `more` gives any further error to allow in an output.
    """
    where = ", ".join(
        f"{name}={a.tolist()!r}" for name, a in zip(row.arguments, point.arguments, strict=True)
    )
    for (method, position), got in outputs.items():
        if (answer := point.answers.get(method)) is None:
            continue
        wanted, allowed = _expectation(row, point, method, position)
        if wanted is None:
            # At an edge there is no reference, but a finite value must not poison a sampler's gradient.
            usable = ~np.isnan(got) if method == "logp" else np.isfinite(got)
            good = position == 0 or not np.isfinite(answer.value) or usable.all()
        else:
            with np.errstate(invalid="ignore", over="ignore"):
                allowed = allowed + more(method, position)
                good = np.all((got == wanted) | (np.isfinite(wanted) & (abs(got - wanted) <= allowed)))
            # The manual lets a mass with no digit left be zero, and the logarithm of that has no slope.
            good = good or (
                np.all(allowed == np.inf) and position is not None and outputs[method, None] == -np.inf
            )
        if not good:
            what = method if position is None else f"d {method} / d {row.arguments[position]}"
            yield f"{what} at {where}: {np.asarray(got).tolist()!r}, not {wanted}"


def _expectation(row, point, method, position):
    answer = point.answers[method]
    if position is not None and (answer.gradient is None or not np.isfinite(answer.value)):
        return None, None
    sensitivity = point.sensitivity(method)
    slack = row.slack if method == "logp" else 1e-300
    if position is None:
        return answer.value, row.tolerance * abs(answer.value) + 4 * EPSILON * sensitivity + slack
    wanted, size = answer.gradient[position], abs(point.arguments[position])
    noise = 1e-13 * (sensitivity + abs(answer.value)) + 5 * slack + 1e-150
    # A gradient is as sensitive as the value again, so it is allowed the same absolute error, relatively.
    relative = 100 * row.tolerance + min(8 * EPSILON * sensitivity, 1e-7)
    with np.errstate(over="ignore"):
        return wanted, relative * abs(wanted) + noise / np.where(size > 0, size, 1) + 1e-300
