"""Putting the cotangents of an array's slices back together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from pyxmc.graph import Node, Shape, concatenate, flip, full, reshape, slice_axis, stack, zeros_like
from pyxmc.graph.structure import with_length


@dataclass(frozen=True)
class SlicePiece:
    """A cotangent that covers one run of positions along an axis, and is zero elsewhere."""

    axis: int
    start: int
    values: Node

    @property
    def stop(self) -> int:
        return self.start + self.values.shape[self.axis]


def piece_of(values: Node, axis: int, start: int, step: int) -> SlicePiece:
    length = values.shape[axis]
    if step < 0:
        values, start, step = flip(values, axis), start + step * (length - 1), -step
    if step > 1:
        spaced = stack([values, *[zeros_like(values)] * (step - 1)], axis + 1)
        spaced = reshape(spaced, with_length(values.shape, axis, length * step))
        values = slice_axis(spaced, axis, 0, (length - 1) * step + 1)
    return SlicePiece(axis, start, values)


def assemble(shape: Shape, pieces: Sequence[SlicePiece]) -> list[Node]:
    """Arrays whose sum is that of the pieces.

    Pieces that do not overlap share one concatenation. Padding each by itself would make the gradient of n
    single elements cost n squared.
    """
    layers: list[list[SlicePiece]] = []
    for piece in sorted(pieces, key=lambda piece: (piece.axis, piece.start)):
        for layer in layers:
            if layer[-1].axis == piece.axis and layer[-1].stop <= piece.start:
                layer.append(piece)
                break
        else:
            layers.append([piece])
    return [_joined(shape, layer) for layer in layers]


def _joined(shape: Shape, layer: list[SlicePiece]) -> Node:
    axis, position, parts = layer[0].axis, 0, []
    for piece in layer:
        parts += [full(with_length(shape, axis, piece.start - position), 0.0), piece.values]
        position = piece.stop
    return concatenate(*parts, full(with_length(shape, axis, shape[axis] - position), 0.0), axis=axis)
