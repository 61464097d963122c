"""Arrays that stay on a GPU between calls of `jit` functions."""

from __future__ import annotations

import math
import numbers
import secrets
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyxmc.api.functions.compiling import jit
from pyxmc.backends.vulkan.array import DeviceArray
from pyxmc.errors import DataError
from pyxmc.math import ndtri

if TYPE_CHECKING:
    from pyxmc.backends.vulkan.runtime import Device

_normal_quantile = jit(ndtri)


def _open(device: int | str | None) -> Device:
    from pyxmc.backends.vulkan.backend import VulkanBackend

    return VulkanBackend(device).device


def to_device(values: Any, device: int | str | None = None, *, bfloat16: bool = False) -> DeviceArray:
    """Copy an array to a Vulkan device, as f64 or booleans.

    Floats of 16 and 32 bits travel as they are, and are widened on the device, exactly.

    Parameters
    ----------
    device
        As for `sample`.
    bfloat16
        Whether `values` are the bits of bfloat16 numbers, as ``uint16``. NumPy itself has no such type.
    """
    from pyxmc.backends.vulkan import new_arrays

    opened = _open(device)
    dtype = values.dtype if type(values) is np.ndarray else None
    if bfloat16:
        if dtype != np.uint16:
            raise DataError(
                "With bfloat16=True, values must be a NumPy array of uint16 that holds their bits."
            )
        return new_arrays.widen(opened, values, "bfloat16")
    if dtype is not None and dtype.isnative and dtype.name in new_arrays.NARROW_FLOATS:
        return new_arrays.widen(opened, values, dtype.name)
    if isinstance(values, DeviceArray) and values.device is opened:
        return values
    return new_arrays.upload(opened, values)


def device_uniform(
    shape: int | Sequence[int],
    low: float = 0.0,
    high: float = 1.0,
    *,
    seed: int | None = None,
    device: int | str | None = None,
) -> DeviceArray:
    """Uniform random numbers, made on a Vulkan device.

    Element k depends only on `seed` (from 0 to 2**64 - 1) and k. By default the seed is a new one.
    """
    from pyxmc.backends.vulkan import new_arrays

    lengths = tuple(shape) if isinstance(shape, Sequence) else (shape,)
    if not all(isinstance(length, numbers.Integral) and length >= 0 for length in lengths):
        raise DataError(f"shape must be whole numbers that are not negative, but it is {shape!r}.")
    if not (low < high and math.isfinite(high - low)):
        raise DataError(f"low must be below high, and both finite, but they are {low!r} and {high!r}.")
    seed = secrets.randbits(64) if seed is None else seed
    if not (isinstance(seed, numbers.Integral) and 0 <= seed < 2**64):
        raise DataError(f"seed must be a whole number from 0 to 2**64 - 1, but it is {seed!r}.")
    return new_arrays.uniform(_open(device), tuple(map(int, lengths)), low, high, int(seed))


def device_normal(
    shape: int | Sequence[int], *, seed: int | None = None, device: int | str | None = None
) -> DeviceArray:
    """Standard normal numbers, made on a Vulkan device: the quantiles of `device_uniform` with the same seed."""
    return _normal_quantile(device_uniform(shape, seed=seed, device=device))
