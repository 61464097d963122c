"""Models that are over a device's limits, drivers that refuse shaders, and devices that are lost."""

import re
import warnings

import numpy as np
import pytest

import pyxmc as px
from pyxmc.backends.vulkan import fitting, shader
from pyxmc.backends.vulkan.runtime import Device
from pyxmc.backends.vulkan.runtime.bindings import check, vk
from pyxmc.backends.vulkan.runtime.connection import Connection
from pyxmc.backends.vulkan.staged import program, shaders
from pyxmc.inference import runner
from tests.backends import models
from tests.backends.vulkan.devices import MINIMUM, assert_chains_agree_with_numpy, backend, start
from tests.inference.cases import CASES
from tests.inference.test_trees import compare_with_oracle

pytestmark = [pytest.mark.vulkan, pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")]

LOGISTIC = models.logistic(*models.logistic_data(3001))
HIERARCHICAL = models.hierarchical(*models.hierarchical_data(2501))


def assert_runs_in_stages(model, on, layout, reason, count=3):
    """Returns the source."""
    with pytest.warns(px.PyxmcWarning, match=reason) as caught, start(model, on, count, layout) as chains:
        assert chains.layout == "staged"
        assert_chains_agree_with_numpy(model, chains, count)
        source = chains.source()
    assert len(caught) == 1
    return source


def test_the_least_device_builds_the_right_trees():
    case, on = CASES["low rank"][0], backend(limits=MINIMUM, least_wide_work=0)
    with pytest.warns(px.PyxmcWarning, match="7 storage buffers, and 4 are available"):
        assert compare_with_oracle(case, *case.run(on, 4))


@pytest.mark.parametrize("model", [LOGISTIC, HIERARCHICAL, models.volatility(models.series(3000))])
def test_the_least_device_runs_stages_within_its_limits(model):
    on = backend(limits=MINIMUM, least_wide_work=2**14, threads=1024)
    source = assert_runs_in_stages(model, on, "workgroup", "storage buffers", count=16)
    assert "#define SUBGROUP_ARITHMETIC 1" not in source
    assert "#define THREADS 128" in source and "#define THREADS 256" not in source


def test_a_model_that_fits_gets_no_warning():
    with warnings.catch_warnings(action="error"), start(LOGISTIC, backend(), 3, "workgroup") as chains:
        assert chains.layout == "workgroup"


def test_data_too_large_for_one_binding_are_spread_over_several():
    on = backend(limits={"max_binding_bytes": 45_000}, least_wide_work=2**14)
    model = models.hierarchical(*models.hierarchical_data(4001))
    source = assert_runs_in_stages(model, on, "workgroup", "bytes in one buffer, and 45,000 are available", 1)
    assert "binding = 5" in source


def test_one_array_may_be_larger_than_a_binding():
    on = backend(limits={"max_binding_bytes": 140_000}, least_wide_work=2**14)
    source = assert_runs_in_stages(HIERARCHICAL, on, "workgroup", "bytes in one buffer", count=8)
    assert re.search(r"work\d+_put\(", source)
    source = assert_runs_in_stages(LOGISTIC, on, "workgroup", "bytes in one buffer", count=8)
    assert re.search(r"numbers\d+_get\(", source)


def test_the_chains_state_may_be_larger_than_a_binding():
    case, on = CASES["low rank"][0], backend(limits={"max_binding_bytes": 2**15})
    with pytest.warns(px.PyxmcWarning, match="bytes in one buffer"):
        assert compare_with_oracle(case, *case.run(on, 4))


def test_more_chains_than_workgroups_take_several_dispatches():
    on = backend(limits={"max_workgroups": 4})
    assert_runs_in_stages(LOGISTIC, on, "workgroup", "9 workgroups in a dispatch, and 4 are", count=9)


def test_too_much_private_memory_goes_to_the_device(monkeypatch, tmp_path):
    monkeypatch.setenv("PYXMC_CACHE_DIR", str(tmp_path))
    for module in (fitting, shaders):
        monkeypatch.setattr(module, "MOST_PRIVATE_BYTES", 8)
    assert_runs_in_stages(models.volatility(models.series(40)), backend(), "thread", "private memory")


@pytest.mark.parametrize(
    ("model", "layout"),
    [
        (lambda: models.logistic(*models.logistic_data(70_000, 2)), "thread"),
        (
            lambda: models.hierarchical(3, *np.ones((2, 70_000), int), *models.series((2, 70_000))),
            "workgroup",
        ),
    ],
)
def test_loops_too_long_for_one_thread_are_spread(model, layout):
    assert_runs_in_stages(model(), backend(limits={"software": True}), layout, "loop iterations", count=1)


@pytest.mark.parametrize(
    ("model", "limits", "message"),
    [
        (LOGISTIC, {"memory_bytes": 100_000}, r"needs 2\d\d,\d{3} bytes of memory, and [\d,]+ are available"),
        (LOGISTIC, {**MINIMUM, "max_binding_bytes": 100_000}, "storage buffers, and 4 are"),
        (LOGISTIC, {"max_push_bytes": 8}, "needs 16 bytes of push constants, and 8 are"),
        (
            models.volatility(models.series(40_000)),
            {"software": True},
            "loop iterations in one thread, and 65,000",
        ),
    ],
)
def test_what_cannot_fit_is_refused_with_the_amounts_and_before_compiling(
    monkeypatch, tmp_path, model, limits, message
):
    monkeypatch.setenv("PYXMC_CACHE_DIR", str(tmp_path))
    for module in (shader, program):
        monkeypatch.setattr(module, "compile_glsl", lambda source: pytest.fail("It was compiled."))
    on = backend(limits=limits)
    before = on.device.allocated_bytes
    with warnings.catch_warnings(action="error"), pytest.raises(px.BackendError, match=message):
        start(model, on, 3, None)
    assert on.device.allocated_bytes <= before


def test_a_cached_shader_is_checked_too():
    with start(LOGISTIC, backend(), 3, "workgroup"):
        pass
    with pytest.raises(px.BackendError, match="bytes of memory"):
        start(LOGISTIC, backend(limits={"memory_bytes": 100_000}), 3, "workgroup")


def refuse(monkeypatch, count):
    """Make the driver refuse the next shaders."""
    build, refusals = Device.pipeline, iter(range(count))

    def pipeline(device, *arguments):
        if next(refusals, None) is not None:
            with device.connection.exclusive("build a pipeline from this shader"):
                check(vk.VK_ERROR_INITIALIZATION_FAILED)
        return build(device, *arguments)

    shader.build_pipeline.cache_clear()
    monkeypatch.setattr(Device, "pipeline", pipeline)


def test_a_refused_shader_is_cut_up_until_the_driver_takes_it(monkeypatch):
    on, stages = backend(), []
    for refusals in (1, 2):
        refuse(monkeypatch, refusals)
        source = assert_runs_in_stages(LOGISTIC, on, "thread", "driver refused.*InitializationFailed")
        stages.append(source.count("// Stage"))
    assert stages[0] < stages[1]
    refuse(monkeypatch, 3)
    with pytest.raises(px.BackendError, match=r"even in stages.*driver refused"):
        start(LOGISTIC, on, 3, "thread")


@pytest.fixture
def losable():
    """A device of its own, so that other tests keep theirs."""
    on = backend(most_ticks=4)
    on.device = Device(on.device.connection.physical)
    yield on
    on.device.connection.close()


@pytest.mark.parametrize("layout", ["thread", "staged"])
def test_a_lost_device_gives_the_draws_so_far(monkeypatch, losable, layout):
    def sample():
        model = models.regression(*models.regression_data())
        return px.sample(model, 60, tune=20, thin=2, seed=3, backend=losable, layout=layout, progress=False)

    def lose_it(connection, submission):
        check(vk.VK_ERROR_DEVICE_LOST)

    def watch(warming_up, progress):
        if not warming_up and progress() > 30:
            monkeypatch.setattr(Connection, "execute", lose_it)

    monkeypatch.setattr("pyxmc.backends.vulkan.pacing._MOST_TICKS", 4)
    monkeypatch.setattr(runner, "_SECONDS_BETWEEN_RESCUES", 0.0)
    whole, begin = sample(), runner.Runner.__init__
    monkeypatch.setattr(
        runner.Runner, "__init__", lambda self, chains, rows, _: begin(self, chains, rows, watch)
    )
    with pytest.raises(px.DeviceLostError, match="was lost") as caught:
        sample()
    count = caught.value.fit.posterior.sizes["draw"]
    assert 0 < count <= 15
    assert f"first {count} draws" in caught.value.__notes__[0]
    for group in ("posterior", "sample_stats"):
        assert caught.value.fit[group].dataset.equals(whole[group].dataset.isel(draw=slice(count)))
    with pytest.raises(px.DeviceLostError) as again:
        sample()
    assert again.value.fit is None
