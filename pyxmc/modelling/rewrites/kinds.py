"""Sorting the rows of some data into kinds, within which they are identical."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pyxmc import graph
from pyxmc.graph import Node
from pyxmc.graph.rows import Rows
from pyxmc.modelling.evaluation import evaluate_at

SORTING = 200  # operations a row

_SMALLEST_BUCKET = 8
_SCREENED_ROWS = 4096  # with more, a sample is searched for repeats first
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so multiplying by it loses nothing


@dataclass(frozen=True, eq=False)
class Kinds:
    """They are numbered in the order in which they first appear, so that sorted data stay sorted."""

    rows: Rows
    columns: list[np.ndarray]  # the values of those of `rows`
    firsts: np.ndarray  # the first row of each kind
    of_row: np.ndarray

    @property
    def bucket(self) -> int:
        """Their number, up to a power of two, so that other data are likely to need the same code."""
        return max(_SMALLEST_BUCKET, 1 << (len(self.firsts) - 1).bit_length())

    def outputs(self) -> list[Node]:
        """Those of `rows`, with a row for each kind. The padding repeats one, and so passes its checks."""
        chosen = self.firsts[np.minimum(np.arange(self.bucket), len(self.firsts) - 1)]
        columns = {
            along: graph.data(value.take(chosen, along[1]))
            for along, value in zip(self.rows.columns, self.columns, strict=True)
        }
        return self.rows.with_columns(columns, self.bucket)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """The sum over the rows of each kind, and zeros for the padding."""
        width = values.size // len(values)
        cells = self.of_row[:, None] * width + np.arange(width)
        sums = np.bincount(cells.ravel(), values.ravel(), self.bucket * width)
        return sums.reshape(self.bucket, *values.shape[1:])


def find_kinds(rows: Rows) -> Kinds | None:
    """None if few rows repeat."""
    length, values = rows.length, evaluate_at([node for node, _ in rows.columns], {})
    tables = [np.moveaxis(value, axis, 0) for value, (_, axis) in zip(values, rows.columns, strict=True)]
    if length > _SCREENED_ROWS:
        # If half the rows were repeats, this many would hold some 32 equal pairs or more.
        size = 8 * math.isqrt(length)
        sample = np.random.default_rng(0).choice(length, size, replace=False)
        if len(np.unique(_hashes([table[sample] for table in tables], size))) == size:
            return None
    _, firsts, of_row = np.unique(_hashes(tables, length), return_index=True, return_inverse=True)
    if len(firsts) == length:
        return None
    models = firsts[of_row]
    if not all(np.array_equal(bits[models], bits) for bits in _bits(tables)):  # hashes can collide
        return None
    order = np.argsort(firsts)
    return Kinds(rows, values, firsts[order], np.argsort(order)[of_row])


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
