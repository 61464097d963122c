"""The Cholesky factorisation and triangular solves as loops."""

from __future__ import annotations

import math

from pyxmc.graph import Node
from pyxmc.loops import indices
from pyxmc.loops.builder import Builder
from pyxmc.loops.indices import Index, Position
from pyxmc.loops.ir import BOOL, F64, Value
from pyxmc.loops.storage import Array, Source


def lower_cholesky(b: Builder, node: Node, matrix: Source) -> Array:
    """Column by column, each from the columns before it, with the rows of a column in parallel."""
    size = node.shape[-1]
    result = Array.temporary(node.shape, contiguous=node.ndim - 2)
    column = Array.temporary((size,))
    with indices.nested_loops(b, node.shape[:-2]) as batch:
        factor = result.at(batch)
        definite = b.variable(b.constant(True, BOOL))
        with b.loop(0, size) as j:
            at_j = Index.over(j, size)
            with b.parallel(b.apply("subtract", size, j)) as loop:
                i = at_j + Index.over(loop.index, size)
                rest = b.variable(matrix((*batch, i, at_j)))
                with b.loop(0, j) as k:
                    at_k = Index.over(k, size)
                    product = b.apply("multiply", factor.load(b, (i, at_k)), factor.load(b, (at_j, at_k)))
                    b.assign(rest, b.apply("subtract", b.get(rest), product))
                column.store(b, (i,), b.get(rest))
            pivot = column.load(b, (at_j,))
            usable = b.apply("logical_and", b.apply("less", 0.0, pivot), b.apply("is_finite", pivot))
            b.assign(definite, b.apply("logical_and", b.get(definite), usable))
            root = b.apply("sqrt", pivot)
            with b.parallel(size) as loop:
                i = Index.over(loop.index, size)
                entry = b.apply("divide", column.load(b, (i,)), root)
                factor.store(b, (i, at_j), b.select(b.apply("less", loop.index, j), 0.0, entry))
        valid = b.get(definite)
        with b.parallel(size) as loop, b.loop(0, size) as j:
            position = (Index.over(loop.index, size), Index.over(j, size))
            factor.store(b, position, b.select(valid, factor.load(b, position), math.nan))
    return result


def lower_solve(b: Builder, node: Node, matrix: Source, right: Source) -> Array:
    """Substitution, row by row. In parallel run the right-hand sides, or for a few of them each row's sum."""
    size, count = node.shape[-2:]
    by_columns = count >= 4
    result = Array.temporary(node.shape, contiguous=node.ndim - (1 if by_columns else 2))

    def row(step: Value) -> Index:
        index = Index.over(step, size)
        return index * -1 + (size - 1) if node.attrs["transposed"] else index

    def entry(batch: Position, i: Index, k: Index) -> Value:
        return matrix((*batch, k, i) if node.attrs["transposed"] else (*batch, i, k))

    def known_term(batch: Position, i: Value, k: Value, column: Index) -> Value:
        return b.apply("multiply", entry(batch, row(i), row(k)), result.load(b, (*batch, row(k), column)))

    def finish(batch: Position, i: Value, column: Index, known: Value) -> None:
        rest = b.apply("subtract", right((*batch, row(i), column)), known)
        result.store(b, (*batch, row(i), column), b.apply("divide", rest, entry(batch, row(i), row(i))))

    with indices.nested_loops(b, node.shape[:-2]) as batch:
        if by_columns:
            with b.parallel(count) as loop, b.loop(0, size) as i:
                column = Index.over(loop.index, count)
                total = b.variable(b.constant(0.0, F64))
                with b.loop(0, i) as k:
                    b.assign(total, b.apply("add", b.get(total), known_term(batch, i, k, column)))
                finish(batch, i, column, b.get(total))
        else:
            with indices.nested_loops(b, (count,)) as (column,), b.loop(0, size) as i:
                with b.parallel(i) as loop:
                    known = b.reduce(loop, "sum", known_term(batch, i, loop.index, column))
                finish(batch, i, column, known)
    return result
