"""Estimates of work, for choices that must not depend on a clock."""

from __future__ import annotations

import math
from collections.abc import Callable

from pyxmc.graph import Elementwise, Function, Node, Op, control, linalg, ops, structure
from pyxmc.graph.contraction import CONTRACT
from pyxmc.graph.reductions import CUMSUM
from pyxmc.loops.elementary import EXPANSIONS

_SERIAL = (control.SCAN, control.WHILE, control.CALLBACK, linalg.CHOLESKY, linalg.SOLVE_LOWER, CUMSUM)
_STEPS_OF_A_WHILE_LOOP = 4
_SERIAL_PENALTY = 8  # a loop's steps wait for each other, and leave the vector lanes idle


def operation_count(function: Function) -> float:
    """About how many simple operations one call takes, leaving out what depends on data alone."""
    if operation_count not in function.derived:
        varying = (node for node in function.order if node.args and not node.constant)
        function.derived[operation_count] = sum(map(_operations, varying))
    return function.derived[operation_count]


def sampler_operations(dim: int) -> int:
    """Those of a tick besides its gradient, under a diagonal metric."""
    return 2000 + 60 * dim


def parallel_operation_count(function: Function) -> float:
    """The part of `operation_count` that is outside loops and factorisations, whose steps wait for each other."""
    if parallel_operation_count not in function.derived:
        parallel = (n for n in function.order if n.args and not n.constant and n.op not in _SERIAL)
        function.derived[parallel_operation_count] = sum(map(_operations, parallel))
    return function.derived[parallel_operation_count]


def _operations(node: Node) -> float:
    if isinstance(node.op, Elementwise):
        simple = node.op not in EXPANSIONS and (node.op.decompose is None or node.op is ops.square)
        return node.size * (1 if simple else 35)
    if node.op in _RULES:
        return _RULES[node.op](node)
    return 0 if node.op in (*structure.VIEWS, control.RESULT) else max(node.size, node.args[0].size)


_RULES: dict[Op, Callable[[Node], float]] = {
    CONTRACT: lambda node: math.sqrt(node.size * node.args[0].size * node.args[1].size),
    linalg.CHOLESKY: lambda node: node.size * node.shape[-1],
    linalg.SOLVE_LOWER: lambda node: node.size * node.shape[-2],
    control.SCAN: lambda node: _SERIAL_PENALTY * node.attrs["length"] * operation_count(node.attrs["body"]),
    control.WHILE: lambda node: _STEPS_OF_A_WHILE_LOOP * operation_count(node.attrs["body"]),
    control.CUSTOM: lambda node: 0 if node.attrs["rule"].seldom_run else operation_count(node.attrs["body"]),
    control.CALLBACK: lambda node: 100_000,
}
