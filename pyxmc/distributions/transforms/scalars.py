"""Transforms that act on each element: intervals and angles."""

from __future__ import annotations

import math

import numpy as np

from pyxmc import graph
from pyxmc.distributions.constraints import Circular, Interval
from pyxmc.distributions.transforms.registry import Transform, transform_of
from pyxmc.graph import Node, ops
from pyxmc.graph.leaves import DATA, LITERAL
from pyxmc.math.special.logistic import EXPIT, SOFTPLUS


def is_bounded(bound: Node) -> bool | None:
    """Whether a bound is finite, or None if that varies by element or is known only at run time."""
    if bound.op is LITERAL:
        return math.isfinite(bound.attrs["value"])
    if bound.constant:
        finite = np.isfinite(graph.evaluate([bound])[0])
        return True if finite.all() else None if finite.any() else False
    leaves = (node for node in graph.topological_order([bound]) if node.op in (DATA, LITERAL))
    return True if all(map(is_bounded, leaves)) else None


@transform_of(Interval)
class IntervalTransform(Transform):
    """The identity, an exponential from the one finite bound, or a logistic between two."""

    def forward(self, u: Node) -> tuple[Node, Node]:
        cases = [(applies, *self._forward(u, *case)) for applies, case in self._cases()]
        _, x, log_jacobian = cases.pop()
        for applies, value, logarithm in cases:
            x, log_jacobian = ops.select(applies, value, x), ops.select(applies, logarithm, log_jacobian)
        return x, log_jacobian

    def inverse(self, x: Node) -> Node:
        cases = [(applies, self._inverse(x, *case)) for applies, case in self._cases()]
        _, u = cases.pop()
        for applies, value in cases:
            u = ops.select(applies, value, u)
        return u

    def _cases(self) -> list[tuple[Node, tuple[bool, bool]]]:
        """Each way in which the two bounds may be finite or not, and where it applies."""

        def options(bound: Node) -> list[tuple[Node, bool]]:
            if (known := is_bounded(bound)) is not None:
                return [(graph.literal(True), known)]
            return [(ops.is_finite(bound), True), (~ops.is_finite(bound), False)]

        lower, upper = options(self.constraint.lower), options(self.constraint.upper)
        return [(here & there, (low, high)) for here, low in lower for there, high in upper]

    def _forward(self, u: Node, has_lower: bool, has_upper: bool) -> tuple[Node, Node]:
        lower, upper = self.constraint.lower, self.constraint.upper
        if not has_upper:
            return (lower + ops.exp(u), u) if has_lower else (u, graph.literal(0.0))
        if not has_lower:
            return upper - ops.exp(u), u
        width = upper - lower
        x = lower + width * EXPIT(u)
        if not (graph.is_literal(lower, 0) and graph.is_literal(upper, 1)):
            # Measured from the nearer bound, which keeps its digits and cannot round past the other.
            x = ops.select(u > 0.0, upper - width * EXPIT(-u), x)
        return x, ops.log(ops.maximum(width, 0.0)) - SOFTPLUS(u) - SOFTPLUS(-u)

    def _inverse(self, x: Node, has_lower: bool, has_upper: bool) -> Node:
        lower, upper = self.constraint.lower, self.constraint.upper
        if not has_upper:
            return ops.log(x - lower) if has_lower else x
        return ops.log(x - lower) - ops.log(upper - x) if has_lower else ops.log(upper - x)


@transform_of(Circular)
class CircularTransform(Transform):
    """The line wound round the circle.

    Winding alone would repeat the density without end. In place of a Jacobian, each turn gets the weight
    expit(u + pi) - expit(u - pi). The weights of all the points over one angle telescope to 1, so the angle's
    law is exact, the density on the line is proper, and a chain passes smoothly from pi to -pi.
    """

    def forward(self, u: Node) -> tuple[Node, Node]:
        turns = ops.rint(ops.stop_gradient(u) / math.tau)
        weight = math.log1p(-math.exp(-math.tau)) - SOFTPLUS(u - math.pi) - SOFTPLUS(-u - math.pi)
        return u - math.tau * turns, weight

    def inverse(self, x: Node) -> Node:
        return x
