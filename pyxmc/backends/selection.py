"""Finding the backend that a user named."""

from __future__ import annotations

import os

from pyxmc.backends.forecast import Workload, favours_a_gpu, suits
from pyxmc.backends.protocol import Backend
from pyxmc.errors import BackendError

NAMES = ("auto", "numpy", "native", "vulkan")


def get_backend(
    choice: str | Backend | None = None, device: int | str | None = None, work: Workload | None = None
) -> Backend:
    """The backend of a name, or a user's own. With no choice, PYXMC_BACKEND decides, else "auto".

    "auto" is the native backend, unless a device is named or a GPU is expected to do the `work` sooner.
    """
    origin = "backend"
    if choice is None:
        origin, choice = "PYXMC_BACKEND", os.environ.get("PYXMC_BACKEND") or "auto"
    if choice == "auto" and device is None and work is not None and favours_a_gpu(work):
        device = _suitable_device(work)
    if choice == "vulkan" or (choice == "auto" and device is not None):
        from pyxmc.backends.vulkan.backend import VulkanBackend

        return VulkanBackend(device)
    if device is not None:
        raise BackendError(f"device={device!r} is for the vulkan backend, but {origin} is {choice!r}.")
    if choice in ("native", "auto"):
        from pyxmc.backends.native.backend import NativeBackend

        return NativeBackend()
    if choice == "numpy":
        from pyxmc.backends.numpy import NumpyBackend

        return NumpyBackend()
    if isinstance(choice, Backend) and not isinstance(choice, type):
        return choice
    raise BackendError(
        f"{origin} is {choice!r}. Choose one of {', '.join(map(repr, NAMES))}, "
        "or give an object with `name`, `compile` and `start`."
    )


def _suitable_device(work: Workload) -> int | None:
    """Its index. PYXMC_DEVICE narrows the choice to one device, and does not force it."""
    from pyxmc.backends.vulkan import runtime
    from pyxmc.backends.vulkan.runtime.selection import choose_device

    try:
        devices = runtime.list_devices()
        runtime.find_glslang()
    except BackendError:
        return None
    if os.environ.get("PYXMC_DEVICE"):
        devices = [choose_device(devices, None)]
    return next((device.index for device in devices if device.has_float64 and suits(device, work)), None)
