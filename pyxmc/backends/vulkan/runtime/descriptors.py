"""The set that tells a shader which buffers it has."""

from collections.abc import Sequence
from contextlib import ExitStack

from pyxmc.backends.vulkan.runtime.bindings import Handle, vk
from pyxmc.backends.vulkan.runtime.buffer import DeviceBuffer
from pyxmc.backends.vulkan.runtime.connection import Connection

_WHOLE_SIZE = 2**64 - 1


class Descriptors:
    """A descriptor set of storage buffers. Its methods need `Connection.exclusive`."""

    def __init__(self, connection: Connection, set_layout: Handle, bindings: int, cleanup: ExitStack) -> None:
        self._connection, self.bindings = connection, bindings
        self._bound: list[int] = []
        storage = vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
        size = vk.VkDescriptorPoolSize(type=storage, descriptorCount=max(self.bindings, 1))
        pool_settings = vk.VkDescriptorPoolCreateInfo(maxSets=1, pPoolSizes=[size])
        pool = self._connection.create("DescriptorPool", pool_settings, cleanup)
        request = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[set_layout])
        self._set = vk.vkAllocateDescriptorSets(self._connection.handle, request)
        self._descriptors = vk.ffi.new("VkDescriptorBufferInfo[]", [{"range": _WHOLE_SIZE}] * self.bindings)
        writes = [
            {
                "sType": vk.VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                "dstSet": self._set[0],
                "dstBinding": binding,
                "descriptorCount": 1,
                "descriptorType": storage,
                "pBufferInfo": self._descriptors + binding,
            }
            for binding in range(self.bindings)
        ]
        self._writes = vk.ffi.new("VkWriteDescriptorSet[]", writes)

    def point_at(self, buffers: Sequence[DeviceBuffer]) -> None:
        handles = [buffer.handle_on(self._connection) for buffer in buffers]
        serials = [buffer.serial for buffer in buffers]
        if serials != self._bound:
            self._bound = []  # Ctrl-C may come between the update and our record of it.
            for descriptor, handle in zip(self._descriptors, handles, strict=True):
                descriptor.buffer = handle
            vk.lib.vkUpdateDescriptorSets(
                self._connection.handle, self.bindings, self._writes, 0, vk.ffi.NULL
            )
            self._bound = serials

    def bind(self, commands: Handle, layout: Handle) -> None:
        compute = vk.VK_PIPELINE_BIND_POINT_COMPUTE
        vk.lib.vkCmdBindDescriptorSets(commands, compute, layout, 0, 1, self._set, 0, vk.ffi.NULL)
