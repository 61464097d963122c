"""Gradients, and forward and reverse mode, with JAX's conventions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from pyxmc import graph
from pyxmc.api.functions.hooks import Hook, apply_hooks, as_hooks, marked, marking_tangents
from pyxmc.api.functions.tracing import Trace, name_of, trace
from pyxmc.autodiff import Tangent, pull_back, push_forward
from pyxmc.errors import ModelError
from pyxmc.graph import Node
from pyxmc.math.axes import whole_numbers
from pyxmc.math.containers import Structure, from_nodes, nodes_like
from pyxmc.math.tensor import Value, to_node


def _or_zeros(tangents: Sequence[Tangent], like: Sequence[Node]) -> list[Node]:
    return [graph.full(x.shape, 0.0) if dx is None else dx for dx, x in zip(tangents, like, strict=True)]


def _forward(traced: Trace, count: int | None = None) -> tuple[list[Node], list[Node], list[Tangent]]:
    """Placeholders for the inputs' tangents; all outputs; and the tangents of the first `count` outputs."""
    if any(x.dtype is graph.BOOL for x in traced.inputs):
        raise ModelError("There is no derivative with respect to a boolean. Pass it as another argument.")
    directions = [graph.placeholder_like(x) for x in traced.inputs]
    outputs, changes = push_forward(traced.outputs[:count], dict(zip(traced.inputs, directions, strict=True)))
    return directions, [*outputs, *traced.outputs[len(outputs) :]], changes


def _main_structure(traced: Trace, has_aux: bool) -> Structure:
    structure = traced.output_structure
    if has_aux and (structure.kind is dict or len(structure.children) != 2):
        raise ModelError(f"With has_aux=True the function must return a pair (value, aux), not {structure}.")
    return structure.children[0] if has_aux else structure


def _linear_map(
    traced: Trace, outputs: Sequence[Node], linear: graph.Function
) -> tuple[list[Value], Callable[[Any, Structure, str], list[Value]]]:
    """The values of the outputs, and `linear` with all that does not depend on its inputs computed once."""
    nodes = traced.at_arguments([*outputs, *linear.outputs])
    body, captured = graph.close_over(linear.inputs, nodes[len(outputs) :])
    values = from_nodes([*nodes[: len(outputs)], *captured], traced.leaves)
    residuals = [to_node(value) for value in values[len(outputs) :]]

    def call(nest: Any, structure: Structure, what: str) -> list[Value]:
        given = [marked(graph.cast(x, graph.FLOAT)) for x in nodes_like(nest, structure, linear.inputs, what)]
        return from_nodes(body(*given, *residuals), [*values, *structure.leaves_of(nest, what)])

    return values[: len(outputs)], call


def value_and_grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """The function that returns `(f(...), grad(f)(...))`, sharing their work. See `grad`.

    With `has_aux` it returns `((value, aux), gradient)`.

    Examples
    --------
    >>> px.value_and_grad(lambda x: x**2)(3.0)
    (np.float64(9.0), np.float64(6.0))
    """
    wanted = whole_numbers(argnums, "argnums")

    @functools.wraps(f, updated=())
    def both(*args: Any, **kwargs: Any) -> Any:
        positions = [k % len(args) for k in wanted if -len(args) <= k < len(args)]
        if len(set(positions)) != len(wanted):
            raise ModelError(
                f"argnums={argnums} must name distinct ones of {len(args)} positional arguments."
            )

        @functools.wraps(f, updated=())
        def of_chosen(*chosen: Any) -> Any:
            replaced = dict(zip(positions, chosen, strict=True))
            return f(*(replaced.get(k, arg) for k, arg in enumerate(args)), **kwargs)

        traced = trace(of_chosen, [args[k] for k in positions])
        main = _main_structure(traced, has_aux)
        if main.kind is not None or traced.outputs[0].shape != ():
            shapes = main.fill(node.shape for node in traced.outputs)
            raise ModelError(
                f"A gradient needs one scalar, but {name_of(f)} returned the shape {shapes}. "
                "Sum it, pass has_aux=True, or use px.vjp."
            )
        directions, outputs, changes = _forward(traced, 1)
        gradients = _or_zeros(pull_back(changes, [marked(graph.literal(1.0))], directions), directions)
        values = traced.values([*outputs, *gradients])
        each = traced.input_structure.fill(values[len(outputs) :])
        return traced.output_structure.fill(values), each if isinstance(argnums, Sequence) else each[0]

    return both


def grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """The gradient of a function that returns a scalar.

    Parameters
    ----------
    argnums
        The position of the argument to differentiate by, or a tuple of positions for a tuple of gradients.
        An argument may be a tuple, list or dict of arrays; its gradient has the same structure.
    has_aux
        `f` returns `(value, aux)`, and the new function `(gradient, aux)`.

    Examples
    --------
    >>> px.grad(px.grad(lambda x: x**3))(2.0)
    np.float64(12.0)
    """
    both = value_and_grad(f, argnums, has_aux)

    @functools.wraps(f, updated=())
    def gradient_of(*args: Any, **kwargs: Any) -> Any:
        value, gradient = both(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return gradient_of


def linearize(
    f: Callable[..., Any], *primals: Any, hooks: Iterable[Hook] = ()
) -> tuple[Any, Callable[..., Any]]:
    """`f(*primals)`, and the linear function from tangents of the primals to its tangent.

    Each of `hooks` is offered every `Operation` of both.

    Examples
    --------
    >>> value, slope = px.linearize(lambda x: x**2, 3.0)
    >>> slope(0.5)
    np.float64(3.0)
    """
    hooks = as_hooks(hooks)
    with marking_tangents(bool(hooks)):
        traced = trace(f, primals)
    directions, outputs, changes = _forward(traced)
    nodes = apply_hooks([*outputs, *_or_zeros(changes, outputs)], hooks, directions)
    linear = graph.Function(tuple(directions), tuple(nodes[len(outputs) :]))
    values, call = _linear_map(traced, nodes[: len(outputs)], linear)

    def tangent_of(*tangents: Any) -> Any:
        return traced.output_structure.fill(call(tangents, traced.input_structure, "The tangents"))

    return traced.output_structure.fill(values), tangent_of


def jvp(f: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """`f(*primals)`, and its derivative in the direction of `tangents`.

    Examples
    --------
    >>> px.jvp(lambda x, y: x * y, (2.0, 3.0), (1.0, 0.0))
    (np.float64(6.0), np.float64(3.0))
    """
    if not (isinstance(primals, tuple | list) and isinstance(tangents, tuple | list)):
        raise ModelError("jvp takes its primals and tangents as tuples, as in px.jvp(f, (x,), (dx,)).")
    value, tangent_of = linearize(f, *primals)
    return value, tangent_of(*tangents)


def vjp(f: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`f(*primals)`, and the function from its cotangent to a tuple of those of the primals.

    With `has_aux`, `f` returns `(value, aux)`, and `aux` comes third.

    Examples
    --------
    >>> value, pull = px.vjp(lambda x: x * x, np.array([1.0, 2.0]))
    >>> pull(np.ones(2))
    (array([2., 4.]),)
    """
    traced = trace(f, primals)
    main = _main_structure(traced, has_aux)
    directions, outputs, changes = _forward(traced, main.count)
    cotangents = [graph.placeholder(y.shape) for y in outputs[: main.count]]
    pulled = _or_zeros(pull_back(changes, cotangents, directions), directions)
    values, call = _linear_map(traced, outputs, graph.Function(tuple(cotangents), tuple(pulled)))

    def pull(cotangent: Any) -> Any:
        return traced.input_structure.fill(call(cotangent, main, "The cotangent"))

    value = traced.output_structure.fill(values)
    return (value[0], pull, value[1]) if has_aux else (value, pull)
