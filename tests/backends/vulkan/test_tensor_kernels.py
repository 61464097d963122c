"""Large products, transposes and scatters take hand-written shaders, and give NumPy's results."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyxmc as px
from pyxmc.backends.vulkan.runtime import Device, read_shader
from tests.backends.vulkan.devices import backend

pytestmark = pytest.mark.vulkan

generator = np.random.default_rng(0)
A, B, STACK = (generator.normal(size=shape) for shape in ((131, 141), (141, 150), (3, 97, 65)))


def weights_slope(a, b):
    return px.grad(lambda b: px.math.sum(np.tanh(np.tanh(a @ b) @ b.T)))(b / 10)


@pytest.mark.parametrize(
    ("shader", "function", "arguments"),
    [
        ("matrix_product", lambda a, b: a @ b, (A, B)),
        ("matrix_product", lambda a, b: b.T @ a.T, (A, B)),
        ("matrix_product", lambda a: px.math.einsum("bik,bjk->jbi", a, a + 1), (STACK,)),
        ("matrix_product", weights_slope, (A, B)),
        ("transpose", lambda a: a.T, (A,)),
        ("transpose", lambda a: px.math.swapaxes(2 * a, 1, 2), (STACK,)),
    ],
)
def test_a_kernel_gives_numpys_result(shader, function, arguments):
    compiled, resident = px.jit(function), [px.to_device(x) for x in arguments]
    assert read_shader(f"{shader}.comp") in compiled.source(*resident)
    assert_allclose(
        np.asarray(compiled(*resident)), px.jit(function, "numpy")(*arguments), rtol=0, atol=1e-11
    )


def test_arrays_from_the_host_take_the_product_too():
    compiled = px.jit(lambda a: (a @ B, a), "vulkan")
    assert read_shader("matrix_product.comp") in compiled.source(A)
    product, same = compiled(A)
    assert_allclose(product, A @ B, rtol=0, atol=1e-11)
    assert_array_equal(same, A)


def test_a_row_that_is_left_out_does_not_spoil_the_gradient_of_a_product():
    spoiled = np.where(np.arange(131)[:, None] == 7, -1.0, np.abs(A))
    slope = px.grad(
        lambda b, a: px.math.sum(px.math.where(np.arange(131)[:, None] != 7, np.sqrt(a) @ b, 0.0))
    )
    found = np.asarray(px.jit(slope)(px.to_device(B), px.to_device(spoiled)))
    assert_allclose(
        found, np.tile(np.sqrt(np.delete(spoiled, 7, 0)).sum(axis=0)[:, None], 150), rtol=0, atol=1e-11
    )


def test_a_scatter_by_an_argument_adds_groups_of_any_size():
    index = np.concatenate([np.zeros(5000), np.full(64, 3), np.full(65, 4), generator.integers(9, 300, 4000)])
    index = generator.permutation(index)
    table, weights = generator.normal(size=(300, 2)), generator.normal(size=(len(index), 2))
    slope = px.jit(px.grad(lambda table, index, weights: px.math.sum(table[index] * weights)))
    resident = [px.to_device(x) for x in (table, index, weights)]
    expected = np.zeros_like(table)
    np.add.at(expected, index.astype(int), weights)
    assert read_shader("segment_sums.comp") in slope.source(*resident)
    assert_allclose(np.asarray(slope(*resident)), expected, rtol=0, atol=1e-11)


@pytest.mark.filterwarnings("ignore:This model does not fit")
def test_a_result_for_the_host_may_be_larger_than_a_binding():
    on = backend(limits={"max_binding_bytes": 2**18})
    compiled = px.jit(lambda a: (a @ B)[:, :, None] * np.arange(3.0), on)
    assert_allclose(compiled(A), (A @ B)[:, :, None] * np.arange(3.0), rtol=0, atol=1e-11)


def test_a_chain_of_products_frees_each_when_the_next_is_made(monkeypatch):
    def power(a):
        result = a
        for _ in range(8):
            result = result @ a
        return result

    square = A[:, :131] / 12
    compiled, resident = px.jit(power), px.to_device(square)
    allocate, held = Device.allocate, []
    monkeypatch.setattr(Device, "allocate", lambda d, n: held.append(d.allocated_bytes) or allocate(d, n))
    assert_allclose(np.asarray(compiled(resident)), np.linalg.matrix_power(square, 9), rtol=0, atol=1e-11)
    assert len(held) >= 8 and max(held) - held[0] < 3 * square.nbytes
