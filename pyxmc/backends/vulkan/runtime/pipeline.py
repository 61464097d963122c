"""Compute pipelines and their dispatch."""

from collections.abc import Sequence
from contextlib import ExitStack

from pyxmc.backends.vulkan.runtime.bindings import Handle, vk
from pyxmc.backends.vulkan.runtime.buffer import DeviceBuffer
from pyxmc.backends.vulkan.runtime.connection import Connection
from pyxmc.backends.vulkan.runtime.descriptors import Descriptors
from pyxmc.backends.vulkan.runtime.physical import DeviceInfo
from pyxmc.backends.vulkan.runtime.spirv import read_needs
from pyxmc.errors import BackendError


class Pipeline:
    """A compute shader with storage buffers at bindings 0 to `bindings` - 1 of set 0."""

    def __init__(self, connection: Connection, spirv: bytes, bindings: int, push_bytes: int) -> None:
        _check_fit(connection.physical.info, spirv, bindings, push_bytes)
        self.bindings = bindings
        self.push_bytes = push_bytes
        self._connection = connection
        with connection.exclusive("build a pipeline from this shader"), ExitStack() as cleanup:
            self.set_layout = self._create_layouts(cleanup)
            self._descriptors = Descriptors(connection, self.set_layout, bindings, cleanup)
            self._create_pipeline(spirv, cleanup)
            connection.adopt(self, cleanup)

    def check_arguments(self, buffers: Sequence[DeviceBuffer], push: bytes, workgroups: int) -> None:
        if len(buffers) != self.bindings or len(push) != self.push_bytes:
            raise BackendError(
                f"This pipeline takes {self.bindings} buffers and {self.push_bytes} bytes of push "
                f"constants, but got {len(buffers)} and {len(push)}."
            )
        info = self._connection.physical.info
        if not 0 <= workgroups <= info.max_workgroups:
            raise BackendError(
                f"Cannot run {workgroups:,} workgroups: {info.name} allows 0 to {info.max_workgroups:,}."
            )

    def dispatch(self, buffers: Sequence[DeviceBuffer], push: bytes, workgroups: int) -> None:
        """Run `workgroups` workgroups along x, and wait for them."""
        self.check_arguments(buffers, push, workgroups)
        connection = self._connection

        def record(commands: Handle) -> None:
            lib, compute = vk.lib, vk.VK_PIPELINE_BIND_POINT_COMPUTE
            lib.vkCmdBindPipeline(commands, compute, self.handle)
            self._descriptors.bind(commands, self.layout)
            if push:
                lib.vkCmdPushConstants(
                    commands, self.layout, vk.VK_SHADER_STAGE_COMPUTE_BIT, 0, len(push), push
                )
            lib.vkCmdDispatch(commands, workgroups, 1, 1)

        with connection.exclusive("run a shader"):
            self._descriptors.point_at(buffers)
            connection.submit(record)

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
        self.layout = self._connection.create("PipelineLayout", settings, cleanup)
        return set_layout

    def _create_pipeline(self, spirv: bytes, cleanup: ExitStack) -> None:
        device = self._connection.handle
        with ExitStack() as temporary:
            code = vk.VkShaderModuleCreateInfo(codeSize=len(spirv), pCode=spirv)
            module = self._connection.create("ShaderModule", code, temporary)
            stage = vk.VkPipelineShaderStageCreateInfo(
                stage=vk.VK_SHADER_STAGE_COMPUTE_BIT, module=module, pName="main"
            )
            settings = vk.VkComputePipelineCreateInfo(stage=stage, layout=self.layout)
            self.handle = vk.vkCreateComputePipelines(device, vk.ffi.NULL, 1, [settings], None)[0]
            cleanup.callback(vk.vkDestroyPipeline, device, self.handle, None)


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
