"""A compiled shader with its data on a device, and checked dispatches of it."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pyxmc import graph
from pyxmc.backends.cache import Entry, cache_key, cached
from pyxmc.backends.vulkan.runtime import Device, DeviceBuffer, Pipeline, compile_glsl
from pyxmc.backends.vulkan.target import Target
from pyxmc.errors import BackendError
from pyxmc.graph import Function
from pyxmc.loops import ir
from pyxmc.loops.prepare import prepare, python_calls
from pyxmc.loops.storage import pack_data

DATA_REGIONS = (ir.CONSTANTS, ir.INDICES, ir.SCRATCH)  # the last regions of every program

_PUSH = struct.Struct("4i")


@dataclass(frozen=True)
class Generated:
    source: str
    scratch: int
    placements: list[list[object]]


@lru_cache(maxsize=32)
def _pipeline(device: Device, spirv: bytes, bindings: int) -> Pipeline:
    return device.pipeline(spirv, bindings, _PUSH.size)


def cut_short(device: Device) -> BackendError:
    return BackendError(
        f"{device.info.name} abandons a shader after about 65,000 loop iterations in one thread, and one "
        "evaluation needs more. Use a real GPU or backend='native', or in px.sample try layout='workgroup'."
    )


class Shader:
    """`generate` lowers the prepared function. `role` is all else that it depends on, for the cache's key."""

    def __init__(
        self,
        device: Device,
        target: Target,
        function: Function,
        generate: Callable[[Function], Generated],
        role: str,
        chains: int,
        buffers: Sequence[DeviceBuffer],
    ) -> None:
        function = prepare(function, target.cooperative)
        if calls := python_calls(function):
            raise BackendError(
                f"The Python call {calls[0].attrs['call'].name!r} cannot run on a GPU. "
                "Write it with px.math, or use backend='native'."
            )
        self.source = lambda: generate(function).source

        def build() -> Entry:
            made = generate(function)
            return Entry(compile_glsl(made.source), {"scratch": made.scratch, "data": made.placements})

        entry = cached(cache_key("vulkan", role, repr(target), graph.listing(function)), build)
        self._chains, self._workgroups, self._serial = chains, target.workgroups(chains), 0
        self._buffers = [device.allocate(4 * chains), *buffers]
        for region in (ir.CONSTANTS, ir.INDICES):
            packed = pack_data(function, entry.metadata["data"], region)
            self._buffers.append(device.allocate(packed.nbytes))
            self._buffers[-1].write(packed)
        self._buffers.append(device.allocate(8 * max(entry.metadata["scratch"] * chains, 1)))
        self._pipeline = _pipeline(device, entry.code, len(self._buffers))

    def dispatch(self, ticks: int = 0) -> bool | None:
        """Whether every chain has finished, or None if the driver cut a loop short and the results are wrong."""
        self._serial = self._serial % 2**29 + 1
        self._pipeline.dispatch(
            self._buffers, _PUSH.pack(self._chains, ticks, self._serial, 3), self._workgroups
        )
        status = self._buffers[0].read(0, self._chains, np.int32)
        return bool((status & 1).all()) if (status >> 1 == self._serial).all() else None

    def free(self) -> None:
        for buffer in self._buffers:
            buffer.free()
