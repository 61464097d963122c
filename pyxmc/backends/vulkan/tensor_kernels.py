"""The large array operations that have hand-written shaders: matrix products, transposes and scatters."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from pyxmc import graph
from pyxmc.backends.vulkan.expressions import THREE
from pyxmc.backends.vulkan.fitting import most_iterations
from pyxmc.backends.vulkan.handwritten import run_handwritten
from pyxmc.backends.vulkan.runtime import Device, DeviceBuffer, DeviceInfo
from pyxmc.graph import Node
from pyxmc.graph.contraction import CONTRACT
from pyxmc.graph.gather import SCATTER_ADD, valid_index_mask
from pyxmc.graph.structure import TRANSPOSE

_LEAST_ELEMENTS = 2**14  # below which an operation is better fused with its neighbours
_SHORTEST_SIDE = 16
_ITERATIONS_A_TERM = 48  # of a thread in a matrix product, at worst
_PIECE = 64  # the terms of a scatter that one thread adds
_PRODUCT_TILE, _TRANSPOSE_TILE, _THREADS = 64, 32, 128  # as in the shaders


@dataclass(frozen=True)
class Call:
    """`run` takes the operands' buffers and returns one of `shape`, which `finish` makes the operation's value."""

    shader: str
    operands: tuple[Node, ...]
    run: Callable[..., DeviceBuffer]
    shape: graph.Shape
    finish: Callable[[Node], Node] = lambda result: result


def kernel_for(node: Node, info: DeviceInfo, is_output: bool) -> Call | None:
    """Only a transpose that is an output must be moved. Any other is a change of index in what reads it."""
    rule = None if node.op is TRANSPOSE and not is_output else _RULES.get(node.op)
    if rule is None or node.constant or 8 * max(x.size for x in (node, *node.args)) > info.max_binding_bytes:
        return None
    return rule(node, info)


def _tiles(shape: Sequence[int], side: int) -> int:
    return math.prod(shape[:-2]) * -(-shape[-2] // side) * -(-shape[-1] // side)


def _product(node: Node, info: DeviceInfo) -> Call | None:
    left, right, out = node.attrs["subscripts"]
    lengths = dict(zip(left + right, node.args[0].shape + node.args[1].shape, strict=True))
    batch = [label for label in out if label in left and label in right]
    rows, columns = ([label for label in out if label not in other] for other in (right, left))
    summed = [label for label in left if label not in out]
    count, height, width, depth = (
        math.prod(lengths[k] for k in group) for group in (batch, rows, columns, summed)
    )
    if node.size < _LEAST_ELEMENTS or min(height, width, depth) < _SHORTEST_SIDE:
        return None
    if depth * _ITERATIONS_A_TERM > most_iterations(info):
        return None

    def held(x: Node, labels: Sequence[int], first: list[int], second: list[int]) -> tuple[Node, bool]:
        """As matrices, and whether they are transposed, which is chosen so that nothing need be moved."""
        turned = graph.transpose(x, [labels.index(label) for label in (*batch, *second, *first)])
        plain = graph.transpose(x, [labels.index(label) for label in (*batch, *first, *second)])
        return (turned, True) if plain.op is TRANSPOSE and turned.op is not TRANSPOSE else (plain, False)

    a, a_turned = held(node.args[0], left, rows, summed)
    b, b_turned = held(node.args[1], right, summed, columns)
    numbers = (height, width, depth, a_turned, b_turned, node.attrs["zero_wins"], THREE)
    tiles = _tiles((count, height, width), _PRODUCT_TILE)
    order, shader = batch + rows + columns, "matrix_product.comp"
    return Call(
        shader,
        (a, b),
        lambda device, *sources: run_handwritten(device, shader, sources, node.size, tiles, *numbers),
        tuple(lengths[label] for label in order),
        lambda result: graph.transpose(result, [order.index(label) for label in out]),
    )


def _transpose(node: Node, info: DeviceInfo) -> Call | None:
    (x,), last, shader = node.args, node.ndim - 1, "transpose.comp"
    swaps_last_two = node.attrs["axes"] == (*range(last - 1), last, last - 1)
    if not swaps_last_two or node.dtype is not graph.FLOAT or x.size < _LEAST_ELEMENTS:
        return None
    if min(x.shape[-2:]) < _SHORTEST_SIDE:
        return None
    tiles = _tiles(x.shape, _TRANSPOSE_TILE)
    return Call(
        shader,
        (x,),
        lambda device, source: run_handwritten(device, shader, [source], x.size, tiles, *x.shape[-2:]),
        node.shape,
    )


def _scatter(node: Node, info: DeviceInfo) -> Call | None:
    """Indices that are data are sorted once, when the function is compiled, and need no kernel."""
    updates, index = node.args
    if node.attrs["in_range"] or updates.size < _LEAST_ELEMENTS:
        return None
    run = partial(_add_rows, length=node.shape[0], width=updates.size // index.size)
    return Call("segment_sums.comp", node.args, run, node.shape)


def _add_rows(
    device: Device, rows: DeviceBuffer, index: DeviceBuffer, length: int, width: int
) -> DeviceBuffer:
    """The host sorts the indices, so that the sums have a fixed order. An invalid index adds nothing."""
    groups = index.read(0, index.nbytes // 8)
    valid = np.flatnonzero(valid_index_mask(groups, length))
    codes = groups[valid].astype(np.min_scalar_type(length))
    order, counts = valid[np.argsort(codes, kind="stable")], np.bincount(codes, minlength=length)

    def sums(sizes: np.ndarray) -> DeviceBuffer:
        table = np.concatenate([[0], np.cumsum(sizes), order]).astype(np.int32)
        (listed := device.allocate(table.nbytes)).write(table)
        size = len(sizes) * width
        return run_handwritten(
            device, "segment_sums.comp", [rows, listed], size, -(-size // _THREADS), len(sizes), width
        )

    while counts.max() > _PIECE:
        pieces = -(-counts // _PIECE)
        sizes = np.full(pieces.sum(), _PIECE)
        sizes[np.cumsum(pieces)[pieces > 0] - 1] = (counts[pieces > 0] - 1) % _PIECE + 1
        rows, order, counts = sums(sizes), np.arange(len(sizes)), pieces
    return sums(counts)


_RULES = {CONTRACT: _product, SCATTER_ADD: _scatter, TRANSPOSE: _transpose}
