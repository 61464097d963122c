"""A branch that costs nothing when it is not taken. `where` computes both of its sides."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache

from pyxmc import graph
from pyxmc.autodiff import Tangent, add_tangents, push_forward, value_and_gradient
from pyxmc.graph import Function, Node, ops
from pyxmc.graph.control import Types, types_of

type Pair = tuple[Sequence[Node], Sequence[Tangent]]


def on_demand(needed: Node, function: Callable[..., Node], args: Sequence[Node]) -> Node:
    """`function(*args)` if the scalar `needed` is true, and otherwise zeros.

    Every argument starts with the axes of the result, and each result depends only on its own elements.
    `function` must use nothing but its arguments.
    """
    return _branch(function, types_of(args))(needed, *args)[0]


@lru_cache(maxsize=16)
def _branch(function: Callable[..., Node], types: Types) -> Function:
    """Built once for these shapes, since it is seldom run and takes longer to build than the rest of a model."""
    needed = graph.placeholder((), graph.BOOL)
    inputs = tuple(graph.placeholder(*type) for type in types)
    result = function(*inputs)
    # One pass gives each result's gradient, since no two results share an element.
    _, gradients = value_and_gradient(graph.reduce_sum(result), inputs)
    with_gradients = Function(inputs, (result, *gradients))

    def rule(primals: Sequence[Node], tangents: Sequence[Tangent]) -> Pair:
        value, *slopes = _differentiable_once_if(with_gradients, primals)
        changes = [
            graph.reduce_sum(ops.scale(tangent, slope), range(value.ndim, slope.ndim))
            for slope, tangent in zip(slopes, tangents[1:], strict=True)
            if tangent is not None
        ]
        return [value], [add_tangents(*changes)]

    alone = Function(inputs, (result,))
    outputs = graph.with_custom_jvp(
        lambda values: _once_if(alone, values), rule, [needed, *inputs], "on_demand", seldom_run=True
    )
    return Function((needed, *inputs), tuple(outputs))


def _once_if(function: Function, values: Sequence[Node]) -> list[Node]:
    """A loop of one step or none, as the first value says."""
    needed, *args = values

    def step(carry: Sequence[Node]) -> list[Node]:
        # Tied to the carry, or the work would be moved out of the loop and always done.
        return [graph.literal(False), *function(*(graph.where(carry[0], arg, 0.0) for arg in args))]

    return graph.while_loop(lambda carry: carry[0], step, [needed, *map(graph.zeros_like, function.outputs)])[
        1:
    ]


def _differentiable_once_if(function: Function, values: Sequence[Node]) -> list[Node]:
    """The same with higher derivatives. A loop has no reverse mode, so those are always computed."""

    def rule(primals: Sequence[Node], tangents: Sequence[Tangent]) -> Pair:
        moved = {x: t for x, t in zip(function.inputs, tangents[1:], strict=True) if t is not None}
        directions = {x: graph.placeholder_like(x) for x in moved}
        given = dict(zip(function.inputs, primals[1:], strict=True)) | {
            directions[x]: moved[x] for x in moved
        }
        masked = [
            None if change is None else graph.where(primals[0], graph.substitute([change], given)[0], 0.0)
            for change in push_forward(function.outputs, directions)[1]
        ]
        return _differentiable_once_if(function, primals), masked

    return graph.with_custom_jvp(
        lambda inputs: _once_if(function, inputs), rule, values, "on_demand", seldom_run=True
    )
