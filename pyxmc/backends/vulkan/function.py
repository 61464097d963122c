"""A function of the graph as a shader for one chain."""

from __future__ import annotations

import itertools
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from pyxmc import graph
from pyxmc.backends.vulkan.fitting import cut_short
from pyxmc.backends.vulkan.renderer import render
from pyxmc.backends.vulkan.runtime import Device, DeviceInfo
from pyxmc.backends.vulkan.shader import DATA_REGIONS, Generated, Shader
from pyxmc.backends.vulkan.spanning import Storage
from pyxmc.backends.vulkan.target import Target
from pyxmc.graph import Function, Node
from pyxmc.loops import ir
from pyxmc.loops.builder import Builder
from pyxmc.loops.lowering import Lowering
from pyxmc.loops.storage import Array

INPUTS = ir.Region("inputs")
OUTPUTS = ir.Region("outputs", writable=True)


def _offsets(nodes: Sequence[Node]) -> list[int]:
    """Where each starts when they lie end to end, and then where the last ends."""
    return list(itertools.accumulate((node.size for node in nodes), initial=0))


def _arrays(nodes: Sequence[Node], region: ir.Region) -> list[Array]:
    pairs = zip(nodes, _offsets(nodes), strict=False)
    return [Array.row_major(ir.Buffer(node.size, region, offset), node.shape) for node, offset in pairs]


def packed_bytes(function: Function) -> list[int]:
    """The sizes of the buffers of its inputs and of its outputs."""
    return [8 * max(_offsets(nodes)[-1], 1) for nodes in (function.inputs, function.outputs)]


def lower_function(prepared: Function, cooperative: bool) -> Lowering:
    lowering = Lowering(Builder(shaders=True), prepared, cooperative)
    lowering.run(_arrays(prepared.inputs, INPUTS), _arrays(prepared.outputs, OUTPUTS))
    return lowering


class PackedFunction(ABC):
    """A function whose inputs lie end to end in one buffer, and whose outputs do in another."""

    def __init__(self, function: Function, inputs: Storage, outputs: Storage) -> None:
        self._nodes, self._starts = function.outputs, _offsets(function.outputs)
        self._inputs, self._outputs = inputs, outputs
        self._lock = threading.Lock()

    @abstractmethod
    def _run(self) -> None: ...

    @abstractmethod
    def source(self) -> str: ...

    def __call__(self, *arguments: np.ndarray) -> list[np.ndarray]:
        packed = np.concatenate([np.zeros(0), *map(np.ravel, arguments)])
        with self._lock:
            if packed.size:
                self._inputs.write(packed)
            self._run()
            flat = self._outputs.read(0, max(self._starts[-1], 1))
        return [
            flat[start : start + node.size]
            .reshape(node.shape)
            .astype(bool if node.dtype is graph.BOOL else float)
            for node, start in zip(self._nodes, self._starts, strict=False)
        ]


class FusedFunction(PackedFunction):
    def __init__(self, function: Function, device: Device, info: DeviceInfo, target: Target) -> None:
        def generate(prepared: Function) -> Generated:
            lowering = lower_function(prepared, target.cooperative)
            b = lowering.b
            program = ir.Program((INPUTS, OUTPUTS, *DATA_REGIONS), b.body, b.constant(True, ir.BOOL))
            return Generated(*render(program, target, {}), program.body, lowering.pool.placements)

        self._device, self._layout = device, target.layout
        self._shader = Shader(device, info, target, function, generate, "function", 1, packed_bytes(function))
        super().__init__(function, *self._shader.given)

    def _run(self) -> None:
        if self._shader.dispatch() is None:
            raise cut_short(self._device, self._layout)

    def source(self) -> str:
        """The GLSL."""
        return self._shader.source()
