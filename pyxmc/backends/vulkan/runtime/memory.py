"""A device's memory: allocation within its limits, and copies to and from the host."""

import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyxmc.backends.vulkan.runtime.bindings import Handle, vk
from pyxmc.backends.vulkan.runtime.connection import Connection, barrier_after_writes
from pyxmc.errors import BackendError

STAGING_BYTES = 8 * 2**20
LOAN_BYTES = 64 * 2**20
_MOST_LOANS = 2  # one that the host is reading, and one that is arriving
MOST_KEPT_BYTES = 256 * 2**20
_MOST_KEPT_BLOCKS = 32


@dataclass(eq=False)
class _Block:
    """A buffer in the device's memory."""

    handle: Handle
    size: int
    cleanup: ExitStack


@dataclass
class _Mapped:
    """A buffer in the host's memory."""

    handle: Handle
    memory: Any
    borrower: Callable[[], object] | None = None


class Memory:
    """Allocates storage, and moves bytes through one staging buffer. Methods need `Connection.exclusive`."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.allocated_bytes = 0
        self._lendable: list[_Mapped] = []
        self._kept: list[_Block] = []
        with connection.exclusive("allocate the staging buffer"), ExitStack() as cleanup:
            staging = self._map(STAGING_BYTES)
            cleanup.callback(self._drop_kept, 0)
            connection.adopt(self, cleanup)
        self._staging, self._mapped = staging.handle, np.frombuffer(staging.memory, np.uint8)
        self._region = vk.ffi.new("VkBufferCopy*")
        self._show_to_host = barrier_after_writes(vk.VK_PIPELINE_STAGE_HOST_BIT, vk.VK_ACCESS_HOST_READ_BIT)

    def allocate(self, nbytes: int, cleanup: ExitStack) -> Handle:
        """A device-local buffer of zeros, which `cleanup` frees."""
        info = self.connection.physical.info
        advice = "Use fewer chains or less data, or backend='native'."
        if nbytes > info.max_binding_bytes:
            raise BackendError(
                f"A buffer of {nbytes:,} bytes is needed, but {info.name} can bind at most "
                f"{info.max_binding_bytes:,} bytes. {advice}"
            )
        available = info.memory_bytes - self.allocated_bytes
        shortage = f"A buffer of {nbytes:,} bytes is needed, but {info.name} has"
        if nbytes > available:
            raise BackendError(
                f"{shortage} only {available:,} of its {info.memory_bytes:,} bytes left. {advice}"
            )
        size = max(8, -(-nbytes // 4) * 4)  # Vulkan has no empty buffers, and fills whole words.
        try:
            block = self._block(size, crowded=size + self.kept_bytes > available)
        except (vk.VkErrorOutOfDeviceMemory, vk.VkErrorOutOfHostMemory) as error:
            raise BackendError(
                f"{shortage} run out of memory: other programs hold part of the {available:,} bytes "
                f"that pyxmc has left free. {advice}"
            ) from error
        buffer = block.handle
        cleanup.callback(self._keep, block)
        self._count(nbytes)
        cleanup.callback(self._count, -nbytes)
        self.connection.submit(lambda commands: vk.lib.vkCmdFillBuffer(commands, buffer, 0, size, 0))
        return buffer

    @property
    def kept_bytes(self) -> int:
        return sum(block.size for block in self._kept)

    def _block(self, size: int, crowded: bool) -> _Block:
        """A driver takes longer to allocate an array than to compute one, so one that was freed is used again."""
        if (found := next((block for block in reversed(self._kept) if block.size == size), None)) is not None:
            self._kept.remove(found)
            return found
        if crowded:
            self._drop_kept(0)
        try:
            with ExitStack() as cleanup:
                handle, _ = self._create_buffer(size, [vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT], cleanup)
                return _Block(handle, size, cleanup.pop_all())
        except (vk.VkErrorOutOfDeviceMemory, vk.VkErrorOutOfHostMemory):
            if crowded:
                raise
        return self._block(size, crowded=True)

    def _keep(self, block: _Block) -> None:
        self._kept.append(block)
        self._drop_kept(min(MOST_KEPT_BYTES, self.connection.physical.info.memory_bytes // 16))

    def _drop_kept(self, most_bytes: int) -> None:
        while len(self._kept) > _MOST_KEPT_BLOCKS or self.kept_bytes > most_bytes:
            self._kept.pop(0).cleanup.close()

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
            handle, memory = self._create_buffer(nbytes, preferences, cleanup)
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

    def _count(self, nbytes: int) -> None:
        self.allocated_bytes += nbytes

    def _create_buffer(self, size: int, preferences: list[int], cleanup: ExitStack) -> tuple[Handle, Handle]:
        """A buffer and its memory, of a type with the first of the `preferences` that the device has."""
        device = self.connection.handle
        usage = (
            vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
            | vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
            | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
        )
        buffer = self.connection.create("Buffer", vk.VkBufferCreateInfo(size=size, usage=usage), cleanup)
        needs = vk.vkGetBufferMemoryRequirements(device, buffer)
        # Vulkan promises every buffer a device-local type, and a coherent one that the host can map.
        memory_type = next(
            number
            for wanted in preferences
            for number, flags in enumerate(self.connection.physical.memory_types)
            if needs.memoryTypeBits >> number & 1 and flags & wanted == wanted
        )
        request = vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=memory_type)
        memory = vk.vkAllocateMemory(device, request, None)
        cleanup.callback(vk.vkFreeMemory, device, memory, None)
        vk.vkBindBufferMemory(device, buffer, memory, 0)
        return buffer, memory
