"""Copies between a device's buffers, and to and from the host."""

import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyxmc.backends.vulkan.runtime.bindings import Handle, vk
from pyxmc.backends.vulkan.runtime.connection import Connection, barrier_after_writes
from pyxmc.backends.vulkan.runtime.memory import create_buffer

STAGING_BYTES = 8 * 2**20
LOAN_BYTES = 64 * 2**20
_MOST_LOANS = 2  # one that the host is reading, and one that is arriving


@dataclass
class _Mapped:
    """A buffer in the host's memory."""

    handle: Handle
    memory: Any
    borrower: Callable[[], object] | None = None


class Transfers:
    """Moves bytes through one staging buffer, or lends them. Methods need `Connection.exclusive`."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._lendable: list[_Mapped] = []
        with connection.exclusive("allocate the staging buffer"):
            staging = self._map(STAGING_BYTES)
        self._staging, self._mapped = staging.handle, np.frombuffer(staging.memory, np.uint8)
        self._region = vk.ffi.new("VkBufferCopy*")
        self._show_to_host = barrier_after_writes(vk.VK_PIPELINE_STAGE_HOST_BIT, vk.VK_ACCESS_HOST_READ_BIT)

    def upload(self, source: np.ndarray, target: Handle, offset: int) -> None:
        """Copy an array of bytes into `target`."""
        for start in range(0, source.size, STAGING_BYTES):
            piece = source[start : start + STAGING_BYTES]
            self._mapped[: piece.size] = piece
            self.copy(self._staging, 0, target, offset + start, piece.size)

    def download(self, source: Handle, offset: int, target: np.ndarray) -> None:
        """Fill an array of bytes from `source`."""
        for start in range(0, target.size, STAGING_BYTES):
            piece = target[start : start + STAGING_BYTES]
            self.copy(source, offset + start, self._staging, 0, piece.size, then=self._show_to_host)
            piece[:] = self._mapped[: piece.size]

    def lend(self, source: Handle, offset: int, nbytes: int) -> np.ndarray | None:
        """Bytes of `source`, in the memory that the device wrote them to. None if there is none to spare.

        A download's second copy, into fresh pages, takes far longer than its first.
        """
        spare = self.spare_for(nbytes)
        if spare is None:
            return None
        self.copy(source, offset, spare.handle, 0, nbytes, then=self._show_to_host)
        loan = np.frombuffer(spare.memory, np.uint8, nbytes)
        spare.borrower = weakref.ref(loan)  # every view of it keeps it alive
        return loan

    def spare_for(self, nbytes: int) -> _Mapped | None:
        """Memory to lend. Pinning it takes tens of milliseconds, so it is kept for later runs."""
        if not STAGING_BYTES < nbytes <= LOAN_BYTES:
            return None
        spare = next((m for m in self._lendable if m.borrower is None or m.borrower() is None), None)
        if spare is None and len(self._lendable) < _MOST_LOANS:
            with suppress(vk.VkErrorOutOfDeviceMemory, vk.VkErrorOutOfHostMemory):
                self._lendable.append(spare := self._map(LOAN_BYTES))
        return spare

    def _map(self, nbytes: int) -> _Mapped:
        mappable = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
        with ExitStack() as cleanup:
            # The host reads uncached memory many times more slowly.
            preferences = [mappable | vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT, mappable]
            handle, memory = create_buffer(self.connection, nbytes, preferences, cleanup)
            mapped = _Mapped(handle, vk.vkMapMemory(self.connection.handle, memory, 0, nbytes, 0))
            self.connection.adopt(self, cleanup)
        return mapped

    def copy(
        self,
        source: Handle,
        source_offset: int,
        target: Handle,
        target_offset: int,
        nbytes: int,
        then: Callable[[Handle], None] | None = None,
    ) -> None:
        region = self._region
        region.srcOffset, region.dstOffset, region.size = source_offset, target_offset, nbytes

        def record(commands: Handle) -> None:
            vk.lib.vkCmdCopyBuffer(commands, source, target, 1, region)
            if then is not None:
                then(commands)

        self.connection.submit(record)
