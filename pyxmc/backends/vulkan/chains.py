"""Chains in the fused shader, which holds the kernel and the model's gradient."""

from __future__ import annotations

import time

from pyxmc.backends.kernel_key import kernel_key
from pyxmc.backends.protocol import ChainPlan
from pyxmc.backends.vulkan.fitting import cut_short
from pyxmc.backends.vulkan.pacing import FusedPace
from pyxmc.backends.vulkan.placement import LARGEST_PRIVATE
from pyxmc.backends.vulkan.renderer import render
from pyxmc.backends.vulkan.runtime import Device, DeviceInfo
from pyxmc.backends.vulkan.shader import DATA_REGIONS, Generated, Shader
from pyxmc.backends.vulkan.state import DeviceState, shared_inputs, state_bytes
from pyxmc.backends.vulkan.target import Target
from pyxmc.graph import Function
from pyxmc.loops import ir
from pyxmc.loops.builder import Builder
from pyxmc.loops.kernel_lowering import CHAIN, SETTINGS, TRACE, KernelLowering
from pyxmc.loops.kernel_values import Row
from pyxmc.loops.lowering import Lowering
from pyxmc.loops.records import fields_of
from pyxmc.loops.storage import Array


def _generate(plan: ChainPlan, target: Target, function: Function) -> Generated:
    b, dim = Builder(shaders=True), plan.sizes["dim"]
    lowering = Lowering(b, function, target.cooperative)

    def density(point: Row, gradient: Row) -> ir.Value:
        value = Array.temporary(())
        position, slope = (Array.row_major(row.memory.buffer, (dim,)) for row in (point, gradient))
        lowering.run([position, *shared_inputs(plan)], [value, slope])
        gradient.memory.writes += 1
        return value.load(b, ())

    # Temporaries end up in registers or in the workgroup's memory, if they fit there.
    vectors = sum(len(field.axes) == 1 for field in fields_of(plan.kernel.chain).values())
    if target.cooperative:
        local = dim <= target.threads or vectors * dim < 0.7 * target.shared_room
    else:
        local = dim <= LARGEST_PRIVATE // 2
    ticks = b.given(ir.INT)
    body, finished = KernelLowering(b, plan.kernel, plan.sizes, local_vectors=local).run(density, ticks)
    program = ir.Program((CHAIN, SETTINGS, TRACE, *DATA_REGIONS), body, finished)
    blocks = {CHAIN: target.block, TRACE: plan.kernel.trace_prefix + dim}
    return Generated(*render(program, target, blocks, ticks), body, lowering.pool.placements)


class FusedChains(DeviceState):
    def __init__(self, plan: ChainPlan, device: Device, info: DeviceInfo, target: Target) -> None:
        self.device, self.layout = info.name, target.layout
        self._shader = Shader(
            device,
            info,
            target,
            plan.density,
            lambda function: _generate(plan, target, function),
            f"{kernel_key(plan.kernel)} {dict(plan.sizes)}",
            plan.chains,
            state_bytes(plan, target.block),
        )
        super().__init__(plan, device, target.block, *self._shader.given)
        # What a software driver cuts short is undone and done again in smaller pieces.
        self._saved = device.allocate(self._state.nbytes) if device.info.software else None
        self._pace = FusedPace()
        self.source = self._shader.source

    def run(self) -> bool:
        self._before_running()
        state, pace = self._shader.given[0], self._pace
        if self._saved is not None:
            self._saved.copy_from(state)
        start = time.perf_counter()
        finished = self._shader.dispatch(pace.ticks)
        if finished is None:
            if self._saved is None or pace.ticks == 1:
                raise cut_short(self._device, self.layout)
            state.copy_from(self._saved)
            pace.halve()
            return False
        pace.took(time.perf_counter() - start, running=1 - finished.mean())
        return bool(finished.all())

    def close(self) -> None:
        self._shader.free()
        if self._saved is not None:
            self._saved.free()
