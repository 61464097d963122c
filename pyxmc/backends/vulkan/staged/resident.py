"""A staged function whose arguments may be on the device, and whose results stay there."""

from __future__ import annotations

import threading
from collections.abc import Sequence

import numpy as np

from pyxmc import graph
from pyxmc.backends.vulkan.array import DeviceArray
from pyxmc.backends.vulkan.function import INPUTS, OUTPUTS
from pyxmc.backends.vulkan.runtime import Device, DeviceInfo
from pyxmc.backends.vulkan.spanning import Spanning, Storage
from pyxmc.backends.vulkan.staged.machine import Machine
from pyxmc.backends.vulkan.staged.program import StagedProgram
from pyxmc.backends.vulkan.staged.shaders import Staged, stages_of
from pyxmc.graph import Function
from pyxmc.loops import ir
from pyxmc.loops.builder import Builder
from pyxmc.loops.lowering import Lowering
from pyxmc.loops.storage import Array

_BINDINGS_FOR_BANKS = 8


class ResidentFunction:
    """`resident` says which arguments are on the device.

    The shaders use such an array, and each result, where it lies. If there are more of them than the device has
    bindings, the smallest are copied through one buffer for inputs and one for outputs.
    """

    def __init__(
        self, function: Function, resident: Sequence[bool], device: Device, info: DeviceInfo, machine: Machine
    ) -> None:
        self._device, self._function, self._lock = device, function, threading.Lock()
        nodes, count = [*function.inputs, *function.outputs], len(function.inputs)
        largest = sorted(
            (k for k in range(len(nodes)) if k >= count or resident[k]), key=lambda k: -nodes[k].size
        )
        self._bound = sorted(largest[: max(0, info.max_storage_buffers - 2 - _BINDINGS_FOR_BANKS)])
        regions = {k: ir.Region(f"array{k}", writable=k >= count) for k in self._bound}
        ends, self._offsets = {INPUTS: 0, OUTPUTS: 0}, dict[int, int]()
        buffers = []
        for k, node in enumerate(nodes):
            region = regions.get(k, INPUTS if k < count else OUTPUTS)
            if k not in regions:
                self._offsets[k] = ends[region]
                ends[region] += node.size
            buffers.append(ir.Buffer(node.size, region, self._offsets.get(k, 0)))

        def stage(prepared: Function) -> Staged:
            lowering = Lowering(Builder(shaders=True), prepared, True)
            arrays = [
                Array.row_major(buffer, node.shape) for buffer, node in zip(buffers, nodes, strict=True)
            ]
            lowering.run(arrays[:count], arrays[count:])
            stages = stages_of(lowering.b.body, machine) or [[]]
            return Staged(stages, lowering, (*regions.values(), INPUTS, OUTPUTS), {})

        sizes = [
            *(8 * nodes[k].size * (k >= count) for k in self._bound),
            8 * ends[INPUTS],
            8 * ends[OUTPUTS],
        ]
        self._program = StagedProgram(
            device, info, machine, function, stage, f"resident {self._bound}", sizes, len(self._bound)
        )
        self.source = self._program.source

    def __call__(self, *arguments: np.ndarray | DeviceArray) -> list[DeviceArray]:
        device, program, count = self._device, self._program, len(arguments)
        results = [
            DeviceArray(
                device,
                device.allocate(8 * node.size),
                node.shape,
                np.dtype(bool if node.dtype is graph.BOOL else np.float64),
            )
            for node in self._function.outputs
        ]
        arrays = [*arguments, *results]
        buffers = {k: array.buffer for k, array in enumerate(arrays) if isinstance(array, DeviceArray)}
        inputs, outputs = program.buffers[:2]
        with self._lock:
            for k, offset in self._offsets.items():
                if k not in buffers:
                    inputs.write(np.asarray(arrays[k], np.float64), 8 * offset)
                elif k < count:
                    _copy(buffers[k], 0, inputs, 8 * offset, buffers[k].nbytes)
            steps = [(number, 0) for number in range(program.stages)]
            program.record(steps, [buffers[k] for k in self._bound]).run()
            program.read_control(0)
            for k, offset in self._offsets.items():
                if k >= count:
                    _copy(outputs, 8 * offset, buffers[k], 0, buffers[k].nbytes)
        return results


def _copy(source: Storage, source_offset: int, target: Storage, offset: int, nbytes: int) -> None:
    if isinstance(source, Spanning) or isinstance(target, Spanning):
        target.write(source.read(source_offset, nbytes // 8), offset)
    else:
        target.copy_range(source, source_offset, offset, nbytes)
