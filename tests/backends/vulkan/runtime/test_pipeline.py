import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pyxmc.backends.vulkan import runtime
from pyxmc.backends.vulkan.runtime.bindings import check, vk
from pyxmc.errors import BackendError

pytestmark = pytest.mark.vulkan

ONE = struct.pack("d", 1.0)


def filled(device, value):
    buffer = device.allocate(64)
    buffer.write(np.full(8, value, np.float64))
    return buffer


def test_dispatches_see_their_constants_their_buffers_and_each_others_results(device, axpy):
    x, y = filled(device, 1 + 2**-40), device.allocate(64)
    axpy.dispatch([x, y], struct.pack("d", 2.0), 2)
    axpy.dispatch([x, y], ONE, 1)
    axpy.dispatch([y, x], ONE, 2)
    assert x.read(0, 8).tolist() == [4 + 2**-38] * 4 + [3 + 3 * 2**-40] * 4


def test_a_new_buffer_is_bound_even_if_it_has_the_handle_of_a_freed_one(device, axpy):
    total = device.allocate(64)
    for value in range(1, 6):
        x = filled(device, value)
        axpy.dispatch([x, total], ONE, 2)
        x.free()
    assert total.read(0, 8).tolist() == [15] * 8
    with pytest.raises(BackendError, match="freed"):
        axpy.dispatch([x, total], ONE, 2)


def test_threads_share_a_device_and_a_pipeline(axpy):
    def work(value):
        device = runtime.open_device()
        total = device.allocate(64)
        for _ in range(10):
            axpy.dispatch([filled(device, value), total], ONE, 2)
        return total.read(0, 8).tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [[10 * value] * 8 for value in range(8)]


def test_a_dispatch_that_does_not_fit_its_pipeline_is_refused(device, axpy):
    x = device.allocate(64)
    with pytest.raises(BackendError, match="takes 2 buffers"):
        axpy.dispatch([x], ONE, 1)
    with pytest.raises(BackendError, match="got 2 and 0"):
        axpy.dispatch([x, x], b"", 1)
    with pytest.raises(BackendError, match="workgroups"):
        axpy.dispatch([x, x], ONE, device.info.max_workgroups + 1)


def test_a_shader_that_does_not_fit_the_device_is_refused(device, axpy_spirv):
    wide = runtime.compile_glsl(
        "#version 450\nlayout(local_size_x = 1024, local_size_y = 64) in; void main() {}"
    )
    for arguments, message in [
        ((b"not SPIR-V", 2, 8), "SPIR-V"),
        ((axpy_spirv[:-8], 2, 8), "SPIR-V"),
        ((axpy_spirv, 1, 8), "declares binding 1"),
        ((axpy_spirv, 2, 10), "words of 4"),
        ((axpy_spirv, 2, device.info.max_push_bytes + 4), "push constants"),
        ((axpy_spirv, device.info.max_storage_buffers + 1, 8), "storage buffers"),
        ((wide, 0, 0), "65,536 threads"),
    ]:
        with pytest.raises(BackendError, match=message):
            device.pipeline(*arguments)


def test_a_refusal_by_the_driver_is_a_backend_error(device, axpy_spirv, monkeypatch):
    monkeypatch.setattr(vk, "vkCreateComputePipelines", lambda *arguments: check(vk.VK_ERROR_UNKNOWN))
    with pytest.raises(BackendError, match=r"could not build a pipeline.*VkErrorUnknown"):
        device.pipeline(axpy_spirv, 2, 8)


@pytest.mark.parametrize("calls", range(1, 6))
def test_the_device_works_after_ctrl_c_at_any_step_of_a_dispatch(device, axpy, monkeypatch, calls):
    results = []

    def interrupt(result):
        results.append(result)
        if len(results) == calls:
            raise KeyboardInterrupt

    x, y = filled(device, 1), device.allocate(64)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("pyxmc.backends.vulkan.runtime.connection.check", interrupt)
        axpy.dispatch([x, y], ONE, 2)
    y.write(np.full(8, 5.0))
    axpy.dispatch([x, y], ONE, 2)
    assert y.read(0, 8).tolist() == [6] * 8
