"""Forward mode: each value is paired with a tangent, and a tangent known to be zero is None."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pyxmc.errors import ModelError
from pyxmc.graph import BOOL, FLOAT, Elementwise, Node, Op, broadcast, ops, topological_order
from pyxmc.graph.node import make

type Tangent = Node | None
# (the node, the tangents of its arguments) -> its tangent. At least one of those tangents is not None.
type Rule = Callable[[Node, Sequence[Tangent]], Tangent]
# For an op with several results: (the node, tangents) -> (its results, their tangents).
type TupleRule = Callable[[Node, Sequence[Tangent]], tuple[Sequence[Node], Sequence[Tangent]]]
# (the result, *arguments) -> the partial derivative. None stands for one that is always zero.
type Partial = Callable[..., Node | float] | None

JVP_RULES: dict[Op, Rule] = {}
TUPLE_RULES: dict[Op, TupleRule] = {}


def push_forward(
    outputs: Sequence[Node], tangents: Mapping[Node, Tangent]
) -> tuple[list[Node], list[Tangent]]:
    """The outputs, and their tangents given those of some placeholders.

    Use the outputs that are returned: they share their work with the tangents, as the originals may not.
    """
    primal: dict[Node, Node] = {node: node for node in tangents}
    tangent: dict[Node, Any] = {node: value for node, value in tangents.items() if value is not None}
    several: dict[Node, tuple[Sequence[Node], Sequence[Tangent]]] = {}
    for old in topological_order(outputs, tangents):
        if old.args and old.args[0] in several:
            values, changes = several[old.args[0]]
            primal[old], change = values[old.attrs["position"]], changes[old.attrs["position"]]
        else:
            args = tuple([primal[arg] for arg in old.args])
            given = [tangent.get(arg) for arg in old.args]
            if old.dtype is BOOL or given.count(None) == len(given):
                primal[old] = old.rebuilt(args)
                continue
            # Unsimplified, so that the rule is given the op that it was written for.
            node = old if args == old.args else make(old.op, args, old.shape, old.dtype, **old.attrs)
            if old.op in TUPLE_RULES:
                several[old] = TUPLE_RULES[old.op](node, given)
                continue
            if old.op not in JVP_RULES:
                raise ModelError(f"The op {old.op.name!r} has no derivative.")
            primal[old], change = node, JVP_RULES[old.op](node, given)
        if change is not None and old.dtype is not BOOL:
            tangent[old] = broadcast(change, old.shape)
    return [primal[output] for output in outputs], [tangent.get(output) for output in outputs]


def add_tangents(*tangents: Tangent) -> Tangent:
    total = None
    for tangent in tangents:
        if tangent is not None:
            total = tangent if total is None else total + tangent
    return total


def define_partials(op: Elementwise, *partials: Partial) -> None:
    """Give an elementwise op its JVP rule: one `partial(result, *arguments)` for each argument.

    A partial is built only when its argument has a tangent.
    """

    def rule(node: Node, tangents: Sequence[Tangent]) -> Tangent:
        terms = [
            ops.scale(tangent, partial(node, *node.args))
            for partial, tangent in zip(partials, tangents, strict=True)
            if partial is not None and tangent is not None
        ]
        return add_tangents(*terms)

    JVP_RULES[op] = rule


def composite(
    name: str,
    reference: Callable[..., Any],
    decompose: Callable[..., Node],
    *partials: Partial,
    bounded: bool = False,
) -> Elementwise:
    """A new elementwise function of as many floats as it has partials, for every backend.

    `reference` computes it on NumPy arrays, and `decompose` on scalar nodes for the compiled backends.
    """
    op = Elementwise(name, reference, (FLOAT,) * len(partials), bounded=bounded, decompose=decompose)
    define_partials(op, *partials)
    return op
