"""Storage buffers on a device."""

import itertools
import operator
from contextlib import ExitStack
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from pyxmc.backends.vulkan.runtime.bindings import Handle
from pyxmc.backends.vulkan.runtime.connection import Connection
from pyxmc.backends.vulkan.runtime.memory import Memory
from pyxmc.backends.vulkan.runtime.transfers import Transfers
from pyxmc.errors import BackendError

_serials = itertools.count()


class DeviceBuffer:
    """Device-local storage that starts as zeros. It is freed by `free` or when it is garbage collected."""

    def __init__(self, memory: Memory, transfers: Transfers, nbytes: int) -> None:
        self.nbytes = operator.index(nbytes)
        if self.nbytes < 0:
            raise BackendError(f"A buffer cannot have {nbytes} bytes.")
        # Drivers reuse the handles of freed buffers, so only this tells a pipeline what it has bound.
        self.serial = next(_serials)
        self._transfers = transfers
        self._connection = memory.connection
        with self._connection.exclusive(f"allocate {nbytes:,} bytes"), ExitStack() as cleanup:
            self._handle = memory.allocate(self.nbytes, cleanup)
            self._finalizer = self._connection.adopt(self, cleanup)

    def write(self, array: np.ndarray, offset_bytes: int = 0) -> None:
        """Store the array's bytes, in C order and in its own dtype, from `offset_bytes` on."""
        source = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        self._check_range(offset_bytes, source.size)
        with self._connection.exclusive("write a buffer"):
            self._transfers.upload(source, self.handle_on(self._connection), offset_bytes)

    def read(self, offset_bytes: int, count: int, dtype: DTypeLike = np.float64) -> np.ndarray:
        """A new array of the `count` elements that start at `offset_bytes`."""
        self._check_range(offset_bytes, int(count) * np.dtype(dtype).itemsize)
        result = np.empty(count, dtype)
        self.read_into(result, offset_bytes)
        return result

    def read_into(self, array: np.ndarray, offset_bytes: int) -> None:
        """Fill an array that is contiguous in C order."""
        self._check_range(offset_bytes, array.nbytes)
        with self._connection.exclusive("read a buffer"):
            target = array.reshape(-1).view(np.uint8)
            self._transfers.download(self.handle_on(self._connection), offset_bytes, target)

    def expect_borrowing(self) -> None:
        """Prepare for `borrow` while the device runs its next commands."""
        self._connection.meanwhile = partial(self._transfers.spare_for, self.nbytes)

    def borrow(self, count: int) -> np.ndarray:
        """Its first doubles, as from `read`. Large ones come sooner, but are valid only while the device is open."""
        self._check_range(0, 8 * count)
        with self._connection.exclusive("read a buffer"):
            loan = self._transfers.lend(self.handle_on(self._connection), 0, 8 * count)
        return self.read(0, count) if loan is None else loan.view(np.float64)

    def copy_from(self, other: "DeviceBuffer") -> None:
        """Copy the whole of `other` to the start of this buffer, without leaving the device."""
        self.copy_range(other, 0, 0, other.nbytes)

    def copy_range(self, other: "DeviceBuffer", source_offset: int, offset: int, nbytes: int) -> None:
        """Copy bytes of another buffer to `offset` in this one."""
        self._check_range(offset, nbytes)
        other._check_range(source_offset, nbytes)
        with self._connection.exclusive("copy a buffer"):
            source, target = other.handle_on(self._connection), self.handle_on(self._connection)
            if other is not self and nbytes:
                self._transfers.copy(source, source_offset, target, offset, nbytes)

    def free(self) -> None:
        """Give the memory back. A second call does nothing."""
        self._finalizer()

    def handle_on(self, connection: Connection) -> Handle:
        """The Vulkan handle, which stays valid while the caller holds `connection.exclusive`."""
        if connection is not self._connection:
            raise BackendError(self._connection.failure or "This buffer belongs to another Vulkan device.")
        if not self._finalizer.alive:
            raise BackendError("This Vulkan buffer has been freed.")
        return self._handle

    def _check_range(self, offset: int, nbytes: int) -> None:
        start = operator.index(offset)
        if not 0 <= start <= start + nbytes <= self.nbytes:
            raise BackendError(
                f"Bytes {start:,} to {start + nbytes:,} lie outside a buffer of {self.nbytes:,}."
            )
