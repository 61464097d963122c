"""Chains as machine code, on threads. The kernel is compiled once for all models, and calls the density."""

from __future__ import annotations

import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

import numpy as np

from pyxmc.backends.cache import Entry, cache_key, cached
from pyxmc.backends.host_state import HostState
from pyxmc.backends.kernel_key import kernel_key
from pyxmc.backends.native import machine_code
from pyxmc.backends.native.function import NativeFunction
from pyxmc.backends.native.renderer import Processor, render
from pyxmc.backends.protocol import ChainPlan
from pyxmc.loops import ir
from pyxmc.loops.builder import Builder
from pyxmc.loops.kernel_lowering import CHAIN, SETTINGS, TRACE, KernelLowering
from pyxmc.loops.kernel_values import Row
from pyxmc.loops.language import Kernel
from pyxmc.loops.storage import aligned_zeros

_SIZES = ir.Region("sizes")
_LOG_DENSITY = ir.Region("log_density", per_chain=True, writable=True)

# Clocks decide only when a chain pauses and which thread resumes it. Neither changes a draw.
_SECONDS_A_RUN = 0.2
_SECONDS_A_TURN = 0.004
_WORTH_A_THREAD = 0.0004  # seconds of work, below which waking a thread costs more than it saves


@lru_cache(maxsize=8)
def _kernel_code(kernel: Kernel, axes: tuple[str, ...], processor: Processor) -> machine_code.LoadedCode:
    def build() -> Entry:
        b, table = Builder(), ir.Buffer(len(axes), _SIZES)
        sizes = {axis: b.convert(b.load(table, number), ir.INT) for number, axis in enumerate(axes)}
        # Spelled as a product, so that the renderer sees that no loop over a vector has a ragged end.
        sizes["dim"] = b.apply("multiply", b.apply("divide", sizes["dim"], processor.width), processor.width)

        def density(point: Row, gradient: Row) -> ir.Value:
            b.emit(ir.External(0, ()))
            gradient.memory.writes += 1
            return b.load(ir.Buffer(1, _LOG_DENSITY), 0)

        ticks = b.given(ir.INT)
        body, finished = KernelLowering(b, kernel, sizes, processor.width).run(density, ticks)
        source, _ = render(
            ir.Program((CHAIN, SETTINGS, TRACE, _SIZES, _LOG_DENSITY), body, finished), processor, ticks
        )
        return Entry(machine_code.compile_object(source, processor))

    key = cache_key("native kernel", machine_code.target_description(processor), kernel_key(kernel), *axes)
    return machine_code.LoadedCode(cached(key, build).code, processor)


class NativeChains(HostState):
    layout = "threads"

    def __init__(self, plan: ChainPlan, processor: Processor) -> None:
        super().__init__(plan, processor.width)
        self.device = processor.name
        self._density = NativeFunction(plan.density, processor)
        self._kernel = _kernel_code(plan.kernel, tuple(plan.sizes), processor)
        self._sizes = np.array(list(self.chains.sizes.values()), float)
        self._log_density = aligned_zeros((plan.chains, 16))  # apart, so that threads share no cache line
        self._workspaces = [self._density.workspace() for _ in range(min(plan.cores, plan.chains))]
        self._tables = [self._tables_for(plan, workspace.addresses) for workspace in self._workspaces]
        self._pool: ThreadPoolExecutor | None = None
        self._ticks = 1

    def _tables_for(self, plan: ChainPlan, workspace: list[int]) -> np.ndarray:
        """A row for each chain: the kernel's table of addresses, followed by the density's."""

        def rows(array: np.ndarray) -> np.ndarray:
            return array.ctypes.data + array.strides[0] * np.arange(plan.chains)

        state, value = rows(self.chains.memory), rows(self._log_density)
        point, gradient = (
            state + 8 * self.chains.offsets[name] for name in (plan.kernel.point, plan.kernel.gradient)
        )
        kernel: list[Any] = [
            state,
            self.settings.memory.ctypes.data,
            rows(self.traces),
            self._sizes.ctypes.data,
            value,
        ]
        shared = [self.settings.field(name).ctypes.data for name in plan.shared]
        density: list[Any] = [point, *shared, value, gradient, *workspace]
        tables = np.empty((plan.chains, len(kernel) + 2 + len(density)), np.int64)
        call: list[Any] = [self._density.code.address, rows(tables) + 8 * (len(kernel) + 2)]
        for column, addresses in enumerate([*kernel, *call, *density]):
            tables[:, column] = addresses
        return tables

    def run(self) -> bool:
        pending = deque(range(len(self.traces)))
        start = time.perf_counter()
        if len(self._workspaces) == 1:
            self._work(0, pending, start + _SECONDS_A_RUN, _SECONDS_A_TURN)
            return not pending
        self._work(0, pending, start + _WORTH_A_THREAD / 2, _WORTH_A_THREAD / 2)
        if pending:
            self._pool = self._pool or ThreadPoolExecutor(len(self._workspaces) - 1, "pyxmc")
            task = (pending, start + _SECONDS_A_RUN, _SECONDS_A_TURN)
            helpers = [
                self._pool.submit(self._work, worker, *task) for worker in range(1, len(self._workspaces))
            ]
            self._work(0, *task)
            for helper in helpers:
                helper.result()
        return not pending

    def _work(self, worker: int, pending: deque[int], deadline: float, turn: float) -> None:
        """Give chains turns of about `turn` seconds until none waits or the deadline has passed."""
        tables = self._tables[worker]
        first, stride = tables.ctypes.data, tables.strides[0]
        while (start := time.perf_counter()) < deadline:
            try:
                chain = pending.popleft()
            except IndexError:
                return
            ticks = int(self._ticks * turn / _SECONDS_A_TURN)
            if ticks == 0 and turn < _SECONDS_A_TURN and self._pool is not None:  # one tick is worth a thread
                pending.appendleft(chain)
                return
            ticks = max(ticks, 1)
            finished = self._kernel.call(first + chain * stride, ticks)
            self._workspaces[worker].raise_failure()
            if not finished:
                self._ticks = max(1, int(ticks * _SECONDS_A_TURN / max(time.perf_counter() - start, 1e-6)))
                pending.append(chain)

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown()
