"""A model in words, one line for each thing that it declares."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.distributions.base import Distribution
from pyxmc.graph import Node
from pyxmc.modelling.trace import Trace
from pyxmc.modelling.variables import Quantity, Variable


def describe(trace: Trace) -> Iterator[str]:
    names: dict[Node, str] = {}
    for name in trace.names:
        if variable := trace.variables.get(name):
            yield f"{_head(variable)} ~ {_argument(variable.distribution, names)}{_remarks(variable)}"
            names[variable.node] = name
        elif quantity := trace.deterministics.get(name):
            yield f"{_head(quantity)} = {_expression(quantity.node, names)}"
            if not quantity.node.constant:
                names.setdefault(quantity.node, name)
        elif quantity := trace.potentials.get(name):
            yield f"{_head(quantity)} ~ Potential({_expression(quantity.node, names)})"


def _head(item: Variable | Quantity) -> str:
    axes = [f"{dim}={n}" if dim else str(n) for dim, n in zip(item.dims, item.node.shape, strict=True)]
    return item.name + (f"[{', '.join(axes)}]" if axes else "")


def _remarks(variable: Variable) -> str:
    remarks = f", constrained to {variable.support}" if variable.narrowed else ""
    if variable.observed is None:
        return remarks + (", an outcome with no data" if variable.outcome else "")
    missing = np.count_nonzero(np.isnan(variable.observed))
    return remarks + (f", observed with {missing} missing" if missing else ", observed")


def _argument(value: Any, names: dict[Node, str]) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_argument(item, names) for item in value)}]"
    if isinstance(value, Distribution):
        arguments = ", ".join(f"{name}={_argument(item, names)}" for name, item in value.values.items())
        return f"{type(value).__name__}({arguments})"
    return _expression(value.node, names)


def _expression(node: Node, names: dict[Node, str]) -> str:
    if node in names:
        return names[node]
    if node.constant:
        return f"<data {list(node.shape)}>" if node.shape else f"{float(graph.evaluate([node])[0]):g}"
    used = {arg for user in graph.topological_order([node], names) for arg in user.args}
    return f"f({', '.join(name for other, name in names.items() if other in used)})"
