"""What the incomplete gamma and beta functions share: one tail is computed, and the other is the rest."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyxmc.graph import Node, ops, where
from pyxmc.math.special.definitions import Decomposition, Reference, mended
from pyxmc.math.special.logarithms import LOG1MEXP, LOG1PMX

# Within this many standard deviations of the mean, the continued fractions take more steps the larger the
# shapes are. So above this shape, quadrature takes over there.
CENTRAL_DEVIATIONS = 3.0
LARGE_SHAPE = 100.0


@dataclass(frozen=True)
class Tail:
    """The probability on one side of a point."""

    log_computed: Node  # of the side that was computed, which is the smaller unless a shape is below 1
    is_computed: Node  # whether that is this side
    # Zero, with the slope of the computed side where that side is empty and its logarithm has none.
    vanishing: Node

    def other(self) -> Tail:
        return Tail(self.log_computed, ~self.is_computed, self.vanishing)

    def probability(self) -> Node:
        computed, rest = ops.exp(self.log_computed), -ops.expm1(self.log_computed)
        return where(self.is_computed, computed + self.vanishing, abs(rest) - self.vanishing)

    def log_probability(self) -> Node:
        return where(self.is_computed, self.log_computed, LOG1MEXP(self.log_computed) - self.vanishing)


def vanishing_tail(distance: Node, shape: Node, density: Node | float) -> Node:
    """`Tail.vanishing` for a tail that grows as `distance ** shape`, with this `density` at shape 1."""
    slope = where(shape < 1.0, math.inf, where(shape > 1.0, 0.0, density))
    return where(ops.equal(distance, 0.0), ops.scale(distance, ops.stop_gradient(slope)), 0.0)


def log_power_ratio(shape: Node, point: Node, gap: Node) -> Node:
    """log((point / shape)^shape exp(shape - point)), given an accurate `gap = point - shape`."""
    ratio = point / shape
    extreme = (ratio < 1e-10) | (ratio > 1e10)  # where the ratio or its slope may leave the range of doubles
    log_ratio = ops.log(where(extreme, point, ratio)) - where(extreme, ops.log(shape), 0.0)
    return where(abs(gap) < 0.5 * shape, shape * LOG1PMX(gap / shape), shape * log_ratio - gap)


def tail_reference(
    both_sides: Callable[..., tuple[Any, Any]], decompose: Decomposition, shapes: int
) -> Reference:
    """The log of the computed side from SciPy's `both_sides`, where those keep their digits.

    They do not for extreme shapes, which are the first `shapes` arguments, nor near underflow.
    """

    def reference(*arrays: Any) -> Any:
        moderate = np.all([(shape > 1e-3) & (shape <= LARGE_SHAPE) for shape in arrays[:shapes]], axis=0)
        computed, rest = both_sides(*(np.where(moderate, array, math.nan) for array in arrays))
        return np.where(computed > 0.5, np.log1p(-rest), np.log(computed))

    return mended(reference, lambda result, *_: ~(result > -400.0), decompose)
