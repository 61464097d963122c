"""JVP and transpose rules of loops, custom rules and calls into Python."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyxmc import graph as g
from pyxmc.autodiff.forward import TUPLE_RULES, Tangent, push_forward
from pyxmc.autodiff.reverse import TRANSPOSE_RULES, pull_back
from pyxmc.errors import ModelError
from pyxmc.graph import Function, Node, control
from pyxmc.graph.scans import split_arguments

type Pair = tuple[Sequence[Node], Sequence[Tangent]]


def _present(tangents: Iterable[Tangent]) -> list[Node]:
    return [tangent for tangent in tangents if tangent is not None]


def _spread(values: Iterable[Node], flags: Iterable[bool]) -> list[Tangent]:
    """The values, in order, at the positions that are flagged."""
    remaining = iter(values)
    return [next(remaining) if flag else None for flag in flags]


def _filled(tangents: Sequence[Tangent], like: Sequence[Node], flags: Sequence[bool]) -> list[Node]:
    triples = zip(tangents, like, flags, strict=True)
    return [g.zeros_like(x) if dx is None else dx for dx, x, flag in triples if flag]


def _body_jvp(
    body: Function, carries: int, tangents: Sequence[Tangent]
) -> tuple[Function, list[bool], list[bool]]:
    """A function of the body's inputs and their tangents that gives the tangents of its outputs.

    Also which inputs and outputs have one. A carry has a tangent if it gains one at any step.
    """
    active = [tangent is not None for tangent in tangents]
    while True:
        directions = {x: g.placeholder_like(x) for x, flag in zip(body.inputs, active, strict=True) if flag}
        _, changes = push_forward(body.outputs, directions)
        gained = [k for k in range(carries) if changes[k] is not None and not active[k]]
        if not gained:
            break
        for position in gained:
            active[position] = True
    produced = active[:carries] + [change is not None for change in changes[carries:]]
    outputs = tuple(_filled(changes, body.outputs, produced))
    return Function((*body.inputs, *directions.values()), outputs), active, produced


def _scan_jvp(node: Node, tangents: Sequence[Tangent]) -> Pair:
    """The scan, now with a tape of its carries, and a second scan that is linear in the tangents."""
    body, carries, length, reverse = (node.attrs[key] for key in ("body", "carries", "length", "reverse"))
    initial, xs, captured = split_arguments(node, node.args)
    d_initial, d_xs, d_captured = split_arguments(node, tangents)
    linear_body, active, produced = _body_jvp(body, carries, tangents)

    def taped(carry: Sequence[Node], rows: Sequence[Node]) -> tuple[list[Node], list[Node]]:
        outputs = body(*carry, *rows, *captured)
        return outputs[:carries], [*carry, *outputs[carries:]]

    final, stacked = g.scan(taped, initial, xs, length, reverse)
    known = [*stacked[:carries], *xs]

    def linear(d_carry: Sequence[Node], rows: Sequence[Node]) -> tuple[list[Node], list[Node]]:
        outputs = linear_body(
            *rows[: len(known)], *captured, *d_carry, *rows[len(known) :], *_present(d_captured)
        )
        return outputs[: len(d_carry)], outputs[len(d_carry) :]

    start = _filled(d_initial, initial, active[:carries])
    d_final, d_ys = g.scan(linear, start, [*known, *_present(d_xs)], length, reverse)
    return [*final, *stacked[carries:]], _spread([*d_final, *d_ys], produced)


def _scan_transpose(node: Node, cotangents: Sequence[Tangent], linear: Sequence[bool]) -> list[Tangent]:
    """A scan the other way, whose carry also sums the cotangents of what the body captured."""
    body, carries = node.attrs["body"], node.attrs["carries"]
    initial, xs, captured = split_arguments(node, node.args)
    _, xs_linear, captured_linear = split_arguments(node, linear)
    fixed_xs = [x for x, flag in zip(xs, xs_linear, strict=True) if not flag]
    sums = [g.zeros_like(x) for x, flag in zip(captured, captured_linear, strict=True) if flag]
    ct_ys = cotangents[carries:]
    flags = [*[True] * carries, *xs_linear, *captured_linear]
    unknowns = [x for x, flag in zip(body.inputs, flags, strict=True) if flag]
    knowns = [x for x, flag in zip(body.inputs, flags, strict=True) if not flag]

    def step(carry: Sequence[Node], rows: Sequence[Node]) -> tuple[list[Node], list[Node]]:
        seeds = [*carry[:carries], *_spread(rows[len(fixed_xs) :], [ct is not None for ct in ct_ys])]
        pulled = _filled(pull_back(body.outputs, seeds, unknowns), unknowns, [True] * len(unknowns))
        values = [
            *rows[: len(fixed_xs)],
            *(x for x, flag in zip(captured, captured_linear, strict=True) if not flag),
        ]
        pulled = g.substitute(pulled, dict(zip(knowns, values, strict=True)))
        split = carries + sum(xs_linear)
        totals = [total + part for total, part in zip(carry[carries:], pulled[split:], strict=True)]
        return [*pulled[:carries], *totals], pulled[carries:split]

    start = [*_filled(cotangents[:carries], initial, [True] * carries), *sums]
    final, ct_xs = g.scan(
        step, start, [*fixed_xs, *_present(ct_ys)], node.attrs["length"], not node.attrs["reverse"]
    )
    return [*final[:carries], *_spread(ct_xs, xs_linear), *_spread(final[carries:], captured_linear)]


def _while_jvp(node: Node, tangents: Sequence[Tangent]) -> Pair:
    body, count = node.attrs["body"], len(node.attrs["types"])
    linear_body, active, produced = _body_jvp(body, count, tangents)
    captured = node.args[count:]

    def step(both: Sequence[Node]) -> list[Node]:
        carry, d_carry = both[:count], both[count:]
        return [
            *body(*carry, *captured),
            *linear_body(*carry, *captured, *d_carry, *_present(tangents[count:])),
        ]

    start = [*node.args[:count], *_filled(tangents[:count], node.args[:count], active[:count])]
    return control.results(node), _spread(g.while_loop(lambda both: both[0], step, start)[count:], produced)


def _custom_jvp(node: Node, tangents: Sequence[Tangent]) -> Pair:
    rule: control.CustomRule = node.attrs["rule"]
    if _present(tangents[rule.count :]):
        raise ModelError(
            f"{rule.name!r} has its own JVP rule but uses a differentiated value that is not one of its "
            "arguments. Pass that value as an argument."
        )
    outputs, changes = rule.jvp(node.args[: rule.count], tangents[: rule.count])
    expected, got = [shape for shape, _ in node.attrs["types"]], [output.shape for output in outputs]
    if got != expected:
        raise ModelError(
            f"The JVP rule of {rule.name!r} returned shapes {got}, but the function has {expected}."
        )
    return outputs, changes


def _callback_jvp(node: Node, tangents: Sequence[Tangent]) -> Pair:
    raise ModelError(
        f"The Python call {node.attrs['call'].name!r} has no derivative. Give px.custom_call a rule "
        "jvp(primals, tangents) that returns (output, output_tangent) and is linear in the tangents."
    )


def _callback_transpose(node: Node, cotangents: Sequence[Tangent], linear: Sequence[bool]) -> list[Tangent]:
    raise ModelError(
        f"A JVP rule passes a tangent to the Python call {node.attrs['call'].name!r}, which reverse mode cannot "
        "see into. Compute the derivative from the primals alone, and multiply the tangent by it with px.math."
    )


TUPLE_RULES.update(
    {
        control.SCAN: _scan_jvp,
        control.WHILE: _while_jvp,
        control.CUSTOM: _custom_jvp,
        control.CALLBACK: _callback_jvp,
    }
)
TRANSPOSE_RULES.update({control.SCAN: _scan_transpose, control.CALLBACK: _callback_transpose})
