"""The NumPy interpreter: the reference that the compiled backends are held to."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from pyxmc.graph.footprint import last_users
from pyxmc.graph.function import Function
from pyxmc.graph.leaves import as_array
from pyxmc.graph.node import Node


class Interpreter:
    """Evaluates a function on f64 and boolean arrays of the right shapes. Results may be views."""

    def __init__(self, function: Function) -> None:
        slots = {node: slot for slot, node in enumerate(function.inputs)}
        nodes = [node for node in function.order if node not in slots]
        slots.update({node: slot for slot, node in enumerate(nodes, len(function.inputs))})
        last_user = last_users(nodes, function.outputs)
        self._steps: list[tuple[Callable[..., Any], list[int], list[int]]] = [
            (
                partial(node.op.evaluate, **node.attrs) if node.attrs else node.op.evaluate,
                [slots[arg] for arg in node.args],
                [slots[arg] for arg in node.args if arg.size > 1024 and last_user.get(arg) is node],
            )
            for node in nodes
        ]
        self._outputs = [slots[output] for output in function.outputs]

    def __call__(self, *arguments: Any) -> list[Any]:
        with np.errstate(all="ignore"):
            return self.run(arguments)

    def run(self, arguments: Sequence[Any]) -> list[Any]:
        """The same, for a caller that has already silenced floating-point warnings."""
        values = list(arguments)
        for evaluate, operands, finished in self._steps:
            values.append(evaluate(*[values[slot] for slot in operands]))
            for slot in finished:
                values[slot] = None
        return [values[slot] for slot in self._outputs]


def interpreter_of(body: Function) -> Interpreter:
    """The interpreter of a loop's body, made once."""
    if (interpreter := body.derived.get(Interpreter)) is None:
        interpreter = body.derived[Interpreter] = Interpreter(body)
    return interpreter


def evaluate(outputs: Sequence[Node], values: Mapping[Node, Any] | None = None) -> list[np.ndarray]:
    """The values of some nodes, given those of their placeholders. They may be read-only views."""
    values = values or {}
    results = Interpreter(Function(tuple(values), tuple(outputs)))(*map(as_array, values.values()))
    return [np.asarray(result) for result in results]
