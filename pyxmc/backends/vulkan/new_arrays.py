"""Making arrays on a device: from the host's, or of random numbers."""

from __future__ import annotations

import math
import struct

import numpy as np

from pyxmc import graph
from pyxmc.backends.vulkan.array import DeviceArray
from pyxmc.backends.vulkan.expressions import THREE
from pyxmc.backends.vulkan.handwritten import handwritten
from pyxmc.backends.vulkan.runtime import Device, DeviceBuffer

# The bits of the exponent and of the mantissa.
NARROW_FLOATS = {"float32": (8, 23), "float16": (5, 10), "bfloat16": (8, 7)}

_PUSH = struct.Struct("2dQI3i")
_THREADS = 128


def upload(device: Device, values: object) -> DeviceArray:
    array = graph.as_array(values)
    buffer = device.allocate(8 * array.size)
    buffer.write(array.astype(np.float64, copy=False))
    return DeviceArray(device, buffer, array.shape, array.dtype)


def widen(device: Device, bits: np.ndarray, kind: str) -> DeviceArray:
    """Send floats of one of the narrow kinds as they are, and make them f64 on the device."""
    narrow = device.allocate(bits.nbytes)
    narrow.write(bits)
    return _filled(device, narrow, bits.shape, 0.0, 0.0, 0, NARROW_FLOATS[kind])


def uniform(device: Device, shape: graph.Shape, low: float, high: float, seed: int) -> DeviceArray:
    return _filled(device, device.allocate(0), shape, low, high - low, seed, (0, 0))


def _filled(
    device: Device,
    narrow: DeviceBuffer,
    shape: graph.Shape,
    low: float,
    width: float,
    seed: int,
    bits: tuple[int, int],
) -> DeviceArray:
    count = math.prod(shape)
    result = device.allocate(8 * count)
    pipeline = handwritten(device, "new_array.comp", 2, _PUSH.size)
    workgroups = min(-(-count // _THREADS), device.info.max_workgroups, 2**16)
    pipeline.dispatch([narrow, result], _PUSH.pack(low, width, seed, count, *bits, THREE), workgroups)
    return DeviceArray(device, result, shape, np.dtype(np.float64))
