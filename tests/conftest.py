"""The fixtures for backends and for posteriordb, and the meaning of the `vulkan` mark."""

import functools
import os
from pathlib import Path

import pytest

from pyxmc.errors import BackendError


@functools.cache
def _why_vulkan_is_missing():
    from pyxmc.backends.vulkan import runtime

    try:
        runtime.find_glslang()
        runtime.open_device()
    except BackendError as error:
        return str(error)
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("vulkan") and (reason := _why_vulkan_is_missing()):
        if os.environ.get("PYXMC_REQUIRE_VULKAN") == "1":
            pytest.fail(f"PYXMC_REQUIRE_VULKAN=1, but: {reason}", pytrace=False)
        pytest.skip(reason)


_messages_already_blamed = 0


@pytest.fixture(autouse=True)
def _no_validation_messages(request):
    """Fail a Vulkan test for every message since the last one, so that wider fixtures are covered too."""
    global _messages_already_blamed
    yield
    if request.node.get_closest_marker("vulkan"):
        from pyxmc.backends.vulkan import runtime

        messages = runtime.validation_messages()[_messages_already_blamed:]
        _messages_already_blamed += len(messages)
        if messages:
            pytest.fail("The Vulkan validation layer reported:\n" + "\n".join(messages), pytrace=False)


@pytest.fixture(params=["numpy", "native", pytest.param("vulkan", marks=pytest.mark.vulkan)])
def backend(request):
    """The name of each backend in turn."""
    return request.param


@pytest.fixture(scope="session")
def posteriordb():
    """The folder that holds `posterior_database/`, from the environment variable POSTERIORDB."""
    setting = os.environ.get("POSTERIORDB")
    if not setting:
        pytest.skip("Set POSTERIORDB to the folder that holds posterior_database/.")
    folder = Path(setting).resolve()
    if not (folder / "posterior_database" / "posteriors").is_dir():
        pytest.fail(
            f"POSTERIORDB={setting}, but {folder} holds no posterior_database/posteriors/.", pytrace=False
        )
    return folder
