"""A loop whose body is traced once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from pyxmc import graph
from pyxmc.errors import ModelError
from pyxmc.graph import Node
from pyxmc.graph.scans import Step
from pyxmc.math.containers import Structure, flatten, flatten_to_nodes, from_nodes, nodes_like
from pyxmc.math.shapes import ndim
from pyxmc.math.tensor import Tensor, is_symbolic, to_node

_DEEPEST = 16  # differentiating and lowering recurse into each loop
_depth = ContextVar("pyxmc_open_scans", default=0)


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    *,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Run `carry, y = f(carry, x)` for each `x` along the first axis of `xs`, as one compiled loop.

    Parameters
    ----------
    f
        It is called once, on symbolic values. It must return a carry of the shapes that it was given. If it
        turns a boolean carry into numbers, it is called again with that carry as numbers.
    init, xs
        Arrays, or tuples, lists and dicts of them. `xs` may be None.
    length
        The number of steps, which is needed when there are no `xs`.
    reverse
        Run from the last row to the first. Row `t` of the result still belongs to row `t` of `xs`.

    Returns
    -------
    carry, ys
        The last carry, and each `y` stacked along a new first axis.

    Examples
    --------
    >>> px.scan(lambda total, x: (total + x, total), 0.0, np.array([1.0, 2.0, 3.0]))
    (np.float64(6.0), array([0., 1., 3.]))
    """
    carry_leaves, carry_structure = flatten(init)
    x_leaves, x_structure = flatten(xs)
    if isinstance(xs, list) and xs and all(ndim(x) == 0 for x in xs) and len(x_leaves) == len(xs):
        x_leaves, x_structure = [xs], Structure()  # scalars have no rows, so this list is itself the array
    arrays = [to_node(x) for x in x_leaves]
    y_structure = Structure()

    def step(carry: Sequence[Node], rows: Sequence[Node]) -> tuple[list[Node], list[Node]]:
        nonlocal y_structure
        returned = f(carry_structure.fill(map(Tensor, carry)), x_structure.fill(map(Tensor, rows)))
        if not isinstance(returned, tuple | list) or len(returned) != 2:
            raise ModelError(f"scan's function must return a pair (carry, y), not {flatten(returned)[1]}.")
        stepped = nodes_like(returned[0], carry_structure, carry, "The carry that scan's function returns")
        ys, y_structure = flatten_to_nodes(returned[1])
        pairs = list(zip(carry, stepped, strict=True))
        if any(old.dtype is graph.BOOL and new.dtype is graph.FLOAT for old, new in pairs):
            raise _BecameNumbers([new.dtype is graph.FLOAT for new in stepped])
        return [graph.cast(new, old.dtype) for old, new in pairs], ys

    initial = [to_node(leaf) for leaf in carry_leaves]
    if _depth.get() >= _DEEPEST:
        raise ModelError(
            f"Scans are nested more than {_DEEPEST} deep, which is the limit. Join some into one."
        )
    outer = _depth.set(_depth.get() + 1)
    try:
        final, ys = _scan(step, initial, arrays, _number_of_steps(arrays, length), bool(reverse))
    finally:
        _depth.reset(outer)
    values = from_nodes([*final, *ys], [*carry_leaves, *x_leaves])
    return carry_structure.fill(values[: len(final)]), y_structure.fill(values[len(final) :])


class _BecameNumbers(Exception):
    """Its argument says which carries a step gave as numbers."""


def _scan(
    step: Step, initial: list[Node], arrays: list[Node], length: int, reverse: bool
) -> tuple[Sequence[Node], Sequence[Node]]:
    """Booleans become numbers when they are read or set at a symbolic index, and must then start as numbers."""
    while True:
        try:
            return graph.scan(step, initial, arrays, length, reverse)
        except _BecameNumbers as found:
            pairs = zip(initial, found.args[0], strict=True)
            initial = [graph.cast(node, graph.FLOAT) if is_number else node for node, is_number in pairs]


def _number_of_steps(arrays: Sequence[Node], length: Any) -> int:
    if length is not None and (is_symbolic(length) or not hasattr(length, "__index__") or length < 0):
        raise ModelError(f"scan's length must be a plain integer, 0 or more, not {length!r}.")
    lengths = {x.shape[:1] for x in arrays} | (set() if length is None else {(int(length),)})
    if not lengths:
        raise ModelError("scan needs xs to run over, or length= for the number of steps.")
    if len(lengths) > 1 or () in lengths:
        given = "" if length is None else f" and length={length}"
        raise ModelError(f"scan needs first axes of one length, but got {[x.shape for x in arrays]}{given}.")
    return lengths.pop()[0]
