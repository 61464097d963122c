"""What a transform is, and which one serves each constraint."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pyxmc import graph
from pyxmc.distributions.constraints import Array, Constraint
from pyxmc.errors import ModelError
from pyxmc.graph import Node, Shape


class Transform:
    """A smooth map from real arrays onto a constraint, for events of one shape and any leading axes."""

    def __init__(self, constraint: Any, event_shape: Shape) -> None:
        self.constraint = constraint
        self.event_shape = event_shape

    @property
    def free_shape(self) -> Shape:
        """The unconstrained shape of one event."""
        return self.event_shape

    def forward(self, u: Node) -> tuple[Node, Node]:
        """The constrained value, and the log Jacobian determinant, which broadcasts to the leading axes."""
        raise NotImplementedError

    def inverse(self, x: Node) -> Node:
        raise NotImplementedError


_TRANSFORMS: dict[type[Constraint], type[Transform]] = {}


def transform_of[T: Transform](kind: type[Constraint]) -> Callable[[type[T]], type[T]]:
    """Register a class as the transform for a class of constraints."""

    def register(transform: type[T]) -> type[T]:
        _TRANSFORMS[kind] = transform
        return transform

    return register


def transform_for(constraint: Constraint, shape: Shape) -> Transform:
    """The transform for a variable of this support and shape."""
    while isinstance(constraint, Array):
        constraint = constraint.element
    transform = next((_TRANSFORMS[kind] for kind in type(constraint).__mro__ if kind in _TRANSFORMS), None)
    if transform is None or constraint.discrete:
        raise ModelError(f"There is no transform for a parameter that is {constraint}.")
    if len(shape) < constraint.event_rank or 0 in shape[len(shape) - constraint.event_rank :]:
        raise ModelError(f"A value of shape {shape} cannot be {constraint}.")
    return transform(constraint, shape[len(shape) - constraint.event_rank :])


def slice_last(x: Node, start: int, length: int) -> Node:
    return graph.slice_axis(x, x.ndim - 1, start, length)


def join_last(*parts: Node) -> Node:
    return graph.concatenate(*parts, axis=parts[0].ndim - 1)


def with_last_axis(x: Node) -> Node:
    """A reduction over the last axis, ready to broadcast against what was reduced."""
    return graph.reshape(x, (*x.shape, 1))
