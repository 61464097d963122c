"""Arrays that stay on the device between calls of jitted functions."""

import gc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pyxmc as px
from pyxmc.backends.vulkan.runtime import DeviceBuffer
from pyxmc.backends.vulkan.staged import program
from pyxmc.inference.nuts import randomness
from tests.backends.vulkan.devices import MINIMUM, backend
from tests.manual import DOCS, run_page

pytestmark = pytest.mark.vulkan

A, B = np.random.default_rng(0).normal(size=(2, 301, 130))
ROWS = np.random.default_rng(1).integers(301, size=900)

FUNCTIONS = {
    "arithmetic": lambda a, b: (2 * a - b / 3 + 1, a < b, px.math.zeros_like(a) + 4),
    "slopes of extremes": px.grad(
        lambda a, b: px.math.sum(px.math.maximum(a, b) * px.math.minimum(a, 0.5)), (0, 1)
    ),
    "row bias": lambda a, b: px.value_and_grad(lambda bias: px.math.sum((a + bias) * b))(b[0]),
    "gather and scatter": lambda a, b: (a[ROWS], px.grad(lambda a: px.math.sum(a[ROWS] ** 2))(a)),
    "sums": lambda a, b: (px.math.sum(a), px.math.sum(a, 0), px.math.sum(b, 1), px.math.max(a, 0)),
    "products": lambda a, b: (a.T @ b, a @ b.T, a @ b[0]),
    "transpose": lambda a, b: a.T,
    "columns": lambda a, b: (
        a[:, 3:40],
        px.math.asarray(a).at[:, 5:9].set(b[:, :4]).at[:, 7:20].add(b[:, 1:14]),
    ),
}


def leaves(nest):
    return list(nest) if isinstance(nest, tuple) else [nest]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_array_code_gives_numpys_results(name):
    found = px.jit(FUNCTIONS[name], backend(least_wide_work=2**14))(px.to_device(A), px.to_device(B))
    for actual, expected in zip(leaves(found), leaves(px.jit(FUNCTIONS[name], "numpy")(A, B)), strict=True):
        assert isinstance(actual, px.DeviceArray)
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        assert_allclose(np.asarray(actual), expected, rtol=0, atol=1e-11)


def test_a_maximum_is_found_again_after_a_matrix_product():
    """Before the product's kernel `weighted` has one reader, and after it two. Only a GPU fuses a product and a sum."""
    generator = np.random.default_rng(0)
    arguments = *generator.normal(size=(3, 3, 301, 64)), generator.normal(size=(64, 64))

    def loss(a, b, c, w):
        weighted = a * b
        return px.math.sum((px.math.max(weighted + c, 0) @ w) ** 2) + px.math.sum(px.math.sin(weighted))

    slopes = px.grad(loss, (0, 2))
    assert_allclose(px.jit(slopes, backend())(*arguments), slopes(*arguments), rtol=0, atol=1e-9)


@pytest.mark.parametrize("bindings", [4, 12, 32])
def test_host_and_device_arguments_mix_however_few_the_bindings(bindings):
    def f(a, scale, keep, index, empty):
        return (
            a * scale,
            px.grad(lambda a: px.math.sum(a[index, 0] ** 2))(a),
            ~keep,
            px.math.sum(empty),
            empty,
        )

    arguments = (A, 3.0, B[0] > 0, ROWS, np.zeros(0))
    mixed = [x if k == 1 else px.to_device(x) for k, x in enumerate(arguments)]
    found = px.jit(f, backend(limits={**MINIMUM, "max_storage_buffers": bindings}))(*mixed)
    for actual, expected in zip(found, px.jit(f, "numpy")(*arguments), strict=True):
        assert_allclose(np.asarray(actual), expected, rtol=1e-13)


def test_a_loop_compiles_once_moves_no_array_and_leaks_nothing(monkeypatch):
    step = px.jit(lambda total, x: total + x)
    x = px.to_device(A)
    first = total = step(x, x)
    gc.collect()
    before, read, counts = x.device.allocated_bytes, DeviceBuffer.read, []
    with monkeypatch.context() as patch:
        patch.setattr(program, "cached", lambda *args: pytest.fail("It was compiled again."))
        patch.setattr(DeviceBuffer, "write", lambda *args: pytest.fail("An array was uploaded."))
        patch.setattr(
            DeviceBuffer, "read", lambda self, at, count: counts.append(count) or read(self, at, count)
        )
        for _ in range(20):
            total = step(total, x)
    assert max(counts) == 1
    assert x.device.allocated_bytes == before + A.nbytes
    assert_allclose(np.asarray(total), 22 * A, rtol=1e-14)
    assert_array_equal(np.asarray(first), 2 * A)


def assert_same_bits(array, expected):
    found = np.asarray(array)
    assert_array_equal(found, expected)
    assert_array_equal(np.signbit(found), np.signbit(expected))


@np.errstate(invalid="ignore")
def test_narrow_floats_are_widened_exactly():
    bits = np.arange(2**16, dtype=np.uint16)
    assert_same_bits(px.to_device(bits.view(np.float16)), bits.view(np.float16).astype(float))
    brain = (bits.astype(np.uint32) << 16).view(np.float32)
    assert_same_bits(px.to_device(bits[1:], bfloat16=True), brain[1:].astype(float))
    single = np.r_[
        brain, np.random.default_rng(0).integers(2**32, size=2**16, dtype=np.uint32).view(np.float32)
    ]
    assert_same_bits(px.to_device(single.reshape(2, -1).T), single.reshape(2, -1).T.astype(float))
    assert_array_equal(np.asarray(px.to_device(np.array([1.5, -2], ">f4"))), [1.5, -2])


def test_random_numbers_are_those_of_philox():
    seed, counters = 0xFEDCBA98_76543210, np.arange(6000, dtype=np.uint64)
    a, b, _, _ = randomness.philox(counters, *[0 * counters] * 3, seed % 2**32, seed // 2**32)
    expected = randomness.uniform(a, b)
    assert_array_equal(np.asarray(px.device_uniform((60, 100), seed=seed)).ravel(), expected)
    assert_allclose(np.asarray(px.device_uniform(50, -3, 5, seed=seed)), -3 + 8 * expected[:50], atol=1e-15)
    assert_allclose(np.asarray(px.device_normal(6000, seed=seed)), stats.norm.ppf(expected), atol=1e-13)
    assert float(px.device_uniform(())) != float(px.device_uniform(()))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: px.jit(np.exp, "native")(px.to_device(A)), px.BackendError, "np.asarray"),
        (lambda: px.to_device(A, bfloat16=True), px.DataError, "uint16"),
        (lambda: px.to_device(["a"]), px.DataError, "real numbers"),
        (lambda: px.device_uniform((2, -1)), px.DataError, "shape"),
        (lambda: px.device_uniform(2, 1, np.inf), px.DataError, "finite"),
        (lambda: px.device_normal(2, seed=-1), px.DataError, "seed"),
        (lambda: px.device_normal(2**40), px.BackendError, "8,796,093,022,208 bytes"),
    ],
)
def test_bad_input_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_manuals_descent_finds_its_weights():
    assert_allclose(run_page(DOCS / "gpu-setup.md")["weights"], np.arange(8), atol=1e-9)
