"""Which backend "auto" means for a prediction: NumPy, unless compiling would save more than it costs."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence

from pyxmc import graph
from pyxmc.backends import Backend, get_backend
from pyxmc.graph import Node, ops
from pyxmc.graph.contraction import CONTRACT
from pyxmc.graph.control import SCAN, WHILE
from pyxmc.graph.linalg import CHOLESKY, SOLVE_LOWER
from pyxmc.graph.structure import VIEWS

# In units of one element of a cheap operation in NumPy, which is about a nanosecond.
_COMPILING = 2e8  # of one function
_FUNCTION = 8  # an element of any other elementwise operation
_CALL = 2000  # one operation in one step of an interpreted loop
_WITHOUT_BLAS = 0.2  # what native code loses on each product of a factorisation or a contraction
_WHILE_STEPS = 100
_CHEAP = (ops.add, ops.subtract, ops.multiply, ops.negative, ops.square, ops.select, ops.less, ops.less_equal)


def choose_backend(
    choice: str | Backend | None, nodes: Sequence[Node], functions: int, count: int, tile: int
) -> Backend:
    """For computing these nodes, in so many functions, at `count` draws, `tile` at a time."""
    if ((os.environ.get("PYXMC_BACKEND") or "auto") if choice is None else choice) != "auto":
        return get_backend(choice)
    return get_backend(
        "native" if count * _saving(nodes, tile, 0) > (1 + functions) * _COMPILING else "numpy"
    )


def _saving(outputs: Sequence[Node], tile: int, call: float) -> float:
    """What native code saves on one draw."""
    total = 0.0
    for node in graph.topological_order(outputs):
        if node.constant or not node.args:
            continue
        total += call
        if (body := node.attrs.get("body")) is not None:
            looped = node.op in (SCAN, WHILE)
            steps = node.attrs.get("length", _WHILE_STEPS) if looped else 1
            total += steps * _saving(body.outputs, tile, _CALL / tile if looped else call)
        elif node.op is CONTRACT:
            pairs = zip(node.attrs["subscripts"], node.args, strict=False)
            extents = {label: n for labels, arg in pairs for label, n in zip(labels, arg.shape, strict=True)}
            total += node.size - _WITHOUT_BLAS * math.prod(extents.values())
        elif node.op in (CHOLESKY, SOLVE_LOWER):
            total += node.size * (_FUNCTION - _WITHOUT_BLAS * node.shape[-2])
        elif node.op not in VIEWS:
            costly = isinstance(node.op, graph.Elementwise) and node.op not in _CHEAP
            total += node.size * (_FUNCTION if costly else 1)
    return total
