"""When "auto" takes a GPU. The devices are mocks."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import pyxmc as px
from pyxmc import graph
from pyxmc.backends.forecast import Workload, favours_a_gpu
from pyxmc.backends.native.backend import NativeBackend
from pyxmc.backends.vulkan import backend as vulkan_backend
from pyxmc.backends.vulkan import runtime


class Chosen(Exception):
    """Ends a run once its backend is known."""


def device(name="NVIDIA H100 80GB HBM3", kind="discrete", **changes):
    limits = {"has_float64": True, "memory_bytes": 80 * 10**9, "max_binding_bytes": 2**31}
    return SimpleNamespace(name=name, kind=kind, software=kind == "software", **limits | changes)


@pytest.fixture
def choose(monkeypatch):
    """Gives "native", or the name of the device that `px.sample` opens."""

    def choose(model, devices=(), **options):
        def take(name):
            raise Chosen(name)

        devices = devices or [device()]
        for index, mock in enumerate(devices):
            mock.index = index
        monkeypatch.setattr(runtime, "list_devices", lambda: devices)
        monkeypatch.setattr(vulkan_backend, "VulkanBackend", lambda index: take(devices[index].name))
        monkeypatch.setattr(NativeBackend, "start", lambda *_: take("native"))
        with pytest.raises(Chosen) as chosen:
            px.sample(model, progress=False, **options)
        return str(chosen.value)

    monkeypatch.setattr(runtime, "find_glslang", lambda: "glslang")
    for name in ("PYXMC_BACKEND", "PYXMC_DEVICE"):
        monkeypatch.delenv(name, raising=False)
    return choose


@px.model
def logistic(rows, link=None):
    rng = np.random.default_rng(0)
    logit = rng.normal(size=(rows, 8)) @ px.Normal("beta", 0, 1, shape=8)
    px.Bernoulli("y", logit_p=link(logit) if link else logit, observed=rng.integers(2, size=rows))


MEDIUM, GPU = logistic(3000), device().name


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        (3000, {}, "native"),
        (3000, {"chains": 1024}, GPU),
        (3000, {"chains": 1024, "draws": 10, "tune": 10}, "native"),
        (3000, {"chains": 1, "draws": 10**6}, "native"),
        (10, {"chains": 1024}, "native"),
        (10, {"chains": 2**16, "thin": 100}, GPU),
        (500_000, {}, GPU),
    ],
)
def test_the_gpu_is_taken_only_for_enough_parallel_work_whatever_the_cores(choose, rows, options, expected):
    model = logistic(rows)
    assert {choose(model, cores=cores, **options) for cores in (1, 64)} == {expected}


def test_a_long_scan_needs_many_chains(choose):
    with px.Model() as model:
        rate = px.Uniform("rate", 0, 1)
        _, means = px.scan(
            lambda last, x: (px.math.tanh(rate * last + x), last), 0.0, np.linspace(0, 1, 5000)
        )
        px.Normal("y", means, 1, observed=np.linspace(1, 0, 5000))
    assert choose(model, draws=100_000) == "native" and choose(model, chains=8192) == GPU


def test_a_long_graph_needs_more_work_to_pay_for_its_shader():
    def favoured(nodes, chains):
        value = x = graph.placeholder((8,))
        for _ in range(nodes):
            value = value + x
        return favours_a_gpu(Workload(graph.Function((x,), (value,)), 3e5, chains, 1000))

    assert favoured(100, 1024) and not favoured(5000, 1024) and favoured(5000, 8192)


@pytest.mark.parametrize(
    "unsuitable",
    [
        device("llvmpipe as H100", "software"),
        device("NVIDIA GeForce RTX 4090"),
        device("NVIDIA RTX A1000"),
        device(has_float64=False),
        device(memory_bytes=2**20),
    ],
)
def test_an_unsuitable_device_is_passed_over(choose, unsuitable):
    assert choose(MEDIUM, [unsuitable], chains=1024) == "native"
    assert choose(MEDIUM, [unsuitable, device("AMD Instinct MI210")], chains=1024) == "AMD Instinct MI210"


def test_a_model_that_calls_python_stays_on_the_cpu(choose):
    link = px.custom_call(lambda x: x, (3000,), jvp=lambda x, dx: (link(*x), dx[0]))
    assert choose(logistic(3000, link), chains=1024) == "native"


def test_without_vulkan_the_cpu_is_chosen(choose, monkeypatch):
    def missing():
        raise px.BackendError("not installed")

    monkeypatch.setattr(runtime, "find_glslang", missing)
    assert choose(MEDIUM, chains=1024) == "native"


def test_the_environment_narrows_the_choice_and_the_argument_forces_it(choose, monkeypatch):
    devices = [device(), device("NVIDIA A100-SXM4-40GB"), device("llvmpipe", "software")]
    for setting, expected in [("a100", devices[1].name), ("llvmpipe", "native")]:
        monkeypatch.setenv("PYXMC_DEVICE", setting)
        assert choose(MEDIUM, devices, chains=1024) == expected
    assert choose(MEDIUM, devices, device=2) == "llvmpipe"
    monkeypatch.setenv("PYXMC_DEVICE", "Voodoo")
    with pytest.raises(px.BackendError, match="matches no Vulkan device"):
        choose(MEDIUM, devices, chains=1024)


def test_a_small_run_does_not_load_vulkan():
    program = (
        "import sys, pyxmc as px\n"
        "with px.Model() as model: px.Normal('x', 0, 1)\n"
        "print(px.sample(model, backend='auto').attrs['backend'], 'vulkan' in sys.modules)"
    )
    printed = subprocess.run(
        [sys.executable, "-c", program], check=True, capture_output=True, text=True
    ).stdout
    assert printed.split() == ["native", "False"]
