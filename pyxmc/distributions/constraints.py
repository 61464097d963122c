"""Sets of values: the support of a distribution, what its arguments may be, and `constraint=`."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from pyxmc import graph
from pyxmc.graph import Node, ops
from pyxmc.math.tensor import Value, apply, to_node

__all__ = [
    "Constraint",
    "array",
    "boolean",
    "cholesky_corr",
    "circular",
    "correlation",
    "counts",
    "extended_real",
    "greater_than",
    "integer",
    "integer_interval",
    "interval",
    "less_than",
    "lower_cholesky",
    "nonnegative",
    "nonnegative_integer",
    "open_unit_interval",
    "ordered",
    "packed_cholesky",
    "positive",
    "positive_definite",
    "positive_integer",
    "positive_ordered",
    "real",
    "simplex",
    "sum_to_zero",
    "unit_interval",
]

_TOLERANCE = 1e-6  # for equalities; wide enough for data that were once f32


class Constraint:
    """A set of scalars, or of arrays with `event_rank` axes."""

    @property
    def event_rank(self) -> int:
        return 0

    @property
    def discrete(self) -> bool:
        return False

    def contains(self, x: Value) -> Value:
        """Whether each event of `x` is in the set.

        Examples
        --------
        >>> px.constraints.ordered.contains([[1, 2], [2, 1]]).tolist()
        [True, False]
        """
        return apply(self.check, x)

    def check(self, x: Node) -> Node:
        """`contains`, on a node."""
        raise NotImplementedError

    def quick_check(self, x: Node) -> Node:
        """The check of a symbolic argument. It may let NaN and infinity by, which spoil a density anyway."""
        return self.check(x)


def all_of_last(condition: Node, rank: int) -> Node:
    """Whether the condition holds throughout the last `rank` axes."""
    if rank == 0:
        return condition
    return ops.equal(sum_of_last(~condition, rank), 0.0)


def sum_of_last(x: Node, rank: int = 1) -> Node:
    return graph.reduce_sum(x, range(max(x.ndim - rank, 0), x.ndim))


def diagonal(x: Node) -> Node:
    n = x.shape[-1]
    return graph.slice_axis(graph.reshape(x, (*x.shape[:-2], n * n)), x.ndim - 2, 0, n, n + 1)


def is_infinite(bound: Node) -> bool:
    """Whether a bound is written as infinite, and so is no bound."""
    return graph.is_literal(bound, math.inf) or graph.is_literal(bound, -math.inf)


def _shown(bound: Node) -> str:
    if not bound.constant:
        return "a variable"
    value = graph.evaluate([bound])[0]
    return f"{value.flat[0]:g}" if value.size and (value == value.flat[0]).all() else "an array"


@dataclass(frozen=True, eq=False)
class Interval(Constraint):
    """The numbers between two bounds, which may be arrays, symbolic or infinite."""

    lower: Node
    upper: Node
    closed: tuple[bool, bool] = (False, False)

    def above_lower(self, x: Node) -> Node:
        return x >= self.lower if self.closed[0] else x > self.lower

    def below_upper(self, x: Node) -> Node:
        return x <= self.upper if self.closed[1] else x < self.upper

    def check(self, x: Node) -> Node:
        return self.above_lower(x) & self.below_upper(x)

    def quick_check(self, x: Node) -> Node:
        implied = x.op is ops.exp and self.closed[0] and graph.is_literal(self.lower, 0)
        above = graph.literal(True) if implied or is_infinite(self.lower) else self.above_lower(x)
        return above if is_infinite(self.upper) else above & self.below_upper(x)

    def __str__(self) -> str:
        left, right = "[" if self.closed[0] else "(", "]" if self.closed[1] else ")"
        return f"a number in {left}{_shown(self.lower)}, {_shown(self.upper)}{right}"


class IntegerInterval(Interval):
    """The whole numbers between two bounds, which are included."""

    @property
    def discrete(self) -> bool:
        return True

    def check(self, x: Node) -> Node:
        return super().check(x) & ops.equal(x, ops.floor(x))

    def quick_check(self, x: Node) -> Node:
        return super().quick_check(x) & ops.equal(x, ops.floor(x))

    def __str__(self) -> str:
        return super().__str__().replace("a number", "a whole number")


class Circular(Interval):
    """Angles from -pi to pi, where the two ends meet."""


@dataclass(frozen=True, eq=False)
class Array(Constraint):
    """Members of `element`, with `rank` more axes counted as part of the event."""

    element: Constraint
    rank: int

    @property
    def event_rank(self) -> int:
        return self.element.event_rank + self.rank

    @property
    def discrete(self) -> bool:
        return self.element.discrete

    def check(self, x: Node) -> Node:
        return all_of_last(self.element.check(x), self.rank)

    def quick_check(self, x: Node) -> Node:
        return all_of_last(self.element.quick_check(x), self.rank)

    def __str__(self) -> str:
        return f"an array whose every element is {self.element}"


class _Vector(Constraint):
    @property
    def event_rank(self) -> int:
        return 1


class _Matrix(Constraint):
    @property
    def event_rank(self) -> int:
        return 2


@dataclass(frozen=True, eq=False)
class Ordered(_Vector):
    """Vectors that increase strictly, with every element in `element`."""

    element: Interval

    def check(self, x: Node) -> Node:
        return all_of_last(self.element.check(x), 1) & self._increases(x)

    def quick_check(self, x: Node) -> Node:
        return all_of_last(self.element.quick_check(x), 1) & self._increases(x)

    @staticmethod
    def _increases(x: Node) -> Node:
        earlier, later = (graph.slice_axis(x, x.ndim - 1, k, max(x.shape[-1] - 1, 0)) for k in (0, 1))
        return all_of_last(earlier < later, 1)

    def __str__(self) -> str:
        return f"an increasing vector whose every element is {self.element}"


class Simplex(_Vector):
    def check(self, x: Node) -> Node:
        return all_of_last(x >= 0.0, 1) & (abs(sum_of_last(x) - 1.0) <= _TOLERANCE)

    def __str__(self) -> str:
        return "a vector of non-negative numbers that sum to 1"


@dataclass(frozen=True, eq=False)
class Counts(_Vector):
    """Vectors of counts with a given total."""

    total: Node

    @property
    def discrete(self) -> bool:
        return True

    def check(self, x: Node) -> Node:
        return all_of_last(nonnegative_integer.check(x), 1) & ops.equal(sum_of_last(x), self.total)

    def __str__(self) -> str:
        return f"a vector of counts whose sum is n ({_shown(self.total)})"


@dataclass(frozen=True, eq=False)
class SumToZero(Constraint):
    """Arrays that sum to zero along each of their last `axes` axes. Call it to change that number."""

    axes: int = 1

    def __call__(self, axes: int) -> SumToZero:
        return SumToZero(axes)

    @property
    def event_rank(self) -> int:
        return self.axes

    def check(self, x: Node) -> Node:
        valid = graph.literal(True)
        for axis in range(x.ndim - self.axes, x.ndim):
            scale = 1.0 + graph.reduce_sum(abs(x), [axis])
            valid &= all_of_last(abs(graph.reduce_sum(x, [axis])) < _TOLERANCE * scale, self.axes - 1)
        return valid

    def __str__(self) -> str:
        return f"an array that sums to zero along each of its last {self.axes} axes"


class LowerCholesky(_Matrix):
    def check(self, x: Node) -> Node:
        triangular = ops.equal(x, 0.0) | graph.data(np.tri(*x.shape[-2:], dtype=bool))
        return all_of_last(triangular & ops.is_finite(x), 2) & all_of_last(diagonal(x) > 0.0, 1)

    def __str__(self) -> str:
        return "a lower triangular matrix with a positive diagonal"


class CholeskyCorr(_Matrix):
    def check(self, x: Node) -> Node:
        return lower_cholesky.check(x) & all_of_last(abs(sum_of_last(x * x) - 1.0) <= _TOLERANCE, 1)

    def __str__(self) -> str:
        return "the lower Cholesky factor of a correlation matrix"


class PositiveDefinite(_Matrix):
    def check(self, x: Node) -> Node:
        scale = ops.sqrt(abs(diagonal(x)))
        scales = graph.reshape(scale, (*scale.shape, 1)) * graph.reshape(
            scale, (*x.shape[:-2], 1, x.shape[-1])
        )
        symmetric = all_of_last(abs(x - graph.swap_last_axes(x)) <= _TOLERANCE * scales, 2)
        return symmetric & all_of_last(diagonal(graph.cholesky(x)) > 0.0, 1)

    def __str__(self) -> str:
        return "a symmetric, positive definite matrix"


class Correlation(_Matrix):
    def check(self, x: Node) -> Node:
        return positive_definite.check(x) & all_of_last(abs(diagonal(x) - 1.0) <= _TOLERANCE, 1)

    def __str__(self) -> str:
        return "a correlation matrix"


class PackedCholesky(_Vector):
    """The lower triangle of a Cholesky factor, row by row, as `numpy.tril_indices` orders it."""

    @staticmethod
    def on_diagonal(length: int) -> np.ndarray:
        rows, columns = np.tril_indices(math.isqrt(2 * length))
        return np.asarray(rows == columns)

    def check(self, x: Node) -> Node:
        return all_of_last(ops.is_finite(x) & ((x > 0.0) | graph.data(~self.on_diagonal(x.shape[-1]))), 1)

    def __str__(self) -> str:
        return "a packed lower triangle with a positive diagonal"


def _bound(value: Value, missing: float) -> Node:
    node = graph.cast(to_node(missing if value is None else value), graph.FLOAT)
    if node.constant and node.args + node.shape == () and np.isinf(number := graph.evaluate([node])[0]):
        return graph.literal(float(number))
    return node


def interval(lower: Value, upper: Value, *, closed: bool | tuple[bool, bool] = False) -> Interval:
    """The numbers between two bounds. Each may be an array, symbolic, infinite or None.

    Examples
    --------
    >>> px.constraints.interval(0, 1).contains([0.5, 1.0]).tolist()
    [True, False]
    """
    low, high = _bound(lower, -math.inf), _bound(upper, math.inf)
    left, right = (closed, closed) if isinstance(closed, bool) else closed
    return Interval(low, high, (left and not is_infinite(low), right and not is_infinite(high)))


def greater_than(lower: Value, *, closed: bool = False) -> Interval:
    """The numbers above a bound."""
    return interval(lower, None, closed=closed)


def less_than(upper: Value, *, closed: bool = False) -> Interval:
    """The numbers below a bound."""
    return interval(None, upper, closed=closed)


def integer_interval(lower: Value, upper: Value) -> IntegerInterval:
    """The whole numbers from `lower` to `upper`, both included. None is no bound."""
    bounds = interval(lower, upper, closed=True)
    return IntegerInterval(bounds.lower, bounds.upper, bounds.closed)


def array(element: Constraint, rank: int = 1) -> Constraint:
    """`element`, with `rank` more axes in its event: `array(positive)` is a vector of positive numbers."""
    return Array(element, rank) if rank else element


def counts(total: Value) -> Counts:
    """Vectors of counts that sum to `total`."""
    return Counts(to_node(total))


real = interval(None, None)
extended_real = Interval(real.lower, real.upper, (True, True))
positive = greater_than(0)
nonnegative = greater_than(0, closed=True)
unit_interval = interval(0, 1, closed=True)
open_unit_interval = interval(0, 1)
circular = Circular(graph.literal(-math.pi), graph.literal(math.pi), (True, True))
integer = integer_interval(None, None)
nonnegative_integer = integer_interval(0, None)
positive_integer = integer_interval(1, None)
boolean = integer_interval(0, 1)
ordered = Ordered(real)
positive_ordered = Ordered(positive)
simplex = Simplex()
sum_to_zero = SumToZero()
lower_cholesky = LowerCholesky()
cholesky_corr = CholeskyCorr()
positive_definite = PositiveDefinite()
correlation = Correlation()
packed_cholesky = PackedCholesky()
