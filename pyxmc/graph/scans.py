"""Building a scan, with the work that does not need the carry moved out of the loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import pyxmc.graph.batching as batching  # scans and batching are each defined with the other
from pyxmc.errors import ModelError
from pyxmc.graph.control import SCAN, require_same_carry, results, types_of
from pyxmc.graph.function import close_over, dependents, substitute, topological_order
from pyxmc.graph.leaves import placeholder, placeholder_like
from pyxmc.graph.linalg import CHOLESKY, SOLVE_LOWER
from pyxmc.graph.node import TUPLE, Node
from pyxmc.graph.structure import broadcast, viewed, zeros_like

type Step = Callable[[Sequence[Node], Sequence[Node]], tuple[Sequence[Node], Sequence[Node]]]

_LARGEST_HOISTED_STEP = 64  # elements; anything larger that outgrows the scanned arrays stays in the loop


def scan(
    step: Step, initial: Sequence[Node], xs: Sequence[Node], length: int, reverse: bool = False
) -> tuple[list[Node], list[Node]]:
    """Run `step(carry, x) -> (carry, y)` along the first axis of `xs`. Returns the last carry and the ys."""
    for x in xs:
        if x.shape[:1] != (length,):
            raise ModelError(f"A scan of length {length} cannot run over an array of shape {x.shape}.")
    carry = [placeholder_like(node) for node in initial]
    rows = {placeholder(x.shape[1:], x.dtype): x for x in xs}
    stepped, ys = step(carry, list(rows))
    require_same_carry(carry, stepped)
    if length == 0:
        return list(initial), [broadcast(zeros_like(y), (0, *y.shape)) for y in ys]

    outputs = [*stepped, *ys]
    hoisted = _independent_of_carry(outputs, carry, list(rows))
    stand_ins = {node: placeholder_like(node) for node in hoisted}
    outputs = substitute(outputs, stand_ins)
    rows |= zip(stand_ins.values(), batching.batch(hoisted, rows, length), strict=True)

    used = set(topological_order(outputs))
    rows = {row: x for row, x in rows.items() if row in used}
    body, captured = close_over([*carry, *rows], outputs)
    node = SCAN.build(
        *initial,
        *rows.values(),
        *captured,
        body=body,
        carries=len(carry),
        scanned=len(rows),
        length=length,
        reverse=reverse,
        types=types_of(carry) + tuple(((length, *y.shape), y.dtype) for y in ys),
    )
    outputs = results(node)
    return outputs[: len(carry)], outputs[len(carry) :]


def split_arguments[T](node: Node, values: Sequence[T]) -> tuple[Sequence[T], Sequence[T], Sequence[T]]:
    """One value for each argument of a scan, as those of the carry, the scanned and the captured."""
    first, second = node.attrs["carries"], node.attrs["carries"] + node.attrs["scanned"]
    return values[:first], values[first:second], values[second:]


def _independent_of_carry(outputs: list[Node], carry: list[Node], rows: list[Node]) -> list[Node]:
    """The last nodes that depend on the rows but not on the carry. They can run for all steps at once."""
    order = topological_order(outputs)
    per_step = dependents(order, [*carry, *rows])
    limit = max([_LARGEST_HOISTED_STEP, *(row.size for row in rows)])
    pinned = [
        node
        for node in order
        if node in per_step
        and (node.dtype is TUPLE or node.op in (CHOLESKY, SOLVE_LOWER) or node.size > limit)
    ]
    inside = dependents(order, [*carry, *pinned])
    hoisted: dict[Node, None] = {}
    for node in map(viewed, [*(arg for user in order if user in inside for arg in user.args), *outputs]):
        if node in per_step and node not in inside and node.args:
            hoisted[node] = None
    return list(hoisted)
