"""Compute pipelines and their dispatch."""

from collections.abc import Sequence
from contextlib import ExitStack

from pyxmc.backends.vulkan.runtime.bindings import Handle, vk
from pyxmc.backends.vulkan.runtime.buffer import DeviceBuffer
from pyxmc.backends.vulkan.runtime.connection import Connection
from pyxmc.backends.vulkan.runtime.physical import DeviceInfo
from pyxmc.backends.vulkan.runtime.spirv import read_needs
from pyxmc.errors import BackendError

_WHOLE_SIZE = 2**64 - 1


class Pipeline:
    """A compute shader with storage buffers at bindings 0 to `bindings` - 1 of set 0."""

    def __init__(self, connection: Connection, spirv: bytes, bindings: int, push_bytes: int) -> None:
        _check_fit(connection.physical.info, spirv, bindings, push_bytes)
        self.bindings = bindings
        self.push_bytes = push_bytes
        self._connection = connection
        self._bound: list[int] = []
        with connection.exclusive("build a pipeline from this shader"), ExitStack() as cleanup:
            set_layout = self._create_layouts(cleanup)
            self._create_descriptor_set(set_layout, cleanup)
            self._create_pipeline(spirv, cleanup)
            connection.adopt(self, cleanup)

    def dispatch(self, buffers: Sequence[DeviceBuffer], push: bytes, workgroups: int) -> None:
        """Run `workgroups` workgroups along x, and wait for them."""
        connection = self._connection
        if len(buffers) != self.bindings or len(push) != self.push_bytes:
            raise BackendError(
                f"This pipeline takes {self.bindings} buffers and {self.push_bytes} bytes of push "
                f"constants, but got {len(buffers)} and {len(push)}."
            )
        info = connection.physical.info
        if not 0 <= workgroups <= info.max_workgroups:
            raise BackendError(
                f"Cannot run {workgroups:,} workgroups: {info.name} allows 0 to {info.max_workgroups:,}."
            )

        def record(commands: Handle) -> None:
            lib, compute = vk.lib, vk.VK_PIPELINE_BIND_POINT_COMPUTE
            lib.vkCmdBindPipeline(commands, compute, self._handle)
            lib.vkCmdBindDescriptorSets(commands, compute, self._layout, 0, 1, self._set, 0, vk.ffi.NULL)
            if push:
                lib.vkCmdPushConstants(
                    commands, self._layout, vk.VK_SHADER_STAGE_COMPUTE_BIT, 0, len(push), push
                )
            lib.vkCmdDispatch(commands, workgroups, 1, 1)

        with connection.exclusive("run a shader"):
            self._bind(buffers)
            connection.submit(record)

    def _bind(self, buffers: Sequence[DeviceBuffer]) -> None:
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

    def _create_layouts(self, cleanup: ExitStack) -> Handle:
        stage = vk.VK_SHADER_STAGE_COMPUTE_BIT
        slots = [
            vk.VkDescriptorSetLayoutBinding(
                binding=binding,
                descriptorType=vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                descriptorCount=1,
                stageFlags=stage,
            )
            for binding in range(self.bindings)
        ]
        set_settings = vk.VkDescriptorSetLayoutCreateInfo(pBindings=slots)
        set_layout = self._connection.create("DescriptorSetLayout", set_settings, cleanup)
        ranges = [vk.VkPushConstantRange(stageFlags=stage, size=self.push_bytes)] if self.push_bytes else []
        settings = vk.VkPipelineLayoutCreateInfo(pSetLayouts=[set_layout], pPushConstantRanges=ranges)
        self._layout = self._connection.create("PipelineLayout", settings, cleanup)
        return set_layout

    def _create_descriptor_set(self, set_layout: Handle, cleanup: ExitStack) -> None:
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

    def _create_pipeline(self, spirv: bytes, cleanup: ExitStack) -> None:
        device = self._connection.handle
        with ExitStack() as temporary:
            code = vk.VkShaderModuleCreateInfo(codeSize=len(spirv), pCode=spirv)
            module = self._connection.create("ShaderModule", code, temporary)
            stage = vk.VkPipelineShaderStageCreateInfo(
                stage=vk.VK_SHADER_STAGE_COMPUTE_BIT, module=module, pName="main"
            )
            settings = vk.VkComputePipelineCreateInfo(stage=stage, layout=self._layout)
            self._handle = vk.vkCreateComputePipelines(device, vk.ffi.NULL, 1, [settings], None)[0]
            cleanup.callback(vk.vkDestroyPipeline, device, self._handle, None)


def _check_fit(info: DeviceInfo, spirv: bytes, bindings: int, push_bytes: int) -> None:
    needs = read_needs(spirv)
    if needs.bindings > bindings:
        raise BackendError(f"The shader declares binding {needs.bindings - 1}, but bindings={bindings}.")
    if push_bytes < 0 or push_bytes % 4:
        raise BackendError(f"push_bytes={push_bytes}, but push constants come in words of 4 bytes.")
    for what, needed, limit in (
        ("storage buffers", bindings, info.max_storage_buffers),
        ("bytes of push constants", push_bytes, info.max_push_bytes),
        ("threads in a workgroup", needs.workgroup_size, info.max_workgroup_size),
    ):
        if needed > limit:
            raise BackendError(f"The shader needs {needed:,} {what}, but {info.name} allows {limit:,}.")
