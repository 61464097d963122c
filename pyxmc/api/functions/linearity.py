"""Refusing a JVP rule with a term that has no tangent in it, which reverse mode would drop in silence.

Reverse mode itself refuses a tangent in any other op that is not linear.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pyxmc import graph
from pyxmc.autodiff.reverse import TRANSPOSE_RULES
from pyxmc.errors import ModelError
from pyxmc.graph import Node, ops
from pyxmc.graph.control import RESULT
from pyxmc.graph.structure import CONCATENATE, unbroadcast
from pyxmc.loops.prepare import python_calls
from pyxmc.math.tensor import value_of

_JOINING = (ops.add, ops.subtract, ops.select, CONCATENATE)
_TRIAL_PRIMALS = (0.37, -0.37, 1.0, 0.0, 7.3, -7.3, 730.0, -730.0)
_ROUNDING = 1e-9


def require_linear(name: str, changes: Sequence[Node], directions: Sequence[Node]) -> None:
    for change in changes:
        is_zero = change.constant and not value_of(change).any()
        if not is_zero and set(directions).isdisjoint(graph.placeholders([change])):
            raise ModelError(
                f"The JVP rule of {name!r} returned a tangent that does not depend on the tangents "
                "that it was given. Multiply the derivative by them."
            )
    if _may_have_offset(changes, directions) and (offset := _offset(changes, directions)):
        raise ModelError(
            f"The JVP rule of {name!r} is not linear in its tangents: where they are zero, it can give "
            f"{offset:.3g}. Multiply each of its terms by a tangent."
        )


def _may_have_offset(changes: Sequence[Node], directions: Sequence[Node]) -> bool:
    order = graph.topological_order(changes)
    linear = graph.dependents(order, directions)
    joined = (
        arg
        for node in order
        if node in linear and node.op in _JOINING
        for arg in node.args
        if arg not in linear and arg.dtype is graph.FLOAT
    )
    # A rule that reverse mode refuses, such as one that clips its tangent, may still serve forward mode.
    is_reversible = all(node.op in TRANSPOSE_RULES for node in linear if node.args and node.op is not RESULT)
    return is_reversible and not all(graph.is_literal(unbroadcast(arg), 0) for arg in joined)


def _offset(changes: Sequence[Node], directions: Sequence[Node]) -> float:
    """The first that a trial finds, or 0. The graph alone cannot tell, as terms may cancel or be zero."""
    at_rest = graph.substitute(changes, {direction: graph.zeros_like(direction) for direction in directions})
    if python_calls(graph.Function((), tuple(at_rest))):  # a user's Python could raise at the trial values
        return 0.0
    for primal in _TRIAL_PRIMALS:
        trial = {x: graph.cast(graph.full(x.shape, primal), x.dtype) for x in graph.placeholders(at_rest)}
        for values in graph.evaluate(graph.substitute(at_rest, trial)):
            if (found := values[np.isfinite(values) & (abs(values * 1.0) > _ROUNDING)]).size:
                return float(found[0])
    return 0.0
