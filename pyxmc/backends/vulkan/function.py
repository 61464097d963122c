"""A function of the graph as a shader for one chain."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Sequence

import numpy as np

from pyxmc import graph
from pyxmc.backends.vulkan.renderer import render
from pyxmc.backends.vulkan.runtime import Device
from pyxmc.backends.vulkan.shader import DATA_REGIONS, Generated, Shader, cut_short
from pyxmc.backends.vulkan.target import Target
from pyxmc.graph import Function, Node
from pyxmc.loops import ir
from pyxmc.loops.builder import Builder
from pyxmc.loops.lowering import Lowering
from pyxmc.loops.storage import Array

_INPUTS = ir.Region("inputs")
_OUTPUTS = ir.Region("outputs", writable=True)


def _offsets(nodes: Sequence[Node]) -> list[int]:
    """Where each starts when they lie end to end, and then where the last ends."""
    return list(itertools.accumulate((node.size for node in nodes), initial=0))


def _arrays(nodes: Sequence[Node], region: ir.Region) -> list[Array]:
    pairs = zip(nodes, _offsets(nodes), strict=False)
    return [Array.row_major(ir.Buffer(node.size, region, offset), node.shape) for node, offset in pairs]


class VulkanFunction:
    def __init__(self, function: Function, device: Device, target: Target) -> None:
        def generate(prepared: Function) -> Generated:
            b = Builder(shaders=True)
            lowering = Lowering(b, prepared, target.cooperative)
            lowering.run(_arrays(prepared.inputs, _INPUTS), _arrays(prepared.outputs, _OUTPUTS))
            program = ir.Program((_INPUTS, _OUTPUTS, *DATA_REGIONS), b.body, b.constant(True, ir.BOOL))
            return Generated(*render(program, target, {}), lowering.pool.placements)

        self._device, self._nodes, self._starts = device, function.outputs, _offsets(function.outputs)
        self._inputs = device.allocate(8 * max(_offsets(function.inputs)[-1], 1))
        self._outputs = device.allocate(8 * max(self._starts[-1], 1))
        self._shader = Shader(
            device, target, function, generate, "function", 1, [self._inputs, self._outputs]
        )
        self._lock = threading.Lock()

    def __call__(self, *arguments: np.ndarray) -> list[np.ndarray]:
        packed = np.concatenate([np.zeros(0), *map(np.ravel, arguments)])
        with self._lock:
            if packed.size:
                self._inputs.write(packed)
            if self._shader.dispatch() is None:
                raise cut_short(self._device)
            flat = self._outputs.read(0, max(self._starts[-1], 1))
        return [
            flat[start : start + node.size]
            .reshape(node.shape)
            .astype(bool if node.dtype is graph.BOOL else float)
            for node, start in zip(self._nodes, self._starts, strict=False)
        ]

    def source(self) -> str:
        """The GLSL."""
        return self._shader.source()
