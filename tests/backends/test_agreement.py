"""Every way of compiling a density gives the same numbers."""

import platform
import re
from dataclasses import replace

import numpy as np
import pytest

import pyxmc as px
from pyxmc.backends.native.backend import NativeBackend
from pyxmc.backends.native.machine_code import host_processor
from tests.backends import models
from tests.inference.cases import CASES

MODELS = {
    "logistic": models.logistic(*models.logistic_data(3001)),
    "hierarchical": models.hierarchical(*models.hierarchical_data(2501)),
    "scan": models.volatility(models.series(101)),
}


def on_x86(name, features, width):
    host = host_processor()
    if platform.machine() not in ("x86_64", "AMD64") or not set(features) <= set(host.features.split(",")):
        pytest.skip(f"This processor cannot run code for {name}.")
    return NativeBackend(
        replace(host, name=name, features=",".join(features), width=width, cheap_masks=width > 2)
    )


def on_vulkan(layout, **limits):
    from pyxmc.backends.vulkan.backend import VulkanBackend

    backend = VulkanBackend(layout=layout)
    backend.info = replace(backend.info, **limits)
    return backend


TARGETS = {
    "native": NativeBackend,
    "two lanes": lambda: on_x86("x86-64", ["+sse2"], 2),
    "four lanes": lambda: on_x86("x86-64", ["+avx", "+avx2", "+fma"], 4),
    "vulkan thread": lambda: on_vulkan("thread"),
    "vulkan workgroup": lambda: on_vulkan("workgroup"),
    "vulkan least device": lambda: on_vulkan("workgroup", subgroup_arithmetic=False, max_shared_bytes=16384),
}


@pytest.mark.parametrize(
    "target", [pytest.param(name, marks=[pytest.mark.vulkan] * ("vulkan" in name)) for name in TARGETS]
)
@pytest.mark.parametrize("name", MODELS)
def test_densities_and_gradients_agree_with_numpy(name, target):
    reference, density = (px.compile(MODELS[name], backend=b) for b in ("numpy", TARGETS[target]()))
    for x in np.random.default_rng(1).normal(size=(3, density.dim)) * [[0.1], [1], [3]]:
        models.assert_same_density(density.logp_and_grad(x), reference.logp_and_grad(x))


def test_numpy_agrees_with_the_formula():
    x = np.linspace(-1, 1, 9)
    found = px.compile(MODELS["logistic"], backend="numpy").logp_and_grad(x)
    models.assert_same_density(found, models.logistic_by_hand(*models.logistic_data(3001), x))


@pytest.mark.parametrize("rows", [1, 2, 5, 8, 17, 127, 128, 145])
def test_no_row_is_lost_or_counted_twice_at_the_end_of_a_loop(rows):
    X, y = models.logistic_data(rows, columns=3)
    x = np.linspace(-1, 1, 4)
    found = px.compile(models.logistic(X, y), backend="native").logp_and_grad(x)
    models.assert_same_density(found, models.logistic_by_hand(X, y, x))


@pytest.mark.parametrize("target", ["two lanes", "four lanes"])
def test_narrower_vectors_build_the_same_trees(target):
    case, _ = CASES["low rank"]
    np.testing.assert_allclose(
        case.run(TARGETS[target](), 5)[0], case.run("native", 5)[0], rtol=0, atol=1e-11
    )


@pytest.mark.vulkan
def test_a_lesser_device_gets_a_shader_within_its_limits():
    source = px.compile(MODELS["hierarchical"], backend=TARGETS["vulkan least device"]()).source()
    assert "#define SUBGROUP_ARITHMETIC 0" in source
    threads = int(re.search(r"#define THREADS (\d+)", source)[1])
    assert 8 * (threads + sum(map(int, re.findall(r"shared double \w+\[(\d+)\]", source)))) <= 16384


def test_a_result_is_not_overwritten_by_the_next_call(backend):
    density = px.compile(MODELS["logistic"], backend=backend)
    _, gradient = density.logp_and_grad(np.zeros(9))
    kept = gradient.copy()
    density.logp_and_grad(np.ones(9))
    np.testing.assert_array_equal(gradient, kept)


def test_a_position_of_the_wrong_shape_is_refused():
    with pytest.raises(px.ModelError, match=r"shape \(9,\), but x has shape \(1,\)"):
        px.compile(MODELS["logistic"], backend="native").logp_and_grad([0.0])


@pytest.mark.parametrize("columns", [2, 20, 70, 300])
def test_the_gradient_is_right_however_many_columns_share_a_row(columns):
    X, y = models.logistic_data(150, columns)
    x = np.linspace(-1, 1, columns + 1)
    found = px.compile(models.logistic(X, y), backend="native").logp_and_grad(x)
    models.assert_same_density(found, models.logistic_by_hand(X, y, x))
