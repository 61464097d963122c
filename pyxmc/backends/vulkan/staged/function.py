"""A function of the graph as stages."""

from __future__ import annotations

from pyxmc.backends.vulkan.function import INPUTS, OUTPUTS, PackedFunction, lower_function, packed_bytes
from pyxmc.backends.vulkan.runtime import Device, DeviceInfo
from pyxmc.backends.vulkan.staged.machine import Machine
from pyxmc.backends.vulkan.staged.program import StagedProgram
from pyxmc.backends.vulkan.staged.shaders import Staged, stages_of
from pyxmc.graph import Function


class StagedFunction(PackedFunction):
    def __init__(self, function: Function, device: Device, info: DeviceInfo, machine: Machine) -> None:
        def stage(prepared: Function) -> Staged:
            lowering = lower_function(prepared, cooperative=True)
            return Staged(stages_of(lowering.b.body, machine) or [[]], lowering, (INPUTS, OUTPUTS), {})

        self._program = StagedProgram(
            device, info, machine, function, stage, "function", packed_bytes(function)
        )
        super().__init__(function, *self._program.buffers[:2])
        self._recording = self._program.record([(number, 0) for number in range(self._program.stages)])

    def _run(self) -> None:
        self._recording.run()
        self._program.read_control(0)

    def source(self) -> str:
        """The GLSL of each stage in turn."""
        return self._program.source()
