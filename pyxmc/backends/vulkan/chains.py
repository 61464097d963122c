"""Chains in the fused shader, which holds the kernel and the model's gradient."""

from __future__ import annotations

import math
import time
from typing import Any

import numpy as np

from pyxmc.backends.kernel_key import kernel_key
from pyxmc.backends.protocol import ChainPlan
from pyxmc.backends.vulkan.placement import LARGEST_PRIVATE
from pyxmc.backends.vulkan.renderer import render
from pyxmc.backends.vulkan.runtime import Device
from pyxmc.backends.vulkan.shader import DATA_REGIONS, Generated, Shader, cut_short
from pyxmc.backends.vulkan.target import Target
from pyxmc.graph import Function
from pyxmc.loops import ir
from pyxmc.loops.builder import Builder
from pyxmc.loops.kernel_lowering import CHAIN, SETTINGS, TRACE, KernelLowering
from pyxmc.loops.kernel_values import Row
from pyxmc.loops.lowering import Lowering
from pyxmc.loops.records import HostRecords, fields_of, offsets_of, round_up
from pyxmc.loops.storage import Array

_SECONDS_A_DISPATCH = 0.1  # desktop drivers kill one after about 2 s
_MOST_TICKS = 2**20


def _generate(plan: ChainPlan, target: Target, function: Function) -> Generated:
    b, dim = Builder(shaders=True), plan.sizes["dim"]
    lowering = Lowering(b, function, target.cooperative)
    offsets, _ = offsets_of(plan.kernel.settings, plan.sizes)
    shared = [Array.row_major(ir.Buffer(dim, SETTINGS, offsets[name]), (dim,)) for name in plan.shared]

    def density(point: Row, gradient: Row) -> ir.Value:
        value = Array.temporary(())
        position, slope = (Array.row_major(row.memory.buffer, (dim,)) for row in (point, gradient))
        lowering.run([position, *shared], [value, slope])
        gradient.memory.writes += 1
        return value.load(b, ())

    # Temporaries end up in registers or in the workgroup's memory, if they fit there.
    vectors = sum(len(field.axes) == 1 for field in fields_of(plan.kernel.chain).values())
    local = (
        8 * vectors * dim < 0.7 * target.shared_bytes if target.cooperative else dim <= LARGEST_PRIVATE // 2
    )
    ticks = b.given(ir.INT)
    body, finished = KernelLowering(b, plan.kernel, plan.sizes, local_vectors=local).run(density, ticks)
    program = ir.Program((CHAIN, SETTINGS, TRACE, *DATA_REGIONS), body, finished)
    blocks = {CHAIN: target.block, TRACE: plan.kernel.trace_prefix + dim}
    return Generated(*render(program, target, blocks, ticks), lowering.pool.placements)


class VulkanChains:
    def __init__(self, plan: ChainPlan, device: Device, target: Target) -> None:
        self.device, self.layout = device.info.name, target.layout
        self._device, self._plan, self._block = device, plan, target.block
        self._offsets, size = offsets_of(plan.kernel.chain, plan.sizes)
        self._settings = HostRecords(plan.kernel.settings, plan.sizes, 1)
        self._stale = 0  # elements at the start of the settings that the device has not seen
        self._width = plan.kernel.trace_prefix + plan.sizes["dim"]
        self._state = device.allocate(8 * plan.chains * round_up(size, target.block))
        self._shared = device.allocate(self._settings.memory.nbytes)
        self._trace = device.allocate(8 * plan.chains * plan.trace_rows * self._width)
        # What a software driver cuts short is undone and done again in smaller pieces.
        self._saved = device.allocate(self._state.nbytes) if device.info.software else None
        self._ticks, self._most_ticks = 1, _MOST_TICKS
        self._shader = Shader(
            device,
            target,
            plan.density,
            lambda function: _generate(plan, target, function),
            f"{kernel_key(plan.kernel)} {dict(plan.sizes)}",
            plan.chains,
            [self._state, self._shared, self._trace],
        )
        self.source = self._shader.source

    def configure(self, **settings: Any) -> None:
        for name, value in settings.items():
            field = self._settings.field(name)
            field[...] = value
            self._stale = max(self._stale, self._settings.offsets[name] + field.size)

    def _span(self, field: str) -> tuple[tuple[int, ...], int, int, slice]:
        """A field's shape, the first and the count of the blocks that hold it, and its place in those."""
        shape = tuple(self._plan.sizes[axis] for axis in fields_of(self._plan.kernel.chain)[field].axes)
        first, start = divmod(self._offsets[field], self._block)
        stop = start + math.prod(shape)
        return shape, first, -(-stop // self._block), slice(start, stop)

    def _download(self, first: int, count: int) -> np.ndarray:
        chains, stride = self._plan.chains, self._plan.chains * self._block
        blocks = self._state.read(8 * first * stride, count * stride).reshape(count, chains, self._block)
        return np.array(blocks.transpose(1, 0, 2), order="C").reshape(chains, -1)

    def read(self, field: str) -> np.ndarray:
        shape, first, count, place = self._span(field)
        return np.ascontiguousarray(self._download(first, count)[:, place]).reshape(-1, *shape)

    def write(self, **fields: Any) -> None:
        chains = self._plan.chains
        for field, value in fields.items():
            shape, first, count, place = self._span(field)
            rows = self._download(first, count) if self._block > 1 else np.empty((chains, count))
            rows[:, place] = np.broadcast_to(value, (chains, *shape)).reshape(chains, -1)
            blocks = np.ascontiguousarray(rows.reshape(chains, count, self._block).transpose(1, 0, 2))
            self._state.write(blocks, 8 * first * chains * self._block)

    def trace(self, rows: int) -> np.ndarray:
        shape = (rows, self._plan.chains, self._width)
        values = self._trace.read(0, math.prod(shape)) if rows else np.zeros(0)
        return values.reshape(shape).transpose(1, 0, 2)

    def run(self) -> bool:
        if self._stale:
            self._shared.write(self._settings.memory[0, : self._stale])
            self._stale = 0
        if self._saved is not None:
            self._saved.copy_from(self._state)
        start = time.perf_counter()
        finished = self._shader.dispatch(self._ticks)
        if finished is None:
            if self._saved is None or self._ticks == 1:
                raise cut_short(self._device)
            self._state.copy_from(self._saved)
            self._ticks = self._most_ticks = self._ticks // 2
        elif not finished:
            growth = min(8.0, _SECONDS_A_DISPATCH / (time.perf_counter() - start))
            self._ticks = max(1, min(int(self._ticks * growth), self._most_ticks))
        return bool(finished)

    def close(self) -> None:
        self._shader.free()
        if self._saved is not None:
            self._saved.free()
