import numpy as np
import pytest

import pyxmc as px
from pyxmc.loops import ir
from pyxmc.loops.builder import Builder
from pyxmc.loops.lowering import Lowering
from pyxmc.loops.prepare import prepare
from pyxmc.loops.storage import Array
from pyxmc.modelling import joint_density
from tests.backends import models

ROWS = 3000


def lowered(model, cooperative):
    function, b = prepare(joint_density(model, False).function, cooperative), Builder()
    inputs, outputs = (
        [Array.row_major(ir.Buffer(node.size, ir.Region("argument")), node.shape) for node in nodes]
        for nodes in (function.inputs, function.outputs)
    )
    Lowering(b, function, cooperative).run(inputs, outputs)
    return b.body


def assert_one_pass_with_no_temporary(body):
    loops = [part for part in ir.walk(body) if isinstance(part, ir.Parallel | ir.For)]
    lengths = [(loop.extent if isinstance(loop, ir.Parallel) else loop.stop).number for loop in loops]
    assert [type(loop) for loop, length in zip(loops, lengths, strict=True) if length >= ROWS] == [
        ir.Parallel
    ]
    assert all(buffer.size < 100 for buffer in ir.temporaries(body))


@pytest.mark.parametrize("cooperative", [False, True])
def test_a_logistic_density_and_its_gradient_are_one_pass_over_the_rows(cooperative):
    assert_one_pass_with_no_temporary(lowered(models.logistic(*models.logistic_data(ROWS)), cooperative))


def test_gathers_and_their_scatters_join_that_pass_on_one_thread():
    groups, group, _, x, y = models.hierarchical_data(ROWS)
    with px.Model() as model:
        intercept, slope = px.Normal("intercept", 0, 1, shape=groups), px.Normal("slope", 0, 1)
        px.Normal("y", intercept[group] + slope * x, px.HalfNormal("sigma", 1), observed=y)
    assert_one_pass_with_no_temporary(lowered(model, False))


@pytest.mark.parametrize(
    ("backend", "shape", "axis"),
    [
        ("native", (100,), 0),
        ("native", (100, 3), 1),
        ("native", (3, 300), 1),
        pytest.param("vulkan", (100, 3), 1, marks=pytest.mark.vulkan),
    ],
)
def test_the_largest_element_is_found_again_to_the_last_bit(backend, shape, axis):
    """The product has a second use, so it need not be fused with the sum alike in every loop."""
    generator = np.random.default_rng(0)
    x = generator.normal(size=shape)

    def loss(a, b):
        return px.math.sum(px.math.max(a * x + b, axis)) + px.math.sum(px.math.sin(a * x))

    def function(a, b):
        return px.grad(loss)(a, b), px.math.logsumexp(1e20 * a * x, axis)

    compiled = px.jit(function, backend)
    for a, b in generator.normal(size=(20, 2)):
        slope, total = compiled(a, b)
        largest = x.max(axis) if a > 0 else x.min(axis)
        assert slope == pytest.approx(largest.sum() + np.sum(x * np.cos(a * x)), rel=1e-11)
        np.testing.assert_allclose(total, 1e20 * a * largest, rtol=1e-14)
