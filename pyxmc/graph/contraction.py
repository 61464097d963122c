"""The product of two arrays summed over shared axes: every dot product, matrix product and einsum."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pyxmc.errors import ModelError
from pyxmc.graph import elementwise as ops
from pyxmc.graph.factors import factored
from pyxmc.graph.node import FLOAT, Node, Op, make
from pyxmc.graph.reductions import reduce_sum
from pyxmc.graph.structure import full, reshape, transpose

type Labels = tuple[int, ...]
type Subscripts = tuple[Labels, Labels, Labels]


def contract(a: Node, b: Node, subscripts: Sequence[Sequence[int]], zero_wins: bool = False) -> Node:
    """An einsum of two operands, with integer labels for the axes of `a`, of `b` and of the result.

    No label repeats within one array, and each is in at least two of the three. With `zero_wins` the
    products are those of `scale`.
    """
    a, b = ops.cast(a, FLOAT), ops.cast(b, FLOAT)
    numbers: dict[int, int] = {}
    left, right, out = (tuple(numbers.setdefault(k, len(numbers)) for k in labels) for labels in subscripts)
    lengths = dict(zip(left, a.shape, strict=True))
    if any(lengths.setdefault(label, n) != n for label, n in zip(right, b.shape, strict=True)):
        raise ModelError(f"The shapes {a.shape} and {b.shape} do not match along the axes of their product.")
    shape = tuple(lengths[label] for label in out)
    if a.size == 0 or b.size == 0:
        return full(shape, 0.0)
    canonical = (left, right, out)
    if all(length == 1 for label, length in lengths.items() if label not in out):
        return as_sum_of_products(a, b, canonical, zero_wins)
    return factored(
        lambda x, y: make(CONTRACT, (x, y), shape, FLOAT, subscripts=canonical, zero_wins=zero_wins),
        a,
        b,
        multiplies=not zero_wins,
    )


def as_sum_of_products(a: Node, b: Node, subscripts: Subscripts, zero_wins: bool) -> Node:
    """The same contraction, spelled with a broadcast product and a sum."""
    left, right, out = subscripts
    order = out + tuple(label for label in left if label not in out)

    def aligned(x: Node, labels: Labels) -> Node:
        moved = transpose(x, [labels.index(label) for label in order if label in labels])
        return reshape(
            moved, tuple(x.shape[labels.index(label)] if label in labels else 1 for label in order)
        )

    product = (ops.scale if zero_wins else ops.multiply)(aligned(a, left), aligned(b, right))
    return reduce_sum(product, range(len(out), len(order)))


def matmul(a: Node, b: Node, zero_wins: bool = False) -> Node:
    """The matrix product over the last two axes of arrays with the same leading axes."""
    batch = tuple(range(3, a.ndim + 1))
    return contract(a, b, ((*batch, 0, 1), (*batch, 1, 2), (*batch, 0, 2)), zero_wins)


def _contract(a: np.ndarray, b: np.ndarray, subscripts: Subscripts, zero_wins: bool) -> np.ndarray:
    left, right, out = subscripts
    lengths = dict(zip(left + right, a.shape + b.shape, strict=True))
    batch = [label for label in out if label in left and label in right]
    rows = [label for label in left if label not in right]
    columns = [label for label in right if label not in left]
    summed = [label for label in left if label not in out]

    def grouped(x: np.ndarray, labels: Labels, *groups: list[int]) -> np.ndarray:
        moved = x.transpose([labels.index(label) for group in groups for label in group])
        return moved.reshape([math.prod(lengths[label] for label in group) for group in groups])

    x, y = grouped(a, left, batch, rows, summed), grouped(b, right, batch, summed, columns)
    product = x @ y
    if zero_wins and np.isnan(product).any():
        for row in range(x.shape[1]):
            product[:, row] = ops.scale.evaluate(x[:, row, :, None], y).sum(axis=1)
    labels = batch + rows + columns
    return product.reshape([lengths[label] for label in labels]).transpose([labels.index(k) for k in out])


CONTRACT = Op("contract", _contract, contract)
