"""JVP and transpose rules of the ops that move, reduce, contract and factorise arrays."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pyxmc import graph as g
from pyxmc.autodiff.forward import JVP_RULES, Tangent, add_tangents
from pyxmc.autodiff.reverse import TRANSPOSE_RULES, not_linear
from pyxmc.autodiff.slices import SlicePiece, piece_of
from pyxmc.graph import Node, gather, linalg, ops, reductions, structure
from pyxmc.graph.contraction import CONTRACT


def _linear_in_first(node: Node, tangents: Sequence[Tangent]) -> Tangent:
    return None if tangents[0] is None else node.op.build(tangents[0], *node.args[1:], **node.attrs)


def _concatenate(node: Node, tangents: Sequence[Tangent]) -> Node:
    parts = [g.zeros_like(x) if dx is None else dx for x, dx in zip(node.args, tangents, strict=True)]
    return g.concatenate(*parts, **node.attrs)


def _max(node: Node, tangents: Sequence[Tangent]) -> Node:
    (x,), axes = node.args, node.attrs["axes"]
    largest = ops.equal(x, g.keep_axes(node, x.shape, axes))
    return ops.scale(
        g.reduce_sum(g.where(largest, tangents[0], 0.0), axes), 1.0 / g.reduce_sum(largest, axes)
    )


def _contract(node: Node, tangents: Sequence[Tangent]) -> Tangent:
    (a, b), (da, db), subscripts = node.args, tangents, node.attrs["subscripts"]
    return add_tangents(
        None if da is None else g.contract(da, b, subscripts, zero_wins=True),
        None if db is None else g.contract(a, db, subscripts, zero_wins=True),
    )


def _lower(x: Node, strict: bool = False) -> Node:
    rows = g.reshape(g.arange(x.shape[-1]), (x.shape[-1], 1))
    columns = g.arange(x.shape[-1])
    return g.where(columns < rows if strict else columns <= rows, x, 0.0)


def _cholesky(node: Node, tangents: Sequence[Tangent]) -> Node:
    # dL = L Φ(L⁻¹ dA L⁻ᵀ), where Φ keeps the lower triangle and halves the diagonal.
    (change,) = tangents
    assert change is not None
    symmetric = _lower(change) + g.swap_last_axes(_lower(change, strict=True))
    whitened = g.solve_lower(node, g.swap_last_axes(g.solve_lower(node, symmetric)))
    return g.matmul(node, 0.5 * (_lower(whitened) + _lower(whitened, strict=True)), zero_wins=True)


def _solve_lower(node: Node, tangents: Sequence[Tangent]) -> Node:
    d_matrix, change = tangents
    if d_matrix is not None:
        system = g.swap_last_axes(_lower(d_matrix)) if node.attrs["transposed"] else _lower(d_matrix)
        change = add_tangents(change, -g.matmul(system, node, zero_wins=True))
    assert change is not None
    return g.solve_lower(node.args[0], change, **node.attrs)


for _op in (*structure.VIEWS, reductions.SUM, reductions.CUMSUM, gather.TAKE, gather.SCATTER_ADD):
    JVP_RULES[_op] = _linear_in_first
JVP_RULES.update(
    {
        structure.CONCATENATE: _concatenate,
        reductions.MAX: _max,
        CONTRACT: _contract,
        linalg.CHOLESKY: _cholesky,
        linalg.SOLVE_LOWER: _solve_lower,
    }
)


def _transpose_slice(node: Node, cotangent: Node, linear: Sequence[bool]) -> list[SlicePiece]:
    return [piece_of(cotangent, node.attrs["axis"], node.attrs["start"], node.attrs["step"])]


def _transpose_concatenate(node: Node, cotangent: Node, linear: Sequence[bool]) -> list[Node]:
    axis, start, parts = node.attrs["axis"], 0, []
    for arg in node.args:
        parts.append(g.slice_axis(cotangent, axis, start, arg.shape[axis]))
        start += arg.shape[axis]
    return parts


def _transpose_sum(node: Node, cotangent: Node, linear: Sequence[bool]) -> list[Node]:
    shape = node.args[0].shape
    return [g.broadcast(g.keep_axes(cotangent, shape, node.attrs["axes"]), shape)]


def _transpose_cumsum(node: Node, cotangent: Node, linear: Sequence[bool]) -> list[Node]:
    axis = node.attrs["axis"]
    return [g.flip(g.cumulative_sum(g.flip(cotangent, axis), axis), axis)]


def _transpose_take(node: Node, cotangent: Node, linear: Sequence[bool]) -> list[Tangent]:
    if linear[1]:
        raise not_linear(node)
    x, index = node.args
    rows = g.scatter_add(cotangent, index, x.shape[0])
    if node.attrs["in_range"]:
        return [rows, None]
    valid = gather.is_valid_index(index, x.shape[0])
    if valid.constant and g.evaluate([valid])[0].all():
        return [rows, None]
    # The NaN that a bad index read must show in the gradient too, unless an untaken branch passed over it.
    spoilt = g.reshape(g.where(valid, 0.0, np.nan), index.shape + (1,) * (x.ndim - 1))
    return [rows + g.reduce_sum(ops.scale(cotangent, spoilt)), None]


def _transpose_scatter_add(node: Node, cotangent: Node, linear: Sequence[bool]) -> list[Tangent]:
    if linear[1]:
        raise not_linear(node)
    return [g.take(cotangent, node.args[1]), None]


def _transpose_contract(node: Node, cotangent: Node, linear: Sequence[bool]) -> list[Tangent]:
    if all(linear):
        raise not_linear(node)
    left, right, out = node.attrs["subscripts"]
    if linear[0]:
        return [g.contract(cotangent, node.args[1], (out, right, left), zero_wins=True), None]
    return [None, g.contract(node.args[0], cotangent, (left, out, right), zero_wins=True)]


def _transpose_solve_lower(node: Node, cotangent: Node, linear: Sequence[bool]) -> list[Tangent]:
    if linear[0]:
        raise not_linear(node)
    solved = g.solve_lower(node.args[0], cotangent, not node.attrs["transposed"])
    # A zero cotangent stays zero even when the matrix, in an untaken branch, is NaN or singular.
    unused = ops.equal(g.reduce_sum(abs(cotangent), [cotangent.ndim - 2]), 0.0)
    # Only NaN is replaced: a cotangent that merely passes through zero still has a derivative.
    spoilt = g.keep_axes(unused, cotangent.shape, [cotangent.ndim - 2]) & ops.is_nan(solved)
    return [None, g.where(spoilt, 0.0, solved)]


TRANSPOSE_RULES.update(
    {
        structure.BROADCAST: lambda node, cotangent, linear: [cotangent],
        structure.RESHAPE: lambda node, cotangent, linear: [g.reshape(cotangent, node.args[0].shape)],
        structure.TRANSPOSE: lambda node, cotangent, linear: [
            g.transpose(cotangent, np.argsort(node.attrs["axes"]).tolist())
        ],
        structure.SLICE: _transpose_slice,
        structure.CONCATENATE: _transpose_concatenate,
        reductions.SUM: _transpose_sum,
        reductions.CUMSUM: _transpose_cumsum,
        gather.TAKE: _transpose_take,
        gather.SCATTER_ADD: _transpose_scatter_add,
        CONTRACT: _transpose_contract,
        linalg.SOLVE_LOWER: _transpose_solve_lower,
    }
)
