"""Many dispatches in one submission."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from pyxmc.backends.vulkan.runtime.bindings import Handle, check, vk
from pyxmc.backends.vulkan.runtime.buffer import DeviceBuffer
from pyxmc.backends.vulkan.runtime.connection import Connection, barrier_after_writes
from pyxmc.backends.vulkan.runtime.descriptors import Descriptors
from pyxmc.backends.vulkan.runtime.pipeline import Pipeline
from pyxmc.errors import BackendError


class Dispatch(NamedTuple):
    pipeline: Pipeline
    push: bytes
    workgroups: int


class Recording:
    """Dispatches over the same buffers, each of which sees what those before it wrote.

    Python takes longer to record a dispatch than a GPU takes to run a small one, so they are recorded once.
    """

    def __init__(
        self, connection: Connection, dispatches: Sequence[Dispatch], buffers: Sequence[DeviceBuffer]
    ) -> None:
        for pipeline, push, workgroups in set(dispatches):
            pipeline.check_arguments(buffers, push, workgroups)
        if len({len(dispatch.push) for dispatch in dispatches}) > 1:
            # Their layouts would not be compatible, so the buffers that are bound for the first would not hold.
            raise BackendError("The pipelines of a recording must take push constants of one size.")
        self._connection, self._buffers = connection, list(buffers)
        self._pipelines = {dispatch.pipeline for dispatch in dispatches}  # they must outlive the commands
        first = dispatches[0].pipeline
        with connection.exclusive("record dispatches"), ExitStack() as cleanup:
            # A pipeline's own set may be pointed at other buffers, which would void these commands.
            descriptors = Descriptors(connection, first.set_layout, len(buffers), cleanup)
            descriptors.point_at(buffers)
            commands = connection.new_commands(cleanup)
            vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
            connection.after_earlier_work(commands)
            descriptors.bind(commands, first.layout)
            _record(commands, dispatches)
            check(vk.lib.vkEndCommandBuffer(commands))
            self._submission = vk.VkSubmitInfo(pCommandBuffers=[commands])
            connection.adopt(self, cleanup)

    def run(self) -> None:
        """Submit them all, and wait."""
        with self._connection.exclusive("run shaders"):
            for buffer in self._buffers:
                buffer.handle_on(self._connection)  # raises if it has been freed
            self._connection.execute(vk.ffi.addressof(self._submission))


def _record(commands: Handle, dispatches: Sequence[Dispatch]) -> None:
    lib, stage = vk.lib, vk.VK_SHADER_STAGE_COMPUTE_BIT
    wait = barrier_after_writes(
        vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, vk.VK_ACCESS_SHADER_READ_BIT | vk.VK_ACCESS_SHADER_WRITE_BIT
    )
    pushed = b""
    for number, (pipeline, push, workgroups) in enumerate(dispatches):
        if number:
            wait(commands)
        lib.vkCmdBindPipeline(commands, vk.VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle)
        if push != pushed:
            lib.vkCmdPushConstants(commands, pipeline.layout, stage, 0, len(push), push)
            pushed = push
        lib.vkCmdDispatch(commands, workgroups, 1, 1)
