"""The arguments of a distribution: their shapes, and the checks of those that are constant."""

from __future__ import annotations

import inspect
import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.distributions.constraints import Constraint
from pyxmc.errors import DataError, ModelError
from pyxmc.graph import Node, Shape

# What to write in place of a keyword that a distribution does not take.
_ADVICE = {
    "size": "Use shape=, which includes the axes of one value.",
    "testval": "Use initval=.",
    **dict.fromkeys(("transform", "default_transform"), "Use constraint=, as in px.constraints.ordered."),
    **dict.fromkeys(
        ("observed", "dims", "initval", "constraint"), "That keyword is for a named variable, not for .dist."
    ),
}


@dataclass(frozen=True)
class Component:
    """Declares an argument that is an unnamed distribution, or a list of them.

    The last `event_rank` axes of its batch are not part of the wrapper's batch: a mixture's components, say.
    """

    event_rank: int = 0


def check_call(
    owner: str, signature: inspect.Signature, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> None:
    """Refuse a call that does not fit the signature, with the arguments that it should have had."""
    try:
        try:
            signature.bind(*args, **kwargs)
        except TypeError:
            signature.bind_partial(
                *args, **kwargs
            )  # a misspelt keyword before the argument that it leaves out
            raise
    except TypeError as error:
        names = ", ".join(signature.parameters) or "no arguments of its own"
        advice = "".join(f" {_ADVICE[name]}" for name in kwargs if name in _ADVICE)
        raise ModelError(f"{owner} takes {names}: {error}.{advice}") from None


def as_shape(shape: Any) -> Shape:
    try:
        lengths = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
    except TypeError:
        raise ModelError(f"A shape is a whole number or a tuple of them, not {shape!r}.") from None
    if any(length < 0 for length in lengths):
        raise ModelError(f"The shape {lengths} has a negative length.")
    return lengths


def whole_setting(owner: object, name: str, value: Any, least: int) -> int:
    is_whole = isinstance(value, int | np.integer) or (isinstance(value, float) and value.is_integer())
    if not is_whole or value < least:
        raise ModelError(
            f"{type(owner).__name__}'s {name} must be a whole number from {least}, not {value!r}."
        )
    return int(value)


def without_last(shape: Shape, rank: int) -> Shape:
    return shape[: max(len(shape) - rank, 0)]


def broadcasts_to(shape: Shape, target: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(length in (1, wanted) for length, wanted in pairs)


def common_batch(owner: str, batches: Mapping[str, Shape]) -> Shape:
    try:
        return graph.broadcast_shapes(*batches.values())
    except ModelError:
        listed = ", ".join(f"{name} {shape}" for name, shape in batches.items() if shape)
        raise ModelError(f"The arguments of {owner} have shapes that do not broadcast: {listed}.") from None


def take_members(x: Node, batch: Shape, positions: np.ndarray, rank: int = 0) -> Node:
    """Members of a batch, by flat position, from a value whose last `rank` axes are its own."""
    if x.ndim <= rank:
        return x
    own = x.shape[x.ndim - rank :]
    sources = np.arange(math.prod(without_last(x.shape, rank))).reshape(without_last(x.shape, rank))
    index = np.broadcast_to(sources, batch).flat[positions]
    return graph.take(graph.reshape(x, (sources.size, *own)), graph.data(index))


def first_failure(valid: Any) -> tuple[int, ...]:
    return tuple(int(k) for k in np.unravel_index(np.argmin(valid), np.shape(valid)))


def place(index: tuple[int, ...]) -> str:
    """Where in an array something is, as the end of a sentence."""
    if not index:
        return ""
    return f" in row {index[0]}" if len(index) == 1 else f" at index {index}"


def shown(value: Any) -> str:
    if np.ndim(value) == 0:
        return f"{float(value):.12g}"
    return " ".join(np.array2string(np.asarray(value), threshold=12, precision=8, separator=", ").split())


def offender(value: np.ndarray, valid: np.ndarray, rank: int) -> tuple[np.ndarray, tuple[int, ...]]:
    """The first event of `value` that is not valid, and its index."""
    index = first_failure(valid)
    return np.broadcast_to(value, valid.shape + value.shape[value.ndim - rank :])[index], index


def holds(condition: Node) -> bool:
    """Whether a constant condition is true throughout."""
    return graph.is_literal(condition, True) or bool(graph.evaluate([condition])[0].all())


def check_argument(owner: str, name: str, value: Node, constraint: Constraint) -> None:
    """Refuse an argument of too few axes, or a constant one outside its constraint."""
    if value.ndim < constraint.event_rank:
        raise ModelError(f"{owner}'s {name} must be {constraint}, but it has shape {value.shape}.")
    if not value.constant or not (valid := constraint.check(value)).constant or holds(valid):
        return
    values, passed = graph.evaluate([value, valid])
    bad, index = offender(values, passed, constraint.event_rank)
    error = ModelError if np.isfinite(bad).all() or not index else DataError
    raise error(f"{owner}'s {name} must be {constraint}, but it is {shown(bad)}{place(index)}.")
