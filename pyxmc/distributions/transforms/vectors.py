"""Transforms onto ordered vectors, simplexes and arrays that sum to zero."""

from __future__ import annotations

import math

from pyxmc import graph
from pyxmc.distributions.constraints import Ordered, Simplex, SumToZero, sum_of_last
from pyxmc.distributions.transforms.registry import (
    Transform,
    join_last,
    slice_last,
    transform_of,
    with_last_axis,
)
from pyxmc.distributions.transforms.scalars import is_bounded
from pyxmc.errors import ModelError
from pyxmc.graph import Node, Shape, ops


def _to_zero_sum(u: Node) -> Node:
    """The Householder reflection that carries (u, 0) onto the plane of zero sum. It keeps lengths."""
    n = u.shape[-1] + 1
    total = with_last_axis(sum_of_last(u))
    return join_last(u - total * (1 / (n + math.sqrt(n))), total * (-1 / math.sqrt(n)))


def _from_zero_sum(x: Node) -> Node:
    n = x.shape[-1]
    return slice_last(x, 0, n - 1) - slice_last(x, n - 1, 1) * (1 / (1 + math.sqrt(n)))


def _to_simplex(u: Node) -> tuple[Node, Node]:
    """The inverse of the isometric log ratio. The Jacobian is that of all elements but the last."""
    logits = _to_zero_sum(u)
    shifted = logits - with_last_axis(ops.stop_gradient(graph.reduce_max(logits, [u.ndim - 1])))
    logarithms = shifted - with_last_axis(ops.log(sum_of_last(ops.exp(shifted))))
    return ops.exp(logarithms), sum_of_last(logarithms) + 0.5 * math.log(logits.shape[-1])


def _from_simplex(x: Node) -> Node:
    logarithms = ops.log(x)
    return _from_zero_sum(logarithms - with_last_axis(sum_of_last(logarithms)) / x.shape[-1])


def _differences(x: Node) -> Node:
    return slice_last(x, 1, x.shape[-1] - 1) - slice_last(x, 0, x.shape[-1] - 1)


@transform_of(Simplex)
class SimplexTransform(Transform):
    @property
    def free_shape(self) -> Shape:
        return (self.event_shape[0] - 1,)

    def forward(self, u: Node) -> tuple[Node, Node]:
        return _to_simplex(u)

    def inverse(self, x: Node) -> Node:
        return _from_simplex(x)


@transform_of(SumToZero)
class SumToZeroTransform(Transform):
    """An isometry, so densities are with respect to length and area within the subspace."""

    @property
    def free_shape(self) -> Shape:
        return tuple(length - 1 for length in self.event_shape)

    def forward(self, u: Node) -> tuple[Node, Node]:
        for axis in range(-len(self.event_shape), 0):
            u = graph.move_axis(_to_zero_sum(graph.move_axis(u, axis, -1)), -1, axis)
        return u, graph.literal(0.0)

    def inverse(self, x: Node) -> Node:
        for axis in range(-len(self.event_shape), 0):
            x = graph.move_axis(_from_zero_sum(graph.move_axis(x, axis, -1)), -1, axis)
        return x


@transform_of(Ordered)
class OrderedTransform(Transform):
    """Positive gaps, summed from a bound or from the first element. Between two bounds they are a simplex."""

    def __init__(self, constraint: Ordered, event_shape: Shape) -> None:
        super().__init__(constraint, event_shape)
        self.lower, self.upper = map(_shared_bound, (constraint.element.lower, constraint.element.upper))

    def forward(self, u: Node) -> tuple[Node, Node]:
        n, last = u.shape[-1], u.ndim - 1
        if self.lower is not None and self.upper is not None:
            gaps, log_jacobian = _to_simplex(u)
            width = graph.broadcast(self.upper - self.lower, (*u.shape[:-1], 1))
            x = self.lower + width * graph.cumulative_sum(slice_last(gaps, 0, n), last)
            return ops.minimum(x, self.upper), log_jacobian + n * sum_of_last(
                ops.log(ops.maximum(width, 0.0))
            )
        if self.lower is not None:
            return self.lower + graph.cumulative_sum(ops.exp(u), last), sum_of_last(u)
        if self.upper is not None:
            return self.upper - graph.flip(graph.cumulative_sum(ops.exp(u), last), last), sum_of_last(u)
        log_gaps = slice_last(u, 1, n - 1)
        steps = join_last(slice_last(u, 0, 1), ops.exp(log_gaps))
        return graph.cumulative_sum(steps, last), sum_of_last(log_gaps)

    def inverse(self, x: Node) -> Node:
        first, final, gaps = slice_last(x, 0, 1), slice_last(x, x.shape[-1] - 1, 1), _differences(x)
        if self.lower is not None and self.upper is not None:
            return _from_simplex(join_last(first - self.lower, gaps, self.upper - final))
        if self.lower is not None:
            return ops.log(join_last(first - self.lower, gaps))
        if self.upper is not None:
            return ops.log(graph.flip(join_last(gaps, self.upper - final), x.ndim - 1))
        return join_last(first, ops.log(gaps))


def _shared_bound(bound: Node) -> Node | None:
    """The one bound of all elements of an ordered vector, or None if it is infinite."""
    bounded = is_bounded(bound)
    if bounded is False:
        return None
    if bounded and bound.shape[-1:] in ((), (1,)):
        return bound
    if bounded and bound.constant:
        values = graph.evaluate([bound])[0]
        if (values == values[..., :1]).all():
            return slice_last(bound, 0, 1)
    raise ModelError(
        "The elements of an ordered vector must share their bounds, and each bound must be finite throughout "
        "or absent. Declare the elements one by one, each with constraint=greater_than(the one before)."
    )
