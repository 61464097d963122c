"""The limits on a graph, which docs/limits.md states, and the hint that comes long before them."""

from __future__ import annotations

import functools
import os
import warnings
from collections.abc import Iterable

from pyxmc.errors import ModelError, PyxmcWarning
from pyxmc.graph.node import Node

MOST_OPERATIONS = 500_000
MOST_AXES = 24  # NumPy broadcasts up to 32, and draws, batches and products add some of their own
MOST_ELEMENTS = 2**31 - 1  # indices are 32 bits wide on a GPU

_SLOW_OPERATIONS = 5_000  # from which compiling takes seconds
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_CACHED_PROPERTIES = functools.__file__.removesuffix(".py")  # their frames lie between those of the package
_ADVICE = (
    "A Python loop is compiled once for each of its steps. Write a recurrence with px.scan, and other loops "
    "as operations on whole arrays, such as one variable with shape= or dims=."
)


def check_node(node: Node) -> None:
    """What one value shows by itself. Its depth stops a runaway loop while that is still running."""
    require_few_operations(node.depth)
    if node.ndim > MOST_AXES:
        raise ModelError(f"An array has {node.ndim} axes, and the limit is {MOST_AXES}. Merge some of them.")
    if node.size > MOST_ELEMENTS:
        raise ModelError(
            f"An array of shape {node.shape} has {node.size:,} elements, and the limit is {MOST_ELEMENTS:,}. "
            "Look for an axis of length 1 that broadcasts, as in (n, 1) with (n,)."
        )


def require_few_operations(count: int) -> None:
    if count > MOST_OPERATIONS:
        raise ModelError(
            f"The graph has more than {MOST_OPERATIONS:,} operations, which is the limit. {_ADVICE}"
        )


def check_graph(order: Iterable[Node]) -> None:
    """Refuse a graph that is too large to compile, and warn of one that will be slow to."""
    require_few_operations(count := _operations(order))
    if count >= _SLOW_OPERATIONS:
        warnings.warn(
            f"The graph has {count:,} operations, so it will be slow to compile. {_ADVICE}",
            PyxmcWarning,
            stacklevel=2,
            skip_file_prefixes=(_PACKAGE, _CACHED_PROPERTIES),
        )


def _operations(order: Iterable[Node]) -> int:
    """With those of loops' bodies. Work on data alone is not compiled."""
    return sum(
        1 + (_operations(node.attrs["body"].order) if "body" in node.attrs else 0)
        for node in order
        if node.args and not node.constant
    )
