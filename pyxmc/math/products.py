"""Dot products, matrix products and einsum. All of them end in the graph's one contraction."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from pyxmc import graph
from pyxmc.errors import ModelError
from pyxmc.graph import Node
from pyxmc.graph.structure import with_rank
from pyxmc.math.axes import several_axes
from pyxmc.math.construction import diagonal_of
from pyxmc.math.tensor import Value, apply

# An array, and a label for each of its axes.
type Term = tuple[Node, list[int]]


def _without_repeats(x: Node, labels: list[int]) -> Term:
    """Axes that share a label, replaced by their diagonal."""
    for label in dict.fromkeys(labels):
        while labels.count(label) > 1:
            pair = [axis for axis, other in enumerate(labels) if other == label][:2]
            if x.shape[pair[0]] != x.shape[pair[1]]:
                raise ModelError(f"Axes {pair} of shape {x.shape} share a label but not a length.")
            others = [axis for axis in range(x.ndim) if axis not in pair]
            x = diagonal_of(graph.transpose(x, others + pair))
            labels = [*(labels[axis] for axis in others), label]
    return x, labels


def _summed_to(term: Term, needed: set[int]) -> Term:
    x, labels = term
    axes = [axis for axis, label in enumerate(labels) if label not in needed]
    return graph.reduce_sum(x, axes), [label for label in labels if label in needed]


def _contract_all(terms: Sequence[Term], output: Sequence[int]) -> Node:
    """The einsum of labelled arrays, a pair at a time, the cheapest first. Axes of length 1 broadcast."""
    shapes = " and ".join(str(x.shape) for x, _ in terms)
    terms = [_without_repeats(*term) for term in terms]
    lengths: dict[int, int] = {}
    for x, labels in terms:
        for label, length in zip(labels, x.shape, strict=True):
            if length != 1 and lengths.setdefault(label, length) != length:
                raise ModelError(f"The shapes {shapes} do not match along the axes of their product.")
    remaining: list[Term] = []
    for x, labels in terms:
        long = [(label, length) for label, length in zip(labels, x.shape, strict=True) if length != 1]
        remaining.append((graph.reshape(x, tuple(n for _, n in long)), [label for label, _ in long]))

    def cost(pair: tuple[int, int]) -> int:
        return math.prod(lengths[label] for label in {*remaining[pair[0]][1], *remaining[pair[1]][1]})

    while len(remaining) > 1:
        first, second = min(itertools.combinations(range(len(remaining)), 2), key=cost)
        b, a = remaining.pop(second), remaining.pop(first)
        needed = {*output, *(label for _, labels in remaining for label in labels)}
        a, b = _summed_to(a, needed | set(b[1])), _summed_to(b, needed | set(a[1]))
        kept = [label for label in dict.fromkeys([*output, *a[1], *b[1]]) if label in needed & {*a[1], *b[1]}]
        remaining.append((graph.contract(a[0], b[0], (a[1], b[1], kept)), kept))
    x, labels = _summed_to(remaining[0], set(output))
    ordered = graph.transpose(x, [labels.index(label) for label in output if label in labels])
    return graph.reshape(ordered, tuple(lengths.get(label, 1) for label in output))


def _labels(text: str, ndim: int) -> list[int]:
    """Letters as their codes, and the axes of an ellipsis as negative numbers counted from its end."""
    before, ellipsis, after = text.partition("...")
    hidden = ndim - len(before + after)
    if not all(map(str.isalpha, before + after)) or hidden < 0 or (hidden and not ellipsis):
        raise ModelError(f"The einsum subscripts {text!r} do not suit an array of {ndim} dimensions.")
    return [*map(ord, before), *range(-hidden, 0), *map(ord, after)]


def einsum(subscripts: str, *operands: Value, optimize: Any = None) -> Value:
    """NumPy's Einstein summation. The order of contraction is always chosen, whatever `optimize` is.

    Examples
    --------
    >>> px.math.einsum("i,ij,j->", [1.0, 2.0], np.eye(2), [3.0, 4.0])
    np.float64(11.0)
    """
    if not isinstance(subscripts, str):
        raise ModelError("einsum takes its subscripts first, as a string such as 'ij,j->i'.")
    inputs, arrow, result = subscripts.replace(" ", "").partition("->")
    if inputs.count(",") + 1 != len(operands):
        raise ModelError(f"The einsum subscripts {subscripts!r} do not suit {len(operands)} arrays.")

    def contracted(*nodes: Node) -> Node:
        terms = [(x, _labels(text, x.ndim)) for x, text in zip(nodes, inputs.split(","), strict=True)]
        used = [label for _, labels in terms for label in labels]
        hidden = {label for label in used if label < 0}
        if not arrow:
            return _contract_all(terms, sorted(hidden | {label for label in used if used.count(label) == 1}))
        output = _labels(result, len(result.replace("...", "")) + len(hidden))
        if len(set(output)) < len(output) or not set(output) <= set(used):
            raise ModelError(f"The result of {subscripts!r} repeats a label, or has one that no array has.")
        return _contract_all(terms, output)

    return apply(contracted, *operands)


def _dot_general(a: Node, b: Node, summed: Sequence[Any], batch: Sequence[Any] = ((), ())) -> Node:
    a_summed, a_batch = several_axes(summed[0], a.ndim), several_axes(batch[0], a.ndim)
    b_summed, b_batch = several_axes(summed[1], b.ndim), several_axes(batch[1], b.ndim)
    a_paired, b_paired = a_batch + a_summed, b_batch + b_summed
    lengths = [a.shape[axis] for axis in a_paired], [b.shape[axis] for axis in b_paired]
    if len(a_batch) != len(b_batch) or lengths[0] != lengths[1]:
        raise ModelError(f"The shapes {a.shape} and {b.shape} do not match along the axes of their product.")
    if len({*a_paired}) < len(a_paired) or len({*b_paired}) < len(b_paired):
        raise ModelError(f"An axis cannot be both summed, {summed}, and a batch axis, {batch}.")
    partners = dict(zip(b_paired, a_paired, strict=True))
    left, right = list(range(a.ndim)), [partners.get(axis, a.ndim + axis) for axis in range(b.ndim)]
    return graph.contract(a, b, (left, right, [*a_batch, *(k for k in left + right if k not in a_paired)]))


def dot_general(lhs: Value, rhs: Value, dimension_numbers: Sequence[Any]) -> Value:
    """JAX's general product. The result has the batch axes, then the other axes of `lhs` and of `rhs`.

    `dimension_numbers` is `((lhs_summed, rhs_summed), (lhs_batch, rhs_batch))`, each a sequence of axes.

    Examples
    --------
    >>> px.math.dot_general(np.ones((5, 2, 3)), np.ones((5, 3, 4)), (((2,), (1,)), ((0,), (0,)))).shape
    (5, 2, 4)
    """
    return apply(lambda a, b: _dot_general(a, b, *dimension_numbers), lhs, rhs)


def tensordot(a: Value, b: Value, axes: Any = 2) -> Value:
    """The product summed over the last `axes` axes of `a` and the first of `b`, or over two lists of axes."""
    summed = axes if isinstance(axes, list | tuple) else (range(-axes, 0), range(axes))
    return apply(lambda x, y: _dot_general(x, y, summed), a, b)


def _sparse_product(matrix: Any, right: Node) -> Node:
    if matrix.ndim != 2 or right.ndim not in (1, 2) or right.shape[0] != matrix.shape[1]:
        raise ModelError(f"The shapes {matrix.shape} and {right.shape} do not match for a sparse product.")
    weights = graph.data(matrix.data.reshape(-1, *[1] * (right.ndim - 1)))
    terms = weights * graph.take(right, graph.data(matrix.col))
    return graph.scatter_add(terms, graph.data(matrix.row), matrix.shape[0])


def dot(a: Value, b: Value) -> Value:
    """The product summed over the last axis of `a` and the last but one, or the only one, of `b`.

    `a` may be a SciPy sparse matrix, with a vector or a matrix as `b`.
    """
    if hasattr(a, "tocoo"):
        return apply(lambda right: _sparse_product(a.tocoo(), right), b)
    return apply(
        lambda x, y: _dot_general(x, y, (-1, max(y.ndim - 2, 0))) if x.ndim and y.ndim else x * y, a, b
    )


def outer(a: Value, b: Value) -> Value:
    """The product of each element of `a` with each of `b`, as a matrix."""
    return apply(lambda x, y: graph.reshape(x, (x.size, 1)) * graph.reshape(y, (y.size,)), a, b)


def inner(a: Value, b: Value) -> Value:
    """The product summed over the last axis of each."""
    return apply(lambda x, y: _dot_general(x, y, (-1, -1)) if x.ndim and y.ndim else x * y, a, b)


def kron(a: Value, b: Value) -> Value:
    """The Kronecker product: a block for each element of `a`, which is that element times `b`."""

    def blocks(x: Node, y: Node) -> Node:
        pairs = list(zip(with_rank(x, y.ndim).shape, with_rank(y, x.ndim).shape, strict=True))
        outside = graph.reshape(x, tuple(length for n, _ in pairs for length in (n, 1)))
        inside = graph.reshape(y, tuple(length for _, n in pairs for length in (1, n)))
        return graph.reshape(outside * inside, tuple(map(math.prod, pairs)))

    return apply(blocks, a, b)


def _matmul(a: Node, b: Node) -> Node:
    if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
        raise ModelError(f"The shapes {a.shape} and {b.shape} do not match for a matrix product.")
    rows, columns = [0] * (a.ndim > 1), [2] * (b.ndim > 1)
    left, right = [*range(2 - a.ndim, 0), *rows, 1], [*range(2 - b.ndim, 0), 1, *columns]
    return _contract_all([(a, left), (b, right)], [*range(2 - max(a.ndim, b.ndim), 0), *rows, *columns])


def matmul(a: Value, b: Value) -> Value:
    """`a @ b`: the matrix product over the last two axes. The leading axes broadcast."""
    return dot(a, b) if hasattr(a, "tocoo") else apply(_matmul, a, b)
