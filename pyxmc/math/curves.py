"""Curves that are given by a vector: polynomials, interpolation and convolution."""

from __future__ import annotations

import numpy as np

from pyxmc import graph
from pyxmc.errors import ModelError
from pyxmc.graph import Node
from pyxmc.math.indexing import index
from pyxmc.math.tensor import Value, apply, value_of


def _vector(x: Node, what: str) -> Node:
    if x.ndim != 1 or x.size == 0:
        raise ModelError(f"{what} must be a vector that is not empty, but it has shape {x.shape}.")
    return graph.cast(x, graph.FLOAT)


def polyval(p: Value, x: Value) -> Value:
    """The polynomial with coefficients `p`, the highest power first, at each `x`."""

    def horner(coefficients: Node, points: Node) -> Node:
        total = graph.broadcast(index(_vector(coefficients, "polyval's p"), 0), points.shape)
        for power in range(1, coefficients.size):
            total = total * points + index(coefficients, power)
        return total

    return apply(horner, p, x)


def interp(x: Value, xp: Value, fp: Value) -> Value:
    """The broken line through the points `(xp, fp)` at each `x`; level beyond the ends.

    `xp` must rise. If it does not, that is an error when it is constant and gives NaN when it is symbolic.

    Examples
    --------
    >>> px.math.interp([0.5, 3.0], [0.0, 1.0], [2.0, 4.0])
    array([3., 4.])
    """

    def line(points: Node, knots: Node, heights: Node) -> Node:
        knots, heights = _vector(knots, "interp's xp"), _vector(heights, "interp's fp")
        if knots.size != heights.size or knots.size < 2:
            raise ModelError(
                f"interp needs 2 or more xp and as many fp, not {knots.size} and {heights.size}."
            )
        disordered = graph.reduce_sum(~(index(knots, slice(-1)) < index(knots, slice(1, None)))) > 0.0
        if disordered.constant and value_of(disordered):
            raise ModelError("interp's xp must rise. Sort the points first.")
        first, last = index(knots, 0), index(knots, -1)
        points = graph.where(points < first, first, graph.where(points > last, last, points))
        piece = graph.reduce_sum(index(points, (..., None)) >= index(knots, slice(1, -1)), [points.ndim])
        left, right, low, high = (graph.take(v, piece + k) for v in (knots, heights) for k in (0, 1))
        return graph.where(disordered, np.nan, low + (points - left) / (right - left) * (high - low))

    return apply(line, x, xp, fp)


def convolve(a: Value, v: Value, mode: str = "full") -> Value:
    """The discrete convolution of two vectors. `mode` is "full", "same" or "valid".

    Examples
    --------
    >>> px.math.convolve([1.0, 0.0, 2.0], [1.0, 0.5])
    array([1. , 0.5, 2. , 1. ])
    """

    def convolved(*pair: Node) -> Node:
        short, long = sorted((_vector(x, "Each argument of convolve") for x in pair), key=lambda x: x.size)
        lags = short.size - 1
        spans = {
            "full": (0, long.size + lags),
            "same": (lags // 2, long.size),
            "valid": (lags, long.size - lags),
        }
        if mode not in spans:
            raise ModelError(f"convolve's mode is one of {list(spans)}, not {mode!r}.")
        start, length = spans[mode]
        border = graph.full((lags,), 0.0)
        windows = (start + lags + np.arange(length))[:, None] - np.arange(short.size)
        return graph.reduce_sum(index(graph.concatenate(border, long, border, axis=0), windows) * short, [1])

    return apply(convolved, a, v)
