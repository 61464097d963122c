"""A named kernel: one function with a hand-written shader on Vulkan and a composition everywhere else."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from pyxmc import graph
from pyxmc.autodiff import Tangent, push_forward
from pyxmc.autodiff.forward import JVP_RULES
from pyxmc.graph import FLOAT, Elementwise, Node


class KernelOp(Elementwise):
    """The op of a named kernel. `shaders/kernels/<name>.glsl` defines a GLSL function of the same name."""


class NamedKernel:
    """An elementwise function, or the sum of one, that takes nodes or NumPy values.

    `composition` is plain arithmetic that works on both. The kernel has its name, and the derivative follows
    from it.
    """

    def __init__(self, composition: Callable[..., Any], summed: bool = False) -> None:
        self.composition = composition
        self.summed = summed
        takes = (FLOAT,) * len(inspect.signature(composition).parameters)
        self.op = KernelOp(composition.__name__, composition, takes, decompose=composition)
        JVP_RULES[self.op] = self._jvp

    def __call__(self, *operands: Any) -> Any:
        if any(isinstance(operand, Node) for operand in operands):
            terms = self.op(*operands)
            return graph.reduce_sum(terms) if self.summed else terms
        values = self.composition(*operands)
        return values.sum() if self.summed else values

    def _jvp(self, node: Node, tangents: Sequence[Tangent]) -> Tangent:
        inputs = [graph.placeholder_like(arg) for arg in node.args]
        _, (change,) = push_forward([self.composition(*inputs)], dict(zip(inputs, tangents, strict=True)))
        return (
            None
            if change is None
            else graph.substitute([change], dict(zip(inputs, node.args, strict=True)))[0]
        )


def summed_kernel(term: Callable[..., Any]) -> NamedKernel:
    """The kernel that sums `term` over all elements."""
    return NamedKernel(term, summed=True)
