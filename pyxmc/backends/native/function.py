"""A function of the graph as machine code."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.backends.cache import Entry, cache_key, cached
from pyxmc.backends.native import machine_code
from pyxmc.backends.native.blocks import Split
from pyxmc.backends.native.program import render
from pyxmc.backends.native.renderer import Processor
from pyxmc.backends.native.translation import prepare_for_cpu, translate
from pyxmc.graph import Function, Node
from pyxmc.graph.sealed import seal
from pyxmc.host_memory import require_room_for_arrays
from pyxmc.loops import ir
from pyxmc.loops.prepare import python_calls, slot_of
from pyxmc.loops.storage import aligned_zeros, pack_data, sealed_regions

load = lru_cache(maxsize=64)(machine_code.LoadedCode)


def native_function(function: Function, processor: Processor) -> NativeFunction:
    """The same one for as long as `function` lives."""
    if (key := (NativeFunction, processor)) not in function.derived:
        function.derived[key] = NativeFunction(function, processor)
    return function.derived[key]


class NativeFunction:
    def __init__(self, function: Function, processor: Processor) -> None:
        self.prepared = function = prepare_for_cpu(function)
        self.processor = processor
        self._in_place = sealed_regions(function)
        self._calls = python_calls(function)
        slots = str([slot_of(call, self._calls) for call in self._calls])  # the listing has all calls alike
        key = cache_key("native", machine_code.target_description(processor), graph.listing(function), slots)
        entry = cached(key, self._build)
        self.code = load(entry.code, processor)
        self._scratch: int = entry.metadata["scratch"]
        self.splits = [Split(*sizes) for sizes in entry.metadata["splits"]]
        self._data = [seal(node.attrs["payload"].array) for node in self._in_place] + [
            pack_data(function, entry.metadata["data"], region, padded=True)
            for region in (ir.CONSTANTS, ir.INDICES)
        ]

    def _render(self) -> tuple[str, dict[str, object]]:
        program, pool = translate(self.prepared, self._in_place, self.processor.width)
        rendered = render(program, self.processor)
        return rendered.source, {
            "scratch": rendered.scratch,
            "splits": rendered.splits,
            "data": pool.placements,
        }

    def _build(self) -> Entry:
        source, metadata = self._render()
        return Entry(machine_code.compile_object(source, self.processor), metadata)

    def source(self) -> str:
        """The LLVM IR."""
        return self._render()[0]

    def require_room(self, workspaces: int) -> None:
        """Only what fusion left stored counts."""
        shapes = (node.shape for node in self.prepared.order if node.size <= self._scratch)
        require_room_for_arrays(8 * self._scratch, shapes, workspaces)

    def workspace(self) -> Workspace:
        return Workspace(self._data, self._scratch, self._calls)


class Workspace:
    """What one thread needs to run a function, besides its arguments: the rest of its table of addresses."""

    def __init__(self, data: Sequence[np.ndarray], scratch: int, calls: Sequence[Node]) -> None:
        self._arrays = [*data, aligned_zeros((max(scratch, 1),))]
        self._failures: list[BaseException] = []
        self._callbacks = [_callback(node, self._failures) for node in calls]
        self.addresses = [array.ctypes.data for array in self._arrays]
        for callback in self._callbacks:
            self.addresses += [ctypes.cast(callback, ctypes.c_void_p).value or 0, 0]

    def raise_failure(self) -> None:
        """An exception cannot pass through machine code, so that of a Python call waits until here."""
        if self._failures:
            raise self._failures.pop()


def _callback(node: Node, failures: list[BaseException]) -> Any:
    shapes = [arg.shape for arg in node.args] + [shape for shape, _ in node.attrs["types"]]

    def run(_: object, table: int) -> int:
        addresses = (ctypes.c_size_t * len(shapes)).from_address(table)
        arrays = [
            np.frombuffer((ctypes.c_double * math.prod(shape)).from_address(address)).reshape(shape)
            for shape, address in zip(shapes, addresses, strict=True)
        ]
        outputs = arrays[len(node.args) :]
        values: Sequence[Any] = [math.nan] * len(outputs)
        if not failures:
            try:
                pairs = zip(arrays, node.args, strict=False)
                with np.errstate(all="ignore"):
                    values = node.attrs["call"](
                        *(x != 0 if arg.dtype is graph.BOOL else x for x, arg in pairs)
                    )
            except BaseException as error:
                failures.append(error)
        for output, value in zip(outputs, values, strict=True):
            output[...] = value
        return 0

    return machine_code.ENTRY_POINT(run)
