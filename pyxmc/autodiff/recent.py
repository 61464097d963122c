"""The gradients of recent small functions. Differentiating one again can take longer than sampling it."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Hashable

from pyxmc.autodiff.reverse import value_and_gradient
from pyxmc.forking import lock_renewed_by_fork
from pyxmc.graph import Function, Node, topological_order
from pyxmc.graph.limits import check_graph

_MOST_FUNCTIONS = 8
_MOST_ELEMENTS = 2**18  # of a function's data and nodes, all of which an entry keeps alive

_recent: OrderedDict[Hashable, Function] = OrderedDict()
_lock = lock_renewed_by_fork()


def with_gradient(inputs: tuple[Node, ...], value: Node) -> Function:
    """`value` and its gradient by the first input. The result's inputs may be other placeholders of those shapes."""
    order = topological_order([value])
    check_graph(order)
    small = sum(node.size if node.constant and not node.args else 1 for node in order) <= _MOST_ELEMENTS
    key = _identity(Function(inputs, (value,))) if small else None
    with _lock:
        if key in _recent:
            _recent.move_to_end(key)
            return _recent[key]
    value, (gradient,) = value_and_gradient(value, inputs[:1])
    function = Function(inputs, (value, gradient))
    if key is not None:
        with _lock:
            _recent[key] = function
            if len(_recent) > _MOST_FUNCTIONS:
                _recent.popitem(last=False)
    return function


def forget_gradients() -> None:
    with _lock:
        _recent.clear()


def _identity(function: Function) -> Hashable:
    """Equal only for functions that differ in nothing but their placeholders.

    Ops, custom rules and Python calls count by identity. So do constants, which are interned by their values.
    """
    numbers = {node: number for number, node in enumerate(function.inputs)}
    parts: list[Hashable] = [(node.shape, node.dtype) for node in function.inputs]
    for node in function.order:
        if node in numbers:
            continue
        numbers[node] = len(numbers)
        if node.constant or not node.args:
            parts.append(node)
        else:
            attrs = [_identity(x) if isinstance(x, Function) else x for x in node.attrs.values()]
            parts.append((node.op, *[numbers[arg] for arg in node.args], None, *attrs))
    return (*parts, *[numbers[output] for output in function.outputs])
