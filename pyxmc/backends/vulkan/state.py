"""The chains' state in a device's memory."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pyxmc.backends.protocol import MANY_CHAINS, ChainPlan
from pyxmc.backends.vulkan.handwritten import handwritten, run_handwritten
from pyxmc.backends.vulkan.mirror import Mirror
from pyxmc.backends.vulkan.runtime import Device
from pyxmc.backends.vulkan.spanning import Spanning, Storage
from pyxmc.loops import ir
from pyxmc.loops.kernel_lowering import SETTINGS
from pyxmc.loops.records import HostRecords, fields_of, offsets_of, round_up
from pyxmc.loops.storage import Array

_AVERAGE = "average.comp"


def state_bytes(plan: ChainPlan, block: int) -> list[int]:
    """The sizes of the buffers of the chains, the settings and the trace."""
    chain, settings = (
        offsets_of(record, plan.sizes)[1] for record in (plan.kernel.chain, plan.kernel.settings)
    )
    trace = plan.trace_rows * (plan.kernel.trace_prefix + plan.sizes["dim"])
    return [8 * plan.chains * round_up(chain, block), 8 * settings, 8 * plan.chains * trace]


def shared_inputs(plan: ChainPlan) -> list[Array]:
    """The vectors of the settings that the density takes after the point."""
    dim, (offsets, _) = plan.sizes["dim"], offsets_of(plan.kernel.settings, plan.sizes)
    return [Array.row_major(ir.Buffer(dim, SETTINGS, offsets[name]), (dim,)) for name in plan.shared]


class DeviceState:
    """The part of the `Chains` protocol that reads and writes. Chains take turns to hold `block` elements."""

    can_be_lost = True

    def __init__(
        self, plan: ChainPlan, device: Device, block: int, state: Storage, shared: Storage, trace: Storage
    ) -> None:
        self._plan, self._device, self._block = plan, device, block
        self._state, self._shared, self._trace = state, shared, trace
        if plan.chains >= MANY_CHAINS:
            handwritten(device, _AVERAGE, 3, 16)  # compiled with the rest, and not in the middle of warm-up
        self._mirror = Mirror(state, (plan.chains, block))
        self._offsets, _ = offsets_of(plan.kernel.chain, plan.sizes)
        self._settings = HostRecords(plan.kernel.settings, plan.sizes, 1)
        self._stale = 0  # elements at the start of the settings that the device has not seen
        self._width = plan.kernel.trace_prefix + plan.sizes["dim"]

    def _before_running(self) -> None:
        """Send what the host has changed, and forget what the device is about to."""
        if self._stale:
            self._shared.write(self._settings.memory[0, : self._stale])
            self._stale = 0
        self._mirror.hand_over()
        if self._rows_to_come():
            self._trace.expect_borrowing()

    def _rows_to_come(self) -> bool:
        """The dispatches of warm-up are too short to hide the pinning of memory behind them."""
        return "warming_up" in self._settings.offsets and not self._settings.field("warming_up").any()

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

    def read(self, field: str) -> np.ndarray:
        shape, first, count, place = self._span(field)
        blocks = self._mirror.blocks(first, count)
        rows = blocks[0] if count == 1 else blocks.transpose(1, 0, 2).reshape(self._plan.chains, -1)
        return np.array(rows[:, place], order="C").reshape(-1, *shape)

    def write(self, **fields: Any) -> None:
        chains, block = self._plan.chains, self._block
        for field, value in fields.items():
            shape, first, count, place = self._span(field)
            whole = place.stop - place.start == count * block
            blocks = self._mirror.blocks(first, count, changing=True, fetched=not whole)
            rows = blocks[0] if count == 1 else blocks.transpose(1, 0, 2).reshape(chains, -1)
            rows[:, place] = np.broadcast_to(value, (chains, *shape)).reshape(chains, -1)
            if count > 1:
                blocks[...] = rows.reshape(chains, count, block).transpose(1, 0, 2)

    def average(self, field: str, weights: np.ndarray) -> np.ndarray:
        """The weighted sum over chains of a vector, without fetching it."""
        if isinstance(self._state, Spanning):
            return weights[weights != 0] @ self.read(field)[weights != 0]
        self._mirror.send()
        (length,) = self._span(field)[0]
        given = self._device.allocate(weights.nbytes)
        given.write(weights)
        numbers = (self._plan.chains, self._offsets[field], self._block)
        result = run_handwritten(self._device, _AVERAGE, [self._state, given], length, length, *numbers)
        return result.read(0, length)

    def trace(self, rows: int) -> np.ndarray:
        shape = (rows, self._plan.chains, self._width)
        values = self._trace.borrow(math.prod(shape)) if rows else np.zeros(0)
        return values.reshape(shape).transpose(1, 0, 2)
