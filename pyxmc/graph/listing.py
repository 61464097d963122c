"""A graph as text: for reading, and as the key of the compile cache. It never holds data values or names."""

from __future__ import annotations

from functools import cache
from inspect import isfunction

from pyxmc.graph.elementwise import Elementwise
from pyxmc.graph.function import Function
from pyxmc.graph.leaves import DATA, placeholder
from pyxmc.graph.node import Node


def listing(function: Function) -> str:
    """One line a node. Two functions with equal listings differ only in their data and Python calls."""
    return _listing(function, "", {})


def _listing(function: Function, indent: str, data: dict[Node, int]) -> str:
    names = {node: f"x{position}" for position, node in enumerate(function.inputs)}
    signature = ", ".join(f"{names[node]}: {node.dtype.value}{list(node.shape)}" for node in function.inputs)
    lines = [f"function({signature})"]
    for node in function.order:
        if node in names:
            continue
        names[node] = f"v{len(names)}"
        parts = [names[arg] for arg in node.args]
        if node.op is DATA:
            parts.append(str(data.setdefault(node, len(data))))
        else:
            for key, value in node.attrs.items():
                if isinstance(value, Function):
                    value = _listing(value, indent + "    ", data)
                # NumPy prints a number as its options say, which may be with too few digits.
                parts.append(f"{key}={float(value) if isinstance(value, float) else value}")
        name = _full_name(node.op) if isinstance(node.op, Elementwise) else node.op.name
        lines.append(f"  {names[node]}: {node.dtype.value}{list(node.shape)} = {name}({', '.join(parts)})")
    lines.append(f"  return {', '.join(names[node] for node in function.outputs)}")
    return ("\n" + indent).join(lines)


@cache
def _full_name(op: Elementwise) -> str:
    """An op defined outside the package is listed with its definition, which the version does not fix."""
    # Only a function's module tells who defined the op: anyone may pass one of our ops as a decomposition.
    if op.decompose is None or (isfunction(op.decompose) and op.decompose.__module__.startswith("pyxmc.")):
        return op.name
    inputs = tuple(placeholder((), dtype) for dtype in op.takes)
    return f"{op.name}[{listing(Function(inputs, (op.decompose(*inputs),)))}]"
