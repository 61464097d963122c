"""Chains in the staged layout."""

from __future__ import annotations

import time

from pyxmc.backends.kernel_key import kernel_key
from pyxmc.backends.protocol import ChainPlan
from pyxmc.backends.vulkan.pacing import StagedPace
from pyxmc.backends.vulkan.runtime import Device, DeviceInfo, Recording
from pyxmc.backends.vulkan.staged.banks import DATA_BANK
from pyxmc.backends.vulkan.staged.machine import Machine
from pyxmc.backends.vulkan.staged.program import StagedProgram
from pyxmc.backends.vulkan.staged.ticks import CONTROL_SIZE, DISPATCHES, FINISHED, stage_tick
from pyxmc.backends.vulkan.state import DeviceState, state_bytes
from pyxmc.errors import BackendError
from pyxmc.graph import Function
from pyxmc.loops.costs import operation_count, parallel_operation_count

_MOST_DISPATCHES = 4096


def _gradient_speedup(density: Function, machine: Machine) -> float:
    """How much less an operation costs in the gradient than in the kernel, where a rich metric's are done."""
    total, parallel = 1 + operation_count(density), parallel_operation_count(density)
    return total / (total - parallel + parallel / max(1, machine.tuning.wide_speedup / machine.chains))


class StagedChains(DeviceState):
    layout = "staged"

    def __init__(self, plan: ChainPlan, device: Device, info: DeviceInfo, machine: Machine) -> None:
        self.device = info.name
        state, _, trace = state_bytes(plan, machine.target.block)
        self._program = program = StagedProgram(
            device,
            info,
            machine,
            plan.density,
            lambda function: stage_tick(plan, machine, function),
            f"{kernel_key(plan.kernel)} {dict(plan.sizes)}",
            [state, trace],
        )
        super().__init__(
            plan,
            device,
            machine.target.block,
            program.buffers[0],
            program.banks[DATA_BANK],
            program.buffers[1],
        )
        self.source = program.source
        self.gradient_speedup = _gradient_speedup(plan.density, machine)
        self._pace = StagedPace(min(machine.tuning.most_ticks, _MOST_DISPATCHES // program.stages))
        self._recordings: dict[int, Recording] = {}
        self._dispatches = 0

    def run(self) -> bool:
        self._before_running()
        ticks, program = self._pace.ticks, self._program
        if ticks not in self._recordings:
            tick = [(number, 1) for number in range(program.stages)]
            self._recordings[ticks] = program.record([*tick * ticks, (0, 0)])
        start = time.perf_counter()
        self._recordings[ticks].run()
        seconds = time.perf_counter() - start
        self._dispatches += ticks + 1
        control = program.read_control(CONTROL_SIZE * self._plan.chains).reshape(-1, CONTROL_SIZE)
        if (control[:, DISPATCHES] != self._dispatches).any():
            raise BackendError(f"{self.device} did not run every dispatch that it was given.")
        finished = bool(control[:, FINISHED].all())
        self._pace.took(seconds, finished)
        return finished

    def close(self) -> None:
        self._recordings.clear()
        self._program.free()
