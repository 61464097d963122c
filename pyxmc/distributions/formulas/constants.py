"""Choosing a formula from what is known before sampling: the data and the constant arguments."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pyxmc import graph, math
from pyxmc.distributions.arguments import holds
from pyxmc.math.tensor import Tensor, Value, to_node

# A textbook density has terms of size n log n for a count or shape n, which cancel to about log n.
_MODERATE_COUNT = 2000
_MODERATE_SHAPE = 100  # lower, since what is left of a continuous density may be near zero


def always(condition: Value) -> bool:
    """Whether a condition is constant, and true throughout."""
    node = to_node(condition)
    return node.constant and holds(node)


def moderate(count: Value) -> bool:
    """Whether counts are known to be small enough for a textbook mass to keep 11 digits."""
    return always(count <= _MODERATE_COUNT)


def moderate_shape(shape: Value) -> bool:
    return always(shape <= _MODERATE_SHAPE)


def usually(condition: Value, usual: Value, otherwise: Value) -> Value:
    """`where`, which vanishes at once if it can, so that `graph.total` sees the terms of `usual`."""
    return usual if always(condition) else math.where(condition, usual, otherwise)


def tabulated(function: Callable[[Value, Value], Value], shape: Tensor, counts: Tensor) -> Value:
    """`function(shape, counts)`, computed once for each count and not each row, if that is less work."""
    if shape.size > 1 or not counts.node.constant:
        return function(shape, counts)
    largest = np.nan_to_num(graph.evaluate([counts.node])[0]).max(initial=0)
    # A power of two, so that other data of the same shape usually compile nothing.
    length = max(16, 1 << int(largest).bit_length())
    if 2 * length > counts.size:
        return function(shape, counts)
    table = function(shape.reshape(()), Tensor(graph.arange(length)))
    return Tensor(graph.take(to_node(table), counts.node))
