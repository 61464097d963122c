"""Calling a function's machine code from Python."""

from __future__ import annotations

import numpy as np

from pyxmc import graph
from pyxmc.backends.native.function import NativeFunction, Workspace
from pyxmc.graph import Function
from pyxmc.loops.storage import aligned_zeros


class NativeExecutable:
    """It owns the buffers, which can be large, so that they are freed even if the code is kept for later."""

    def __init__(self, function: NativeFunction) -> None:
        self.function = function
        self._idle: list[_Call] = []

    def source(self) -> str:
        return self.function.source()

    def __call__(self, *arguments: np.ndarray) -> list[np.ndarray]:
        try:
            call = self._idle.pop()  # each thread has its own buffers
        except IndexError:
            self.function.require_room(1)
            call = _Call(self.function.prepared, self.function.workspace())
        for buffer, argument in zip(call.inputs, arguments, strict=True):
            buffer[...] = argument
        self.function.code.call(call.address, 0)
        call.workspace.raise_failure()
        results = [buffer.astype(dtype) for buffer, dtype in call.outputs]
        self._idle.append(call)
        return results


class _Call:
    def __init__(self, function: Function, workspace: Workspace) -> None:
        self.workspace = workspace
        self.inputs = [aligned_zeros(node.shape) for node in function.inputs]
        self.outputs = [
            (aligned_zeros(n.shape), bool if n.dtype is graph.BOOL else float) for n in function.outputs
        ]
        buffers = [*self.inputs, *(buffer for buffer, _ in self.outputs)]
        self._table = np.array([*(buffer.ctypes.data for buffer in buffers), *workspace.addresses], np.uintp)
        self.address = self._table.ctypes.data
