"""A fused shader with its data on a device, and checked dispatches of it."""

from __future__ import annotations

import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.backends.cache import Entry, cache_key, cached
from pyxmc.backends.vulkan.expressions import THREE
from pyxmc.backends.vulkan.fitting import MisfitError, Needs, iterations, require_fit
from pyxmc.backends.vulkan.placement import Placement
from pyxmc.backends.vulkan.runtime import Device, DeviceInfo, Pipeline, compile_glsl
from pyxmc.backends.vulkan.target import Target
from pyxmc.errors import BackendError
from pyxmc.graph import Function, gather
from pyxmc.loops import ir
from pyxmc.loops.log_products import with_log_products
from pyxmc.loops.prepare import prepare, python_calls
from pyxmc.loops.storage import pack_data

DATA_REGIONS = (ir.CONSTANTS, ir.INDICES, ir.SCRATCH)  # the last regions of every program

_PUSH = struct.Struct("4i")


@dataclass(frozen=True)
class Generated:
    source: str
    placement: Placement
    body: ir.Block
    data: list[list[object]]


@lru_cache(maxsize=32)
def build_pipeline(device: Device, spirv: bytes, bindings: int, push_bytes: int) -> Pipeline:
    try:
        return device.pipeline(spirv, bindings, push_bytes)
    except BackendError as error:
        if device.connection.failure:
            raise
        raise MisfitError(f"The driver refused it: {error}") from error


def prepare_for_gpu(function: Function, cooperative: bool) -> Function:
    function = prepare(function, cooperative)
    if calls := python_calls(function):
        raise BackendError(
            f"The Python call {calls[0].attrs['call'].name!r} cannot run on a GPU. "
            "Write it with px.math, or use backend='native'."
        )
    return function


def _longest_segments(function: Function) -> int:
    """The iterations that the data decide: one thread adds up the whole of a segment."""
    starts = (node.args[2] for node in function.order if node.op is gather.SEGMENT_SUM)
    return sum(int(np.diff(node.attrs["payload"].array).max()) for node in starts)


class Shader:
    """`generate` lowers the prepared function. `role` is all else that it depends on, for the cache's key.

    `given` has the bytes of the buffers of the program's first regions.
    """

    def __init__(
        self,
        device: Device,
        info: DeviceInfo,
        target: Target,
        function: Function,
        generate: Callable[[Function], Generated],
        role: str,
        chains: int,
        given: list[int],
    ) -> None:
        function = prepare_for_gpu(function, target.cooperative)
        function = with_log_products(function, target.fewest_rows_to_multiply)
        self.source = lambda: generate(function).source
        self._chains, self._workgroups, self._serial = chains, target.workgroups(chains), 0
        data: list[np.ndarray] = []

        def check(facts: Mapping[str, Any]) -> list[int]:
            data[:] = data or [pack_data(function, facts["data"], r) for r in (ir.CONSTANTS, ir.INDICES)]
            needs = Needs(
                [4 * chains, *(array.nbytes for array in data), 8 * max(facts["scratch"] * chains, 1)],
                _PUSH.size,
                facts["shared"],
                facts["private"],
                self._workgroups,
                facts["iterations"] + _longest_segments(function),
            )
            require_fit(needs, given, info, device)
            return needs.buffers

        def build() -> Entry:
            made = generate(function)
            facts = {
                "data": made.data,
                "scratch": made.placement.scratch_size,
                "shared": target.shared_bytes_with(made.placement.shared_size),
                "private": made.placement.private_bytes,
                "iterations": iterations(made.body, made.placement.spread, target.threads),
            }
            check(facts)
            return Entry(compile_glsl(made.source), facts)

        entry = cached(cache_key("vulkan", role, repr(target), graph.listing(function)), build)
        status, *last = check(entry.metadata)
        self._pipeline = build_pipeline(device, entry.code, 1 + len(given) + len(last), _PUSH.size)
        self._buffers = [device.allocate(nbytes) for nbytes in (status, *given, *last)]
        self.given = self._buffers[1 : 1 + len(given)]
        for buffer, array in zip(self._buffers[1 + len(given) :], data, strict=False):
            buffer.write(array)
        data.clear()

    def dispatch(self, ticks: int = 0) -> np.ndarray | None:
        """Which chains have finished, or None if the driver cut a loop short and the results are wrong."""
        self._serial = self._serial % 2**29 + 1
        self._pipeline.dispatch(
            self._buffers, _PUSH.pack(self._chains, ticks, self._serial, THREE), self._workgroups
        )
        status = self._buffers[0].read(0, self._chains, np.int32)
        return status & 1 if (status >> 1 == self._serial).all() else None

    def free(self) -> None:
        for buffer in self._buffers:
            buffer.free()
