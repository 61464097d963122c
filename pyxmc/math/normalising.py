"""Sums of exponentials, and the probabilities that they normalise, without overflow."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pyxmc import graph
from pyxmc.errors import ModelError
from pyxmc.graph import Node, ops
from pyxmc.graph.structure import with_rank
from pyxmc.math.axes import Axes, one_axis, several_axes
from pyxmc.math.indexing import index_node, pick_along
from pyxmc.math.reductions import reduce
from pyxmc.math.tensor import Value, apply, from_node, to_node


def _shift(x: Node, axes: Sequence[int]) -> Node:
    """The maximum where it is finite. It cancels from every result, so it needs no derivative."""
    if x.size == 0:
        return graph.reduce_sum(x, axes)
    largest = graph.reduce_max(ops.stop_gradient(x), axes)
    return graph.where(ops.is_finite(largest), largest, 0.0)


def _shifted(x: Node, axes: Sequence[int]) -> Node:
    return x - graph.keep_axes(_shift(x, axes), x.shape, axes)


def _log_of_shifted_sum(x: Node, axes: Sequence[int]) -> Node:
    return ops.log(graph.reduce_sum(ops.exp(_shifted(x, axes)), axes))


def log_sum_exp(x: Node, axes: Sequence[int]) -> Node:
    """`logsumexp` of a node over non-negative axes."""
    return _log_of_shifted_sum(x, axes) + _shift(x, axes)


def logsumexp(a: Value, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """`log(sum(exp(a)))` over some axes, or over all.

    Examples
    --------
    >>> px.math.logsumexp([[1000.0, 1000.0], [-np.inf, -np.inf]], axis=1)
    array([1000.69314718,          -inf])
    """
    return reduce(log_sum_exp, a, axis, keepdims)


def softmax(x: Value, axis: Axes = None) -> Value:
    """`exp(x)` scaled to sum to 1. As in SciPy, that is over the whole array unless `axis` is given.

    Examples
    --------
    >>> px.math.softmax([[0.0, 0.0], [0.0, -np.inf]], axis=-1)
    array([[0.5, 0.5],
           [1. , 0. ]])
    """

    def normalised(node: Node) -> Node:
        axes = several_axes(axis, node.ndim)
        weights = ops.exp(_shifted(node, axes))
        return weights / graph.keep_axes(graph.reduce_sum(weights, axes), node.shape, axes)

    return apply(normalised, x)


def log_softmax(x: Value, axis: Axes = None) -> Value:
    """The logarithm of `softmax`, which stays finite where that underflows."""

    def normalised(node: Node) -> Node:
        axes = several_axes(axis, node.ndim)
        return _shifted(node, axes) - graph.keep_axes(_log_of_shifted_sum(node, axes), node.shape, axes)

    return apply(normalised, x)


def sparse_cross_entropy(logits: Value, labels: Value) -> Value:
    """Minus the log probability of each label.

    Parameters
    ----------
    logits
        Log probabilities up to a constant, with the classes along the last axis.
    labels
        Classes from 0, one for each row of `logits`. One row of logits may serve for all labels.

    Examples
    --------
    >>> px.math.sparse_cross_entropy(np.log([[0.5, 0.5], [0.9, 0.1]]), [0, 1])
    array([0.69314718, 2.30258509])
    """
    x = to_node(logits)
    classes = index_node(labels, x.shape[one_axis(-1, x.ndim)])
    rows = graph.broadcast_shapes(x.shape[:-1], classes.shape)
    if math.prod(rows) > max(math.prod(x.shape[:-1]), classes.size):
        raise ModelError(
            f"Labels of shape {classes.shape} do not match the rows of logits of shape {x.shape}."
        )
    ndim = len(rows) + 1
    x, column = with_rank(x, ndim), with_rank(graph.reshape(classes, (*classes.shape, 1)), ndim)
    picked = graph.reshape(pick_along(x, column, ndim - 1), rows)
    last = [ndim - 1]
    return from_node(_log_of_shifted_sum(x, last) - (picked - _shift(x, last)), [logits, labels])
