"""An opened device."""

import gc
import weakref
from collections.abc import Sequence

from pyxmc.backends.vulkan.runtime import arithmetic
from pyxmc.backends.vulkan.runtime.buffer import DeviceBuffer
from pyxmc.backends.vulkan.runtime.connection import Connection
from pyxmc.backends.vulkan.runtime.memory import Memory
from pyxmc.backends.vulkan.runtime.physical import PhysicalDevice
from pyxmc.backends.vulkan.runtime.pipeline import Pipeline
from pyxmc.backends.vulkan.runtime.recording import Dispatch, Recording
from pyxmc.backends.vulkan.runtime.transfers import Transfers
from pyxmc.errors import BackendError

# For staging, for freed buffers that are kept, and for threads that pass the check together.
_SPARE_ALLOCATIONS = 64


class Device:
    """A device from `open_device`. Any thread may use it and what it makes; their calls take turns."""

    def __init__(self, physical: PhysicalDevice) -> None:
        self.info = physical.info
        self.connection = Connection(physical)
        try:
            self._memory, self._transfers = Memory(self.connection), Transfers(self.connection)
        except BaseException:
            self.connection.close()
            raise
        self._passed_self_test = False
        self._most_buffers = physical.most_allocations - _SPARE_ALLOCATIONS
        self._buffers: weakref.WeakSet[DeviceBuffer] = weakref.WeakSet()

    @property
    def allocated_bytes(self) -> int:
        """The size of all buffers that have not been freed."""
        return self._memory.allocated_bytes

    def available_bytes(self, wanted: int, capacity: int) -> int:
        """What is left of `capacity`, after collecting garbage if it would be less than `wanted`."""
        self._make_room(wanted, capacity)
        return max(0, capacity - self.allocated_bytes)

    def _make_room(self, wanted: int, capacity: int) -> None:
        if wanted > capacity - self.allocated_bytes or len(self._buffers) >= self._most_buffers:
            gc.collect()  # Python does not feel the device's memory run short.

    def allocate(self, nbytes: int) -> DeviceBuffer:
        """A storage buffer of zeros. BackendError if it is too large for a binding or for the memory."""
        self._make_room(nbytes, self.info.memory_bytes)
        if len(self._buffers) >= self._most_buffers:  # Past its limit, what a driver does is undefined.
            raise BackendError(
                f"{self.info.name} can hold {self._most_buffers:,} buffers, and all are in use. "
                "Keep fewer arrays and compiled functions alive, or join small arrays into one."
            )
        buffer = DeviceBuffer(self._memory, self._transfers, nbytes)
        self._buffers.add(buffer)
        return buffer

    def pipeline(self, spirv: bytes, bindings: int, push_bytes: int) -> Pipeline:
        """Compile a compute shader for this device. BackendError if the device refuses it."""
        return Pipeline(self.connection, spirv, bindings, push_bytes)

    def record(self, dispatches: Sequence[Dispatch], buffers: Sequence[DeviceBuffer]) -> Recording:
        """Dispatches that can be run again and again for the price of one submission."""
        return Recording(self.connection, dispatches, buffers)

    def self_test(self) -> None:
        """Raise BackendError unless the device's f64 arithmetic is sound. A pass is remembered."""
        if self._passed_self_test:
            return
        pairs = arithmetic.operands()
        columns = len(arithmetic.OPERATIONS)
        inputs, outputs = self.allocate(pairs.nbytes), self.allocate(len(pairs) * columns * 8)
        inputs.write(pairs)
        self.pipeline(arithmetic.shader(self.info), 2, 0).dispatch([inputs, outputs], b"", len(pairs))
        arithmetic.judge(self.info.name, outputs.read(0, len(pairs) * columns).reshape(-1, columns))
        self._passed_self_test = True
