"""Finding the backend that a user named."""

from __future__ import annotations

import os

from pyxmc.backends.protocol import Backend
from pyxmc.errors import BackendError

NAMES = ("auto", "numpy", "native", "vulkan")


def get_backend(choice: str | Backend | None = None, device: int | str | None = None) -> Backend:
    """The backend of a name, or a user's own. With no choice, PYXMC_BACKEND decides, else "auto".

    "auto" is the native backend, unless a device is named.
    """
    origin = "backend"
    if choice is None:
        origin, choice = "PYXMC_BACKEND", os.environ.get("PYXMC_BACKEND") or "auto"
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
