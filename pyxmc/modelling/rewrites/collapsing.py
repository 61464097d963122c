"""Identical rows of a likelihood, as one row with a count."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from pyxmc import graph
from pyxmc.graph import Node, ops
from pyxmc.graph.reductions import SUM
from pyxmc.graph.rows import find_rows
from pyxmc.modelling.evaluation import evaluate_at
from pyxmc.modelling.rewrites.cost import operations, pays

_SMALLEST_BUCKET = 8
_SCREENED_ROWS = 4096  # with more, a sample is searched for repeats first
_SORTING = 200  # operations a row
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so multiplying by it loses nothing


def collapse_rows(total: Node, length: int) -> Node | None:
    """The total of a term of `length` rows, summed over distinct rows; None if that is wrong or dearer."""
    sums = _sums_over_rows(total, length)
    if not sums or (rows := find_rows([node.args[0] for node in sums])) is None:
        return None
    values = evaluate_at([node for node, _ in rows.columns], {})
    tables = [np.moveaxis(value, axis, 0) for value, (_, axis) in zip(values, rows.columns, strict=True)]
    if (distinct := _distinct(tables, length)) is None:
        return None
    firsts, counts = distinct
    # A power of two, so that other data of the same shape are likely to need the same code.
    bucket = max(_SMALLEST_BUCKET, 1 << (len(firsts) - 1).bit_length())
    before = operations(sums, rows.shared())
    if not pays(before, (before / length + 2 * len(sums)) * bucket, _SORTING * length):
        return None
    padding = np.zeros(
        bucket - len(firsts), np.intp
    )  # they repeat a row, so they pass any check that it does
    chosen, weights = np.concatenate([firsts, padding]), graph.data(np.concatenate([counts, padding]))
    columns = {
        along: graph.data(value.take(chosen, along[1]))
        for along, value in zip(rows.columns, values, strict=True)
    }
    shorter = [_counted(node, weights) for node in rows.with_columns(columns, bucket)]
    return graph.substitute([total], dict(zip(sums, shorter, strict=True)))[0]


def _sums_over_rows(total: Node, length: int) -> list[Node]:
    """The outermost ones. `graph.total` has already moved out of them whatever it could."""
    sums = {
        node
        for node in graph.topological_order([total])
        if node.op is SUM and node.shape == () and not node.constant and node.args[0].shape[0] == length
    }
    outside = graph.topological_order([total], sums)
    read = dict.fromkeys([total, *(arg for node in outside for arg in node.args)])
    return [node for node in read if node in sums]


def _counted(terms: Node, counts: Node) -> Node:
    counts = graph.reshape(counts, counts.shape + (1,) * (terms.ndim - 1))
    # The product alone would be NaN where the padding has density zero.
    return graph.reduce_sum(ops.select(ops.equal(counts, 0.0), 0.0, counts * terms))


def _distinct(tables: list[np.ndarray], length: int) -> tuple[np.ndarray, np.ndarray] | None:
    """The first of each kind of row and how many there are of it, or None if few rows repeat."""
    if length > _SCREENED_ROWS:
        # If half the rows were repeats, this many would hold some 32 equal pairs or more.
        size = 8 * math.isqrt(length)
        sample = np.random.default_rng(0).choice(length, size, replace=False)
        if len(np.unique(_hashes([table[sample] for table in tables], size))) == size:
            return None
    hashes = _hashes(tables, length)
    _, firsts, kinds, counts = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    if len(firsts) == length:
        return None
    same = all(np.array_equal(bits[firsts][kinds], bits) for bits in _bits(tables))  # hashes can collide
    return (firsts, counts) if same else None


def _hashes(tables: list[np.ndarray], length: int) -> np.ndarray:
    hashes = np.zeros(length, np.uint64)
    for bits in _bits(tables):
        hashes ^= bits
        hashes ^= hashes >> np.uint64(32)
        hashes *= _MIXER
    return hashes


def _bits(tables: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Each column as integers, in which NaN equals itself and the two zeros differ."""
    for table in tables:
        for column in table.reshape(len(table), -1).T:
            yield column.astype(np.float64, copy=False).view(np.uint64)
