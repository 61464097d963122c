"""The text of the fused shader, lavapipe's limit on loops, and a machine that lacks part of Vulkan."""

import os
import re
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

import pyxmc as px
from pyxmc import graph
from pyxmc.backends import ChainPlan, get_backend
from pyxmc.backends.vulkan import pacing
from pyxmc.backends.vulkan.backend import VulkanBackend
from pyxmc.backends.vulkan.runtime import read_shader
from pyxmc.backends.vulkan.shader import Shader
from pyxmc.inference.nuts import NUTS
from tests.backends import models
from tests.inference.cases import CASES, DIM, LEVELS, RANK

pytestmark = [pytest.mark.vulkan, pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")]


@pytest.fixture(scope="module", params=["thread", "workgroup", "staged"])
def fused(request):
    sizes = {"dim": DIM, "levels": LEVELS, "rank": RANK}
    plan = ChainPlan(NUTS, CASES["round"][0].function(), 3, sizes, 1, layout=request.param)
    with closing(get_backend("vulkan").start(plan)) as chains:
        assert chains.layout == request.param
        return chains.source()


def assert_only_doubles(source):
    code = re.sub(r"//.*|#(version|extension).*", "", source)
    assert "f64_exp(" in code
    assert not re.findall(r"\b(?:exp2?|log2?|pow|a?(?:sin|cos|tan)h?|float|vec[234])\b", code)
    numbers = re.findall(r"(?<![\w.])(?:\d+\.\d*|\.\d+|\d+(?=e))(?:e[-+]?\d+)?\w*", code)
    assert len(numbers) > 20
    assert [number for number in numbers if not number.endswith("lf")] == []


def test_the_fused_shader_has_no_single_precision(fused):
    assert_only_doubles(fused)


def test_a_density_has_no_single_precision():
    assert_only_doubles(px.compile(models.volatility(models.series(101)), backend="vulkan").source())


@pytest.mark.parametrize("name", sorted(set(px.fast.__all__) - {"normal_logpdf"}))
def test_the_fused_shader_calls_the_handwritten_kernels(fused, name):
    handwritten = read_shader(f"kernels/{name}.glsl")
    assert fused.count(handwritten) == 1
    assert f"= {name}(" in fused.replace(handwritten, "")


def test_the_primitive_rounds_ties_to_even_at_any_size():
    sizes = [0.0, 0.3, 0.5, 1.5, 2.5, 3.5, 2**24 + 0.75, 2**40 + 1.5, 2**52 - 0.5, 2**52 + 1, 1e300, np.inf]
    values = np.array([*sizes, *np.negative(sizes), np.nan])
    x = graph.placeholder(values.shape)
    (found,) = VulkanBackend().compile(graph.Function((x,), (graph.ops.rint(x),)))(values)
    np.testing.assert_array_equal(found, np.rint(values))


@pytest.fixture
def lavapipe():
    if not VulkanBackend().info.software:
        pytest.skip("Only lavapipe limits loops.")


@pytest.mark.parametrize("layout", ["thread", "staged"])
def test_an_evaluation_that_lavapipe_cuts_short_is_an_error(lavapipe, layout):
    """No check before compiling can know how long this loop is."""
    limit = graph.placeholder(())
    (count,) = graph.while_loop(lambda c: c[0] < limit, lambda c: [c[0] + 1.0], [graph.literal(0.0)])
    counted = VulkanBackend(layout=layout).compile(graph.Function((limit,), (count,)))
    with pytest.raises(px.BackendError, match="65,000 loop iterations"):
        counted(np.array(70_000.0))
    assert counted(np.array(7_000.0)) == [7_000]


@pytest.mark.parametrize(("layout", "draws"), [("thread", 5), ("workgroup", 45)])
def test_a_run_that_lavapipe_cuts_short_is_redone_with_the_same_draws(lavapipe, monkeypatch, layout, draws):
    case, dispatch, outcomes = CASES["deepest"][0], Shader.dispatch, []
    monkeypatch.setattr(Shader, "dispatch", lambda *args: outcomes.append(dispatch(*args)) or outcomes[-1])
    monkeypatch.setattr(pacing, "_MOST_TICKS", 11)
    expected_points, expected = case.run("vulkan", draws, layout)
    assert all(outcome is not None for outcome in outcomes)
    monkeypatch.setattr(pacing, "_MOST_TICKS", 2**20)
    monkeypatch.setattr(pacing, "_SECONDS", 1e6)
    points, statistics = case.run("vulkan", draws, layout)
    assert any(outcome is None for outcome in outcomes)
    np.testing.assert_array_equal(points, expected_points)
    np.testing.assert_array_equal(statistics["energy"], expected["energy"])


def test_an_unknown_layout_and_a_python_call_are_refused():
    with px.Model() as model:
        call = px.custom_call(np.exp, (), jvp=lambda x, dx: (call(*x), call(*x) * dx[0]), name="growth")
        px.Normal("y", call(px.Normal("x", 0, 1)), 1, observed=1.0)
    with pytest.raises(px.BackendError, match=r"'warp'.*'workgroup'"):
        px.sample(model, backend="vulkan", layout="warp")
    with pytest.raises(px.BackendError, match="'growth' cannot run on a GPU"):
        px.sample(model, backend="vulkan")


SCRIPT = """
import pyxmc as px
with px.Model() as model:
    px.Normal("x", 0, 1)
try:
    px.sample(model, backend="vulkan")
except px.BackendError as error:
    print(error)
"""


@pytest.mark.parametrize(
    ("settings", "missing"), [(["VK_DRIVER_FILES", "VK_ICD_FILENAMES"], "No driver"), (["PATH"], "glslang")]
)
def test_sampling_without_a_driver_or_glslang_says_what_to_install(tmp_path, settings, missing):
    environment = {**os.environ, **dict.fromkeys(settings, str(tmp_path / "absent"))}
    environment.pop("PYXMC_GLSLANG", None)
    result = subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert missing in result.stdout
    assert "To install" in result.stdout


def test_empty_groups_after_many_divisions_are_summed_rightly():
    """NVIDIA's driver 580 gets this wrong unless the whole program is inside a loop."""

    @px.value_and_grad
    def function(x):
        generator, shift = np.random.default_rng(0), 0.0
        for _ in range(2):
            rows = np.concatenate([x[generator.integers(50, size=(7, 300))], np.sin(x[:14]).reshape(7, 2)], 1)
            quotients = rows / (1 + generator.normal(size=(7, 302)) ** 2)
            shift += np.sum(np.sin(np.sum(quotients, 1) / 17 + shift))
        terms = np.sin(np.arange(400.0) + shift / 1000)
        sums = px.math.scatter_add(np.zeros(300), generator.integers(300, size=400), terms + np.cumsum(terms))
        return np.sum(np.sin(np.cumsum(sums)))

    x = np.random.default_rng(1).normal(size=50)
    for found, expected in zip(
        px.jit(function, VulkanBackend(layout="workgroup"))(x), function(x), strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=1e-8)
