"""The shape of the generated code, and when it is used again."""

import platform
import re

import numpy as np
import pytest

import pyxmc as px
from pyxmc.autodiff.recent import forget_gradients
from pyxmc.backends import get_backend
from pyxmc.backends.native import machine_code
from pyxmc.backends.vulkan.backend import VulkanBackend
from tests.backends import models

COMPILED = ["native", pytest.param("vulkan", marks=pytest.mark.vulkan)]


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="It reads x86 assembly.")
def test_the_loop_over_rows_uses_packed_vector_instructions():
    source = px.compile(models.logistic(*models.logistic_data(3008)), backend="native").source()
    assembly = machine_code.assembly(source, machine_code.host_processor())
    loops = re.findall(r"^(\.?LBB\w+):((?s:.)*?)\bj\w+\s+\1$", assembly, re.MULTILINE)
    rows = max((body for _, body in loops), key=len)
    packed, scalar = (
        len(re.findall(rf"\bv?(?:add|sub|mul|div|fn?m\w+){kind}\b", rows)) for kind in ("pd", "sd")
    )
    assert packed > 30
    assert scalar == 0


@pytest.mark.parametrize("backend", COMPILED)
@pytest.mark.parametrize(
    "build",
    [
        lambda size: models.logistic(*models.logistic_data(size)),
        lambda size: models.hierarchical(*models.hierarchical_data(size)),
        lambda size: models.volatility(models.series(size)),
    ],
    ids=["rows", "gathers", "scan"],
)
def test_code_does_not_grow_with_the_data(backend, build):
    sizes = (40_001, 400_001)  # both are cut into blocks
    if (
        backend == "vulkan"
    ):  # in one layout, with loops taken in turns, and with a scan that lavapipe can finish
        sizes, backend = (5001, 8073), VulkanBackend(layout="workgroup")
    small, large = (px.compile(build(size), backend=backend).source().count("\n") for size in sizes)
    assert large <= 1.02 * small


@pytest.mark.parametrize("backend", COMPILED)
def test_the_names_of_variables_never_reach_the_code(backend):
    def source(name):
        with px.Model(coords={f"{name} dim": [f"{name} label", "other"]}) as model:
            x = px.Gamma(name, 2, 1, dims=f"{name} dim")
            px.Normal(f"{name} outcome", px.data(f"{name} data", [1.0, 2.0]), x, observed=[0.5, 0.7])
        return px.compile(model, backend=backend).source()

    assert source('zebra"; } * \\ %main é') == source("x")


@pytest.fixture
def compilations(monkeypatch, tmp_path):
    """A list that grows whenever LLVM or glslang runs, from an empty cache."""
    from pyxmc.backends.vulkan import shader

    def counting(function):
        return lambda *args: calls.append(function.__name__) or function(*args)

    calls = []
    forget_gradients()
    monkeypatch.setenv("PYXMC_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(machine_code, "compile_object", counting(machine_code.compile_object))
    monkeypatch.setattr(shader, "compile_glsl", counting(shader.compile_glsl))
    get_backend("native")
    return calls


@pytest.mark.parametrize("backend", COMPILED)
@pytest.mark.parametrize(
    "build",
    [
        lambda seed: models.logistic(*models.logistic_data(3001, seed=seed)),
        lambda seed: models.hierarchical(*models.hierarchical_data(2501, seed=seed)),
    ],
    ids=["logistic", "gathers"],
)
def test_new_data_of_the_same_shape_compile_nothing_and_get_their_own_answer(backend, build, compilations):
    densities = [px.compile(build(seed), backend=backend) for seed in (0, 0, 1)]
    assert len(compilations) == 1
    x = np.linspace(-1, 1, densities[0].dim)
    assert densities[1].logp_and_grad(x)[0] != densities[2].logp_and_grad(x)[0]
    for seed, density in zip((0, 0, 1), densities, strict=True):
        expected = px.compile(build(seed), backend="numpy").logp_and_grad(x)
        models.assert_same_density(density.logp_and_grad(x), expected)


@pytest.mark.parametrize("backend", COMPILED)
def test_a_changed_literal_gets_code_of_its_own(backend, compilations):
    def compiled(factor):
        return px.jit(lambda x: x * factor, backend=backend)(1.0)

    factors = [0.1, float(np.nextafter(0.1, 1)), -0.1]
    assert [compiled(factor) for factor in factors] == factors
    assert len(compilations) == 3


@pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")
def test_a_second_run_of_the_sampler_compiles_nothing(compilations):
    px.sample(models.regression(*models.regression_data(0)), 5, backend="native", progress=False)
    assert compilations
    compilations.clear()
    px.sample(models.regression(*models.regression_data(1)), 9, chains=2, backend="native", progress=False)
    assert not compilations
