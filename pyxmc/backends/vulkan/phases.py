"""Array code as generated shaders, with the hand-written tensor kernels between them."""

from __future__ import annotations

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

type Compiler = Callable[[Function, Sequence[bool]], ResidentFunction]


def has_tensor_kernels(function: Function, info: DeviceInfo) -> bool:
    """Arrays that come from the host are not worth sending just for a transpose."""
    return any(kernel_for(node, info, is_output=False) for node in function.order)


@dataclass(frozen=True)
class _Generated:
    function: Function
    code: ResidentFunction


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
        self._device, self._compile, self._inputs = device, compile, function.inputs
        self._on_device = {node for node, there in zip(function.inputs, resident, strict=True) if there}
        self._steps: list[_Generated | tuple[Node, Call]] = []
        function = graph.optimise(function)
        new: dict[Node, Node] = {}
        for node in function.order:
            new[node] = node.rebuilt(tuple([new[arg] for arg in node.args]))
            if (call := kernel_for(new[node], info, node in function.outputs)) is not None:
                self._make(call.operands)
                result = graph.placeholder(call.shape)
                self._steps.append((result, call))
                self._on_device.add(result)
                new[node] = call.finish(result)
        self._outputs = [new[output] for output in function.outputs]
        self._make(self._outputs)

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
        self._steps.append(_Generated(Function(inputs, missing), code))
        self._on_device.update(missing)

    def __call__(self, *arguments: np.ndarray | DeviceArray) -> list[DeviceArray]:
        values: dict[Node, Any] = dict(zip(self._inputs, arguments, strict=True))
        for step in self._steps:
            if isinstance(step, _Generated):
                results = step.code(*(values[node] for node in step.function.inputs))
                values.update(zip(step.function.outputs, results, strict=True))
            else:
                node, call = step
                buffer = call.run(self._device, *(values[operand].buffer for operand in call.operands))
                values[node] = DeviceArray(self._device, buffer, node.shape, np.dtype(np.float64))
        return [values[node] for node in self._outputs]

    def source(self) -> str:
        """The GLSL of each step in turn."""
        return "\n".join(
            step.code.source() if isinstance(step, _Generated) else read_shader(step[1].shader)
            for step in self._steps
        )


class OnHost:
    """The same, with NumPy's arrays for results."""

    def __init__(self, phases: Phases) -> None:
        self._phases, self.source = phases, phases.source

    def __call__(self, *arguments: np.ndarray) -> list[np.ndarray]:
        return [np.asarray(result) for result in self._phases(*arguments)]
