"""Reading the `axis` and `shape` arguments of array functions."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.errors import ModelError
from pyxmc.graph import Node

type Axes = int | Sequence[int] | None


def whole_numbers(value: Any, what: str) -> tuple[int, ...]:
    """One integer or several, as a tuple."""
    several = isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim > 0)
    try:
        return tuple(map(operator.index, value if several else [value]))
    except TypeError:
        raise ModelError(f"{what} must be made of plain integers, not {value!r}.") from None


def nonnegative_integers(value: Any, what: str) -> tuple[int, ...]:
    """`whole_numbers` that cannot be negative."""
    numbers = whole_numbers(value, what)
    if any(number < 0 for number in numbers):
        raise ModelError(f"{what} cannot be negative, but got {min(numbers)}.")
    return numbers


@contextmanager
def checked_by_numpy(function: str) -> Iterator[None]:
    """For arguments that are handed on to NumPy: its complaint about them becomes ours."""
    try:
        yield
    except (IndexError, ValueError) as error:
        raise ModelError(f"The arguments of {function} do not suit the array: {error}") from None


def one_axis(axis: int, ndim: int) -> int:
    """The axis counted from the front."""
    if not isinstance(axis, int | np.integer) or not -ndim <= axis < ndim:
        raise ModelError(f"There is no axis {axis!r} in an array of {ndim} dimensions.")
    return int(axis) % ndim


def several_axes(axis: Axes, ndim: int) -> tuple[int, ...]:
    """The axes counted from the front. None stands for all."""
    if axis is None:
        return tuple(range(ndim))
    axes = tuple(one_axis(k, ndim) for k in whole_numbers(axis, "An axis"))
    if len(set(axes)) < len(axes):
        raise ModelError(f"The axes {axis} name one axis twice.")
    return axes


def axis_or_flat(x: Node, axis: int | None) -> tuple[Node, int]:
    """The array and the axis to work along, where None means the flattened array."""
    return (graph.reshape(x, (x.size,)), 0) if axis is None else (x, one_axis(axis, x.ndim))


def positions(x: Node, axis: int) -> Node:
    """0, 1, ... along one axis, ready to broadcast against `x`."""
    return graph.reshape(graph.arange(x.shape[axis]), (x.shape[axis],) + (1,) * (x.ndim - 1 - axis))
