import os

import pytest

from pyxmc.backends.vulkan.runtime import validation
from pyxmc.backends.vulkan.runtime.instance import Instance
from pyxmc.errors import BackendError

pytestmark = pytest.mark.vulkan


@pytest.fixture
def run_validated(run_script):
    try:
        validation.require_layer()
    except BackendError as error:
        (pytest.fail if os.environ.get("PYXMC_REQUIRE_VULKAN") == "1" else pytest.skip)(str(error))
    return lambda body: run_script(body, PYXMC_VULKAN_VALIDATION="1")


def test_a_planted_hazard_and_a_leak_at_exit_are_reported(run_validated):
    result = run_validated("""
        from pyxmc.backends.vulkan.runtime.bindings import vk

        device = runtime.open_device()
        connection, buffer = device.connection, device.allocate(8)

        def fill_twice_without_a_barrier(commands):
            for value in (1, 2):
                vk.vkCmdFillBuffer(commands, buffer.handle_on(connection), 0, 8, value)

        with connection.exclusive("test"):
            connection.submit(fill_twice_without_a_barrier)
        print(runtime.validation_messages())
        vk.vkCreateFence(connection.handle, vk.VkFenceCreateInfo(), None)
    """)
    assert "WRITE_AFTER_WRITE" in result.stdout.replace("-", "_")
    assert "VUID-vkDestroyDevice" in result.stderr


def test_exit_is_silent_with_live_objects_and_a_busy_thread(run_validated):
    result = run_validated("""
        import threading
        from pyxmc.backends.vulkan.runtime import arithmetic
        from pyxmc.errors import BackendError

        device = runtime.open_device()
        device.self_test()
        pipeline = device.pipeline(arithmetic.shader(device.info), 2, 0)
        buffers = [device.allocate(1024), device.allocate(1024)]
        started = threading.Event()

        def work():
            try:
                while True:
                    pipeline.dispatch(buffers, b"", 1)
                    started.set()
            except BackendError:
                pass

        threading.Thread(target=work, daemon=True).start()
        started.wait()
        print(runtime.validation_messages())
    """)
    assert result.stdout == "[]\n"
    assert not any(sign in result.stderr for sign in ("VUID", "Validation", "Traceback"))


def test_a_missing_layer_is_an_error_and_not_a_silent_pass(monkeypatch):
    monkeypatch.setenv("PYXMC_VULKAN_VALIDATION", "1")
    monkeypatch.setattr(validation, "LAYER", "VK_LAYER_absent")
    with pytest.raises(BackendError, match=r"not found\. To install it"):
        Instance()
