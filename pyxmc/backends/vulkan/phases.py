"""Array code as generated shaders, with the hand-written tensor kernels between them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.backends.vulkan.array import DeviceArray
from pyxmc.backends.vulkan.runtime import Device, DeviceInfo, read_shader
from pyxmc.backends.vulkan.staged.resident import ResidentFunction
from pyxmc.backends.vulkan.tensor_kernels import Call, kernel_for
from pyxmc.graph import Function, Node
from pyxmc.loops.rounding import shared_nodes

type Compiler = Callable[[Function, Sequence[bool]], ResidentFunction]


def suits_phases(function: Function, info: DeviceInfo) -> bool:
    """For arrays that come from the host, which are not worth sending just for a transpose."""
    if any(8 * output.size > info.max_binding_bytes for output in function.outputs):
        return False  # a `DeviceArray` cannot span bindings
    return any(kernel_for(node, info, is_output=False) for node in function.order)


@dataclass(frozen=True)
class _Step:
    inputs: tuple[Node, ...]
    outputs: tuple[Node, ...]
    run: Callable[..., list[DeviceArray]]
    source: Callable[[], str]


def _kernel_step(call: Call, result: Node, device: Device) -> _Step:
    def run(*operands: DeviceArray) -> list[DeviceArray]:
        buffer = call.run(device, *(operand.buffer for operand in operands))
        return [DeviceArray(device, buffer, call.shape, np.dtype(np.float64))]

    return _Step(call.operands, (result,), run, lambda: read_shader(call.shader))


def _shared_arithmetic(function: Function) -> set[Node]:
    """What `loops/rounding.py` must not fuse with a reader, though one phase may hold only one of its readers."""
    uses = Counter([*(arg for node in function.order for arg in node.args), *function.outputs])
    return {
        node
        for node in shared_nodes(function.order, [node for node, count in uses.items() if count > 1])
        if isinstance(node.op, graph.Elementwise) and node.dtype is graph.FLOAT
    }


class Phases:
    """Takes a `DeviceArray` for each `resident` input, and returns them."""

    def __init__(
        self,
        function: Function,
        resident: Sequence[bool],
        device: Device,
        info: DeviceInfo,
        compile: Compiler,
    ) -> None:
        self._compile, self._inputs = compile, function.inputs
        self._on_device = {node for node, there in zip(function.inputs, resident, strict=True) if there}
        self._steps: list[_Step] = []
        function = graph.optimise(function)
        shared, new = _shared_arithmetic(function), dict[Node, Node]()
        for node in function.order:
            new[node] = node.rebuilt(tuple([new[arg] for arg in node.args]))
            if node in shared:
                new[node] = graph.ops.stop_gradient(new[node])  # the operand of a composite is rounded first
            if (call := kernel_for(new[node], info, node in function.outputs)) is not None:
                self._make(call.operands)
                result = graph.placeholder(call.shape)
                self._steps.append(_kernel_step(call, result, device))
                self._on_device.add(result)
                new[node] = call.finish(result)
        self._outputs = [new[output] for output in function.outputs]
        self._make(self._outputs)
        self._last_reader = {node: step for step in self._steps for node in step.inputs}

    def _make(self, wanted: Sequence[Node]) -> None:
        """Add a step for those that are not on the device yet. It reads whatever earlier steps have left there."""
        if not (missing := tuple(node for node in dict.fromkeys(wanted) if node not in self._on_device)):
            return
        order = graph.topological_order(missing, self._on_device)
        reads = dict.fromkeys(arg for node in order for arg in (node, *node.args))
        inputs = tuple(node for node in reads if node in self._on_device or node in self._inputs)
        stand_ins = {node: graph.placeholder_like(node) for node in inputs}
        # The optimiser takes a bare input to be finite, which the result of an earlier step need not be.
        opaque = {
            node: x if node in self._inputs or x.dtype is graph.BOOL else graph.ops.stop_gradient(x)
            for node, x in stand_ins.items()
        }
        function = Function(tuple(stand_ins.values()), tuple(graph.substitute(missing, opaque)))
        code = self._compile(function, [node in self._on_device for node in inputs])
        self._steps.append(_Step(inputs, missing, code, code.source))
        self._on_device.update(missing)

    def __call__(self, *arguments: np.ndarray | DeviceArray) -> list[DeviceArray]:
        values: dict[Node, Any] = dict(zip(self._inputs, arguments, strict=True))
        for step in self._steps:
            values.update(zip(step.outputs, step.run(*(values[node] for node in step.inputs)), strict=True))
            for node in step.inputs:
                if self._last_reader[node] is step and node not in self._outputs:
                    values.pop(node, None)  # which frees its memory for the later steps
        return [values[node] for node in self._outputs]

    def source(self) -> str:
        """The GLSL of each step in turn."""
        return "\n".join(step.source() for step in self._steps)


class OnHost:
    """The same, with NumPy's arrays for results."""

    def __init__(self, phases: Phases) -> None:
        self._phases, self.source = phases, phases.source

    def __call__(self, *arguments: np.ndarray) -> list[np.ndarray]:
        return [np.asarray(result) for result in self._phases(*arguments)]
