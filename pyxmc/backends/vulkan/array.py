"""An array in a device's memory. This module loads nothing of Vulkan."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from pyxmc.backends.vulkan.runtime import Device, DeviceBuffer


@dataclass(frozen=True, eq=False, repr=False)
class DeviceArray:
    """An unchanging f64 or boolean array on a GPU, from `to_device` or from a `jit` function that was given one.

    `np.asarray` copies it to the host. Its memory is freed when it is garbage collected.
    """

    device: Device
    buffer: DeviceBuffer  # row-major doubles, for booleans too
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("An array on a device cannot be read without a copy.")
        values = self.buffer.read(0, self.size).reshape(self.shape)
        return values.astype(self.dtype if dtype is None else dtype, copy=False)

    def __float__(self) -> float:
        return float(np.asarray(self))

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __repr__(self) -> str:
        return f"<DeviceArray {self.dtype}{list(self.shape)} on {self.device.info.name}>"
