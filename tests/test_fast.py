"""The six named kernels: alone, under `px.jit`, and in a model."""

import numpy as np
import pytest
from scipy import stats

import pyxmc as px
from pyxmc import fast

_generator = np.random.default_rng(0)
A, B, W = _generator.normal(size=(3, 37))
POSITIVE = np.exp(_generator.normal(size=37))
STEP = np.float64(0.3)
Z = (A - STEP) / POSITIVE
_STEP_ROW = ((A, STEP, B), A + STEP * B, (W, W @ B, W * STEP))

# Arguments, the result, and the gradient of its dot product with W (or of itself, if it is a scalar).
KERNELS = {
    "leapfrog_position": _STEP_ROW,
    "leapfrog_momentum_half": _STEP_ROW,
    "momentum_step": _STEP_ROW,
    "inv_mass_apply": ((A, POSITIVE), A * POSITIVE, (W * POSITIVE, W * A)),
    "kinetic_energy": ((A, POSITIVE), 0.5 * np.sum(A**2 * POSITIVE), (A * POSITIVE, 0.5 * A**2)),
    "normal_logpdf": (
        (A, STEP, POSITIVE),
        stats.norm.logpdf(A, STEP, POSITIVE),
        (-W * Z / POSITIVE, W @ (Z / POSITIVE), W * (Z**2 - 1) / POSITIVE),
    ),
}


def assert_close(found, expected):
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=1e-13, atol=1e-14)


def test_every_kernel_is_tested():
    assert sorted(KERNELS) == sorted(fast.__all__)


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_gives_its_formula(name, backend):
    arguments, expected, _ = KERNELS[name]
    assert_close(getattr(fast, name)(*arguments, backend=backend), expected)


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_is_differentiated_inside_jit(name, backend):
    arguments, value, gradients = KERNELS[name]
    weights = W if np.ndim(value) else 1.0

    def scalar(*operands):
        return px.math.sum(getattr(fast, name)(*operands) * weights)

    both = px.jit(px.value_and_grad(scalar, argnums=tuple(range(len(arguments)))), backend=backend)
    found, slopes = both(*arguments)
    assert_close(found, np.sum(value * weights))
    for slope, expected in zip(slopes, gradients, strict=True):
        assert_close(slope, expected)


@px.model
def with_kernels():
    x, step, scale = px.Flat("x", shape=37), px.Flat("step"), px.HalfFlat("scale")
    momentum = fast.momentum_step(fast.leapfrog_momentum_half(x, step, A), step, x)
    mean = fast.leapfrog_position(x, step, fast.inv_mass_apply(momentum, scale))
    px.Potential("terms", px.math.sum(fast.normal_logpdf(B, mean, scale)) - fast.kinetic_energy(x, scale))


@px.model
def without_kernels():
    x, step, scale = px.Flat("x", shape=37), px.Flat("step"), px.HalfFlat("scale")
    px.Normal("y", x + step * (x + step * A + step * x) * scale, scale, observed=B)
    px.Potential("energy", -0.5 * scale * (x @ x))


def test_kernels_in_a_model_give_the_density_of_plain_arithmetic(backend):
    x = np.linspace(-1, 0.7, 39)
    found = px.compile(with_kernels(), backend=backend).logp_and_grad(x)
    expected = px.compile(without_kernels(), backend="numpy").logp_and_grad(x)
    np.testing.assert_allclose(np.r_[found], np.r_[expected], rtol=1e-11)


@pytest.mark.vulkan
def test_on_vulkan_a_model_calls_the_handwritten_shaders():
    from pyxmc.backends.vulkan.runtime import read_shader

    source = px.compile(with_kernels(), backend="vulkan").source()
    for name in KERNELS:
        assert read_shader(f"kernels/{name}.glsl") in source
        assert f"= {name}(" in source


def test_the_normal_density_holds_at_its_edges(backend):
    x = np.array([np.inf, 1e200, 0.0, 0.0, 1.0, np.nan])
    sigma = np.array([1.0, 1e200, 1e-300, -1.0, np.inf, 1.0])
    constant = -0.5 * np.log(2 * np.pi)
    expected = [-np.inf, constant - 0.5 - np.log(1e200), constant - np.log(1e-300), np.nan, -np.inf, np.nan]
    assert_close(fast.normal_logpdf(x, 0.0, sigma, backend=backend), expected)


def test_scalars_integers_matrices_and_empty_arrays_are_accepted(backend):
    assert fast.kinetic_energy(3, np.float32(0.5), backend=backend) == 2.25
    assert fast.kinetic_energy([], [], backend=backend) == 0
    assert_close(fast.inv_mass_apply([[1], [2]], [3, 4, 5], backend=backend), [[3, 4, 5], [6, 8, 10]])


def test_bad_arguments_are_refused(monkeypatch):
    with pytest.raises(px.PyxmcError, match=r"\(2,\).*\(3,\)"):
        fast.inv_mass_apply([1, 2], [1, 2, 3])
    monkeypatch.setenv("PYXMC_BACKEND", "cuda")
    with pytest.raises(px.BackendError, match="PYXMC_BACKEND"):
        fast.inv_mass_apply(1, 2)
