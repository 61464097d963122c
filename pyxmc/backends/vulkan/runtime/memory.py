"""A device's memory: allocation within its limits, and copies to and from the host."""

from collections.abc import Callable
from contextlib import ExitStack

import numpy as np

from pyxmc.backends.vulkan.runtime.bindings import Handle, vk
from pyxmc.backends.vulkan.runtime.connection import Connection, barrier_after_writes
from pyxmc.errors import BackendError

STAGING_BYTES = 8 * 2**20


class Memory:
    """Allocates storage, and moves bytes through one staging buffer. Methods need `Connection.exclusive`."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.allocated_bytes = 0
        mappable = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
        with connection.exclusive("allocate the staging buffer"), ExitStack() as cleanup:
            # The host reads uncached memory many times more slowly.
            self._staging, memory = self._create_buffer(
                STAGING_BYTES, [mappable | vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT, mappable], cleanup
            )
            self._mapped = np.frombuffer(
                vk.vkMapMemory(connection.handle, memory, 0, STAGING_BYTES, 0), np.uint8
            )
            connection.adopt(self, cleanup)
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
            buffer, _ = self._create_buffer(size, [vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT], cleanup)
        except (vk.VkErrorOutOfDeviceMemory, vk.VkErrorOutOfHostMemory) as error:
            raise BackendError(
                f"{shortage} run out of memory: other programs hold part of the {available:,} bytes "
                f"that pyxmc has left free. {advice}"
            ) from error
        self._count(nbytes)
        cleanup.callback(self._count, -nbytes)
        self.connection.submit(lambda commands: vk.lib.vkCmdFillBuffer(commands, buffer, 0, size, 0))
        return buffer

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
