"""Numbers held as the sum of two doubles, for the steps where 53 bits are too few.

Products are made exact by cutting their factors to 26 bits, so nothing depends on whether `multiply_add`
rounds once or twice. A product, quotient or root has about 75 good bits, and its low part may reach 2^-24 of
its high part. The exact sums are from Dekker, "A floating-point technique for extending the available
precision" (1971).
"""

from __future__ import annotations

from dataclasses import dataclass

from pyxmc.graph import Node, as_node, ops


@dataclass(frozen=True)
class Pair:
    """The number `high + low`. No operation may overflow, or underflow by an amount that matters."""

    high: Node
    low: Node

    @staticmethod
    def of(high: Node | float, low: Node | float = 0.0) -> Pair:
        return Pair(as_node(high), as_node(low))

    def rounded(self) -> Node:
        return self.high + self.low

    def normalised(self) -> Pair:
        """The same number, with a low part of at most half an ulp of the high part."""
        return ordered_sum(self.high, self.low)

    def plus_smaller(self, other: Pair) -> Pair:
        """The sum, more cheaply, if `ordered_sum` suits the high parts."""
        total = ordered_sum(self.high, other.high)
        return Pair(total.high, total.low + (self.low + other.low))

    def __neg__(self) -> Pair:
        return Pair(-self.high, -self.low)

    def __add__(self, other: Pair) -> Pair:
        total = exact_sum(self.high, other.high)
        return Pair(total.high, total.low + (self.low + other.low))

    def __sub__(self, other: Pair) -> Pair:
        return self + -other

    def __mul__(self, other: Pair) -> Pair:
        a, b = self._cut(), other._cut()
        return Pair(a.high * b.high, ops.multiply_add(a.high, b.low, a.low * other.rounded()))

    def __truediv__(self, other: Pair) -> Pair:
        inverse, divisor = 1.0 / other.rounded(), other._cut()
        high = ops.high_bits(self.rounded() * inverse)
        remainder = ops.multiply_add(-high, divisor.high, self.high) + self.low
        return Pair(high, ops.multiply_add(-high, divisor.low, remainder) * inverse)

    def sqrt(self) -> Pair:
        root = ops.sqrt(self.rounded())
        # Rounded, not cut: arcsinh needs the root of 1 + tiny to lead with 1, even if `sqrt` errs low.
        high = ops.high_bits(root * (1 + 2.0**-27))
        remainder = ops.multiply_add(-high, high, self.high) + self.low
        return Pair(high, remainder / ops.select(root > 0.0, root + high, 1.0))

    def _cut(self) -> Pair:
        high = ops.high_bits(self.high)
        return Pair(high, (self.high - high) + self.low)


def exact_sum(a: Node | float, b: Node | float) -> Pair:
    """The rounded sum, and its rounding error."""
    total = ops.add(a, b)
    from_b = total - a
    return Pair(total, (a - (total - from_b)) + (b - from_b))


def ordered_sum(a: Node | float, b: Node | float) -> Pair:
    """`exact_sum` in half the operations, if `a` is a multiple of the ulp of `b`: zero or larger, say."""
    total = ops.add(a, b)
    return Pair(total, b - (total - a))


def choose(condition: Node, if_true: Pair, if_false: Pair) -> Pair:
    return Pair(
        ops.select(condition, if_true.high, if_false.high), ops.select(condition, if_true.low, if_false.low)
    )
