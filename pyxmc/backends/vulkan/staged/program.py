"""A staged program on a device: compiled, with its data, and ready to submit."""

from __future__ import annotations

import itertools
import os
import struct
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.backends.cache import Entry, cache_key, cached
from pyxmc.backends.vulkan.expressions import THREE
from pyxmc.backends.vulkan.fitting import MisfitError, Needs, cut_short, require_fit
from pyxmc.backends.vulkan.runtime import Device, DeviceBuffer, DeviceInfo, Dispatch, Recording, compile_glsl
from pyxmc.backends.vulkan.shader import build_pipeline, prepare_for_gpu
from pyxmc.backends.vulkan.spanning import allocate, buffers_of, piece_sizes
from pyxmc.backends.vulkan.staged.banks import WORK_BANK
from pyxmc.backends.vulkan.staged.machine import Machine
from pyxmc.backends.vulkan.staged.shaders import Rendered, Renderer, Staged
from pyxmc.backends.vulkan.staged.sums import shorten_sums
from pyxmc.graph import Function
from pyxmc.graph.limits import MOST_ELEMENTS
from pyxmc.loops import ir
from pyxmc.loops.log_products import with_log_products
from pyxmc.loops.storage import pack_data

_PUSH = struct.Struct("4i")


class StagedProgram:
    """`stage` lowers the prepared function. `role` is all else that it depends on, for the cache's key.

    `given` has the bytes of the buffers of its regions. The first `lent` of them come with each recording.
    """

    def __init__(
        self,
        device: Device,
        info: DeviceInfo,
        machine: Machine,
        function: Function,
        stage: Callable[[Function], Staged],
        role: str,
        given: list[int],
        lent: int = 0,
    ) -> None:
        self._device, self._info, self._machine, self._stage = device, info, machine, stage
        function = shorten_sums(prepare_for_gpu(function, cooperative=False), machine.tuning)
        self._function = with_log_products(function, machine.target.fewest_rows_to_multiply)
        self._given, limit = given, machine.binding_bytes
        spans = [len(piece_sizes(nbytes, limit)) for nbytes in given]
        key = cache_key("vulkan staged", role, repr((machine, spans)), graph.listing(self._function))
        entry = cached(key, self._build)
        self._facts, needs = entry.metadata, Needs(**entry.metadata["needs"])
        bindings = self._require_fit(needs)
        ends = itertools.accumulate(self._facts["lengths"], initial=0)
        self._pipelines = [
            build_pipeline(device, entry.code[start:stop], bindings, _PUSH.size)
            for start, stop in itertools.pairwise(ends)
        ]
        self.buffers = [allocate(device, nbytes, limit) for nbytes in (*given[lent:], *needs.buffers)]
        self.banks = self.buffers[len(given) - lent :]
        self._upload(self._facts["data"])

    def _render(self) -> tuple[Staged, Renderer, list[Rendered]]:
        staged = self._stage(self._function)
        renderer = Renderer(staged, self._machine, self._given)
        return staged, renderer, [renderer.render(stage) for stage in staged.stages]

    def _require_fit(self, needs: Needs) -> int:
        """Returns the number of bindings."""
        storage = [*self._given, *needs.buffers]
        pieces = [piece for nbytes in storage for piece in piece_sizes(nbytes, self._machine.binding_bytes)]
        require_fit(replace(needs, buffers=pieces), [], self._info, self._device)
        if max(storage) > 8 * MOST_ELEMENTS:
            raise MisfitError(
                f"It needs {max(storage):,} bytes in one array, and a shader can index {8 * MOST_ELEMENTS:,}."
            )
        return len(pieces)

    def _build(self) -> Entry:
        staged, renderer, shaders = self._render()
        needs = Needs(
            renderer.banks.sizes,
            _PUSH.size,
            max(shader.shared_bytes for shader in shaders),
            max(shader.private_bytes for shader in shaders),
            workgroups=1,  # a stage can be any number of dispatches
            # Nothing else could run a long serial loop, and a GPU that drives no screen has no time limit.
            iterations=max(shader.iterations for shader in shaders) if self._info.software else 0,
        )
        self._require_fit(needs)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            modules = list(pool.map(compile_glsl, [shader.source for shader in shaders]))
        facts = {
            "needs": asdict(needs),
            "lengths": list(map(len, modules)),
            "workgroups": [shader.workgroups for shader in shaders],
            "data": renderer.data,
            "control": renderer.banks.addresses[staged.control].start if staged.control else 1,
        }
        return Entry(b"".join(modules), facts)

    def _upload(self, data: list[list[Any]]) -> None:
        """Each bank has one run of constants and one of indices."""
        for (bank, name), run in itertools.groupby(data, key=lambda row: (row[0], row[2])):
            rows = list(run)
            first, region = rows[0][4], ir.INDICES if name == ir.INDICES.name else ir.CONSTANTS
            packed = pack_data(self._function, [[*row[1:4], row[4] - first] for row in rows], region)
            self.banks[bank].write(packed, first * packed.itemsize)

    @property
    def stages(self) -> int:
        return len(self._pipelines)

    def record(self, steps: Sequence[tuple[int, int]], lent: Sequence[DeviceBuffer] = ()) -> Recording:
        """A submission of stages, each given by its number and its push constant `ticks`."""
        dispatches = [
            Dispatch(self._pipelines[number], _PUSH.pack(self._machine.chains, first, ticks, THREE), count)
            for number, ticks in steps
            for first, count in self._info.dispatches(self._facts["workgroups"][number])
        ]
        return self._device.record(
            dispatches, [*lent, *(part for whole in self.buffers for part in buffers_of(whole))]
        )

    def read_control(self, count: int) -> np.ndarray:
        """The first elements of the control buffer. BackendError if a loop has been cut short."""
        start = self._facts["control"]
        words = self.banks[WORK_BANK].read(0, start + count)
        if words[0]:
            self.banks[WORK_BANK].write(np.zeros(1))
            raise cut_short(self._device, "staged")
        return words[start:]

    def source(self) -> str:
        """The GLSL of each stage in turn."""
        return "\n".join(f"// Stage {k}\n{shader.source}" for k, shader in enumerate(self._render()[2]))

    def free(self) -> None:
        for buffer in self.buffers:
            buffer.free()
