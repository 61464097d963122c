"""A device's memory: allocation within its limits."""

from contextlib import ExitStack
from dataclasses import dataclass

from pyxmc.backends.vulkan.runtime.bindings import Handle, vk
from pyxmc.backends.vulkan.runtime.connection import Connection
from pyxmc.errors import BackendError

MOST_KEPT_BYTES = 256 * 2**20
_MOST_KEPT_BLOCKS = 32


@dataclass(eq=False)
class _Block:
    """A buffer in the device's memory."""

    handle: Handle
    size: int
    cleanup: ExitStack


class Memory:
    """Allocates storage, and keeps some that was freed. Methods need `Connection.exclusive`."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.allocated_bytes = 0
        self._kept: list[_Block] = []
        with connection.exclusive("prepare its memory"), ExitStack() as cleanup:
            cleanup.callback(self._drop_kept, 0)
            connection.adopt(self, cleanup)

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
                handle, _ = create_buffer(
                    self.connection, size, [vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT], cleanup
                )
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

    def _count(self, nbytes: int) -> None:
        self.allocated_bytes += nbytes


def create_buffer(
    connection: Connection, size: int, preferences: list[int], cleanup: ExitStack
) -> tuple[Handle, Handle]:
    """A buffer and its memory, of a type with the first of the `preferences` that the device has."""
    device = connection.handle
    usage = (
        vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
        | vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
        | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
    )
    buffer = connection.create("Buffer", vk.VkBufferCreateInfo(size=size, usage=usage), cleanup)
    needs = vk.vkGetBufferMemoryRequirements(device, buffer)
    # Vulkan promises every buffer a device-local type, and a coherent one that the host can map.
    memory_type = next(
        number
        for wanted in preferences
        for number, flags in enumerate(connection.physical.memory_types)
        if needs.memoryTypeBits >> number & 1 and flags & wanted == wanted
    )
    request = vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=memory_type)
    memory = vk.vkAllocateMemory(device, request, None)
    cleanup.callback(vk.vkFreeMemory, device, memory, None)
    vk.vkBindBufferMemory(device, buffer, memory, 0)
    return buffer, memory
