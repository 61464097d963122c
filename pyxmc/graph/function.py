"""Graphs with named inputs and outputs, and the walks over them. No walk recurses, so depth is no limit."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pyxmc.graph.leaves import DATA, PLACEHOLDER, placeholder_like
from pyxmc.graph.node import TUPLE, Node
from pyxmc.graph.structure import unbroadcast


def topological_order(outputs: Iterable[Node], known: Container[Node] = ()) -> list[Node]:
    """Every node that the outputs need, each after its arguments, leaving out those that are `known`."""
    order: list[Node] = []
    seen: set[Node] = set()
    for output in outputs:
        if output in seen or output in known:
            continue
        seen.add(output)
        node, args = output, iter(output.args)
        stack: list[tuple[Node, Iterator[Node]]] = []
        while True:
            for arg in args:
                if arg not in seen and arg not in known:
                    seen.add(arg)
                    if arg.args:
                        stack.append((node, args))
                        node, args = arg, iter(arg.args)
                        break
                    order.append(arg)
            else:
                order.append(node)
                if not stack:
                    break
                node, args = stack.pop()
    return order


def dependents(order: Iterable[Node], sources: Iterable[Node]) -> set[Node]:
    """The sources, and the nodes of a topological order that depend on one."""
    found = set(sources)
    for node in order:
        if not found.isdisjoint(node.args):
            found.add(node)
    return found


def placeholders(outputs: Iterable[Node]) -> list[Node]:
    """The placeholders on which the outputs depend."""
    return [node for node in topological_order(outputs) if node.op is PLACEHOLDER]


def substitute(outputs: Sequence[Node], replacements: Mapping[Node, Node]) -> list[Node]:
    """The outputs with some nodes replaced by others of the same shape and dtype, and simplified again."""
    new = dict(replacements)
    for node in topological_order(outputs, replacements):
        new[node] = node.rebuilt(tuple([new[arg] for arg in node.args]))
    return [new[output] for output in outputs]


def rewrite(outputs: Sequence[Node], rule: Callable[[Node], Node | None]) -> list[Node]:
    """Offer each node to `rule`, arguments first and inside loop bodies too. None keeps the node."""
    new: dict[Node, Node] = {}
    for node in topological_order(outputs):
        args = tuple([new[arg] for arg in node.args])
        body = node.attrs.get("body")
        if body is not None and (rewritten := tuple(rewrite(body.outputs, rule))) != body.outputs:
            closed, captured = close_over(body.inputs, rewritten)  # the rule may have brought in data
            rebuilt = node.op.build(*args, *captured, **{**node.attrs, "body": closed})
        else:
            rebuilt = node.rebuilt(args)
        replacement = rule(rebuilt)
        new[node] = rebuilt if replacement is None else replacement
    return [new[output] for output in outputs]


@dataclass(frozen=True, eq=False)
class Function:
    """Outputs as a function of placeholders. Calling it on nodes inlines it."""

    inputs: tuple[Node, ...]
    outputs: tuple[Node, ...]

    @cached_property
    def order(self) -> list[Node]:
        return topological_order(self.outputs)

    @cached_property
    def derived(self) -> dict[Hashable, Any]:
        """What others made from it. A weak table elsewhere would keep one that a Python call refers back to."""
        return {}

    def __call__(self, *args: Node) -> list[Node]:
        return substitute(self.outputs, dict(zip(self.inputs, args, strict=True)))


def close_over(inputs: Sequence[Node], outputs: Sequence[Node]) -> tuple[Function, list[Node]]:
    """Turn what the outputs use besides `inputs` into further inputs.

    Returns a function free of data and of other placeholders, and the values of its further inputs. Work
    that does not depend on `inputs` ends up in those values, and so outside any loop.
    """
    order = topological_order(outputs)
    varying = dependents(order, inputs)
    outside = dependents(order, [node for node in order if node.op in (DATA, PLACEHOLDER)]) - varying
    captured: dict[Node, Node] = {}
    for used in [*(arg for node in order if node in varying for arg in node.args), *outputs]:
        node = unbroadcast(used)
        if node in outside and node not in captured and node.dtype is not TUPLE:
            captured[node] = placeholder_like(node)
    return Function((*inputs, *captured.values()), tuple(substitute(outputs, captured))), list(captured)
