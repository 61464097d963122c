"""Offering the operations of a traced function to a user's rewrites."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.api.functions.tracing import name_of
from pyxmc.errors import ModelError
from pyxmc.graph import Node, control, ops
from pyxmc.graph.leaves import DATA, Payload
from pyxmc.math.tensor import Tensor, Value, to_node


@dataclass(frozen=True, eq=False)
class Operation:
    """One operation of a traced function, as a hook sees it. The hook returns a replacement, or None.

    Attributes
    ----------
    name
        The primitive, such as "exp", "sum" or "contract"; or the name of a custom function.
    operands, result
        Its arguments, after any rewrites of them, and its value.
    attributes
        Its fixed settings, such as the `axes` of a sum.
    is_tangent
        Whether it depends on a tangent or a cotangent. A slope computed from the primals alone does not.

    Examples
    --------
    >>> def small_angles(operation):
    ...     return operation.operands[0] if operation.name == "sin" else None
    >>> px.jit(lambda x: 2 * np.sin(x), backend="numpy", hooks=[small_angles])(0.25)
    np.float64(0.5)
    """

    name: str
    operands: tuple[Tensor, ...]
    attributes: Mapping[str, Any]
    result: Tensor
    is_tangent: bool


type Hook = Callable[[Operation], Value | None]

# The number 1 as a node like no other. Tangents that are scaled by it can be told from primals even after
# they have been substituted, batched or put in a loop.
_MARK = Node(DATA, (), (), graph.FLOAT, {"payload": Payload(np.array(1.0))})
_marking = ContextVar("marking", default=False)


def as_hooks(hooks: Iterable[Hook]) -> tuple[Hook, ...]:
    if not isinstance(hooks, Iterable) or not all(map(callable, hooks := tuple(hooks))):
        raise ModelError(f"hooks must be a list of functions, as in hooks=[rewrite], not {hooks!r}.")
    return tuple(hooks)


@contextmanager
def marking_tangents(wanted: bool) -> Iterator[None]:
    """Have the derivatives that are taken meanwhile mark their tangents, for `apply_hooks`."""
    token = _marking.set(wanted or _marking.get())
    try:
        yield
    finally:
        _marking.reset(token)


def marked(tangent: Node) -> Node:
    return tangent * _MARK if _marking.get() else tangent


def apply_hooks(outputs: Sequence[Node], hooks: Sequence[Hook], tangents: Iterable[Node] = ()) -> list[Node]:
    """The outputs after each hook in turn has been offered every operation."""
    sources = [_MARK, *tangents]
    for hook in hooks:
        outputs = graph.rewrite(outputs, _Offer(hook, outputs, sources))
    if hooks and not _marking.get():
        return graph.substitute(outputs, {_MARK: graph.literal(1.0)})
    return list(outputs)


def _with_loop_inputs(outputs: Sequence[Node], sources: Iterable[Node]) -> set[Node]:
    """What depends on the sources, within the bodies of loops too."""
    found = set(sources)
    for node in graph.topological_order(outputs):
        if found.isdisjoint(node.args):
            continue
        found.add(node)
        if (body := node.attrs.get("body")) is not None:
            carries = len(body.outputs) if node.op is control.WHILE else node.attrs.get("carries", 0)
            entering = {x for x, arg in zip(body.inputs, node.args, strict=True) if arg in found}
            while entering:
                found |= _with_loop_inputs(body.outputs, found | entering)
                entering = {body.inputs[k] for k in range(carries) if body.outputs[k] in found} - found
    return found


class _Offer:
    """One hook as a rule for `graph.rewrite`."""

    def __init__(self, hook: Hook, outputs: Sequence[Node], sources: Iterable[Node]) -> None:
        self._hook = hook
        self._is_tangent = dict.fromkeys(_with_loop_inputs(outputs, sources), True)

    def __call__(self, node: Node) -> Node | None:
        if not node.args or node.dtype is graph.TUPLE or (node.op is ops.multiply and _MARK in node.args):
            return None
        operation = self._operation(node)
        if (returned := self._hook(operation)) is None:
            return None
        replacement = to_node(returned)
        if replacement.shape not in ((), node.shape):
            raise ModelError(
                f"The hook {name_of(self._hook)!r} replaced {operation.name!r} of shape {node.shape} "
                f"with a value of shape {replacement.shape}."
            )
        return graph.broadcast(graph.cast(replacement, node.dtype), node.shape)

    def _operation(self, node: Node) -> Operation:
        for new in graph.topological_order([node], self._is_tangent):
            self._is_tangent[new] = any(self._is_tangent[arg] for arg in new.args)
        # An op with several results is offered once for each, with its `position` among them.
        source = node.args[0] if node.op is control.RESULT else node
        name = (source.attrs.get("rule") or source.attrs.get("call") or source.op).name
        operands = tuple(map(Tensor, source.args))
        return Operation(name, operands, dict(node.attrs), Tensor(node), self._is_tangent[node])
