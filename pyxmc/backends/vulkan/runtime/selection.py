"""Choosing a device, and keeping the instance and the opened devices for the life of the process."""

import atexit
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pyxmc.backends.vulkan.runtime.device import Device
from pyxmc.backends.vulkan.runtime.install import install_line
from pyxmc.backends.vulkan.runtime.instance import Instance
from pyxmc.backends.vulkan.runtime.physical import DeviceInfo
from pyxmc.errors import BackendError

_BEST_KIND_FIRST = ("discrete", "integrated", "virtual", "other", "software")

_lock = threading.Lock()
_instance: Instance | None = None
_devices: dict[int, Device] = {}
_parent_used_vulkan = False


def list_devices() -> list[DeviceInfo]:
    """Every Vulkan 1.1 device that can compute, with f64 or without. BackendError if there is none."""
    with _lock:
        return [device.info for device in _get_instance().devices]


def open_device(choice: int | str | None = None) -> Device:
    """The device with this index, or with this in its name; each is opened once and then shared.

    Without a choice PYXMC_DEVICE decides, and without that the best device with f64 is taken.
    A device that was lost is opened anew.
    """
    with _lock:
        instance = _get_instance()
        index = choose_device([device.info for device in instance.devices], choice).index
        if index in _devices and _devices[index].connection.failure:
            _devices.pop(index).connection.close()
        if index not in _devices:
            with _blaming_a_fork():
                _devices[index] = Device(instance.devices[index])
        return _devices[index]


def choose_device(devices: Sequence[DeviceInfo], choice: int | str | None) -> DeviceInfo:
    """The best of the devices with f64 that fit the choice."""
    origin = "device"
    if choice is None:
        origin, choice = "PYXMC_DEVICE", os.environ.get("PYXMC_DEVICE", "")
    wanted = str(choice).strip().casefold()
    # A small number is an index; a larger one, such as 4090, can only be part of a name.
    if not isinstance(choice, str) or (wanted.isdecimal() and len(wanted) <= 2):
        matches = [device for device in devices if str(device.index) == wanted]
    else:
        matches = [device for device in devices if wanted in device.name.casefold()]
    listing = ", ".join(
        f"{device.index}: {device.name}{'' if device.has_float64 else ' (no f64)'}" for device in devices
    )
    if not matches:
        raise BackendError(
            f"{origin}={choice!r} matches no Vulkan device. Give an index or part of a name from: {listing}. "
            f"If your GPU is not among them, it needs a driver: {install_line('driver')}"
        )
    usable = [device for device in matches if device.has_float64]
    if not usable:
        raise BackendError(
            f"{matches[0].name} has no 64-bit floats (shaderFloat64), and pyxmc never computes in less. "
            f"Use backend='native', or a device that has them. The devices are: {listing}. "
            f"If another GPU is missing from them, it needs a driver: {install_line('driver')}"
        )
    return min(usable, key=lambda device: _BEST_KIND_FIRST.index(device.kind))


@contextmanager
def _blaming_a_fork() -> Iterator[None]:
    """NVIDIA's driver gives a forked child an instance, and then refuses it a device."""
    try:
        yield
    except BackendError as error:
        if not _parent_used_vulkan:
            raise
        raise BackendError(
            f"{error} A driver may not start in a process forked from one that had used it. "
            "Start worker processes with multiprocessing's 'spawn' method."
        ) from error


def _get_instance() -> Instance:
    global _instance
    if _instance is None:
        with _blaming_a_fork():
            _instance = Instance()
        # Registered after the driver has loaded, and so run before anything that it depends on is gone.
        atexit.register(_shut_down)
    return _instance


def _shut_down() -> None:
    global _instance
    with _lock:
        while _devices:
            _devices.popitem()[1].connection.close()
        if _instance is not None:
            _instance.close()
            _instance = None


def _forget_parent() -> None:
    """The driver's threads did not come through the fork, so its objects can be neither used nor freed."""
    global _lock, _instance, _parent_used_vulkan
    _parent_used_vulkan |= _instance is not None
    _lock, _instance = threading.Lock(), None
    while _devices:
        _devices.popitem()[1].connection.abandon()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
