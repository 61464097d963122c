"""Large arrays that nothing can change, so that a model, its graph and its compiled code share one copy."""

from __future__ import annotations

import math

import numpy as np

from pyxmc.graph.node import longest_axis

LARGE = 1 << 18  # elements, from which an array is shared

_CACHE_LINE = 64  # bytes
_SHORTEST_PADDED = 16  # rows
_SHORTEST_STAGGERED = 512
_BLOCK_ELEMENTS = 1 << 15  # transposed at a time, which then stay in the cache


class _Owner:
    """Lends its memory for reading only. NumPy will not make such an array, or a view of it, writable."""

    def __init__(self, array: np.ndarray) -> None:
        self._array = array
        self.__array_interface__ = {**array.__array_interface__, "data": (array.ctypes.data, True)}


def in_memory_order(array: np.ndarray) -> np.ndarray:
    """The view with the longest axis last, ties going to the later. For a sealed array that axis is contiguous."""
    if array.ndim < 2:
        return array
    return np.moveaxis(array, longest_axis(array.shape), -1)


def pitch(shape: tuple[int, ...]) -> int:
    """The distance between columns, for an array of this shape whose last axis runs down them.

    Each starts on a cache line. And a long one ends half way between two multiples of 512 bytes, so that the
    same rows of many columns do not compete for a few sets of the cache.
    """
    length = shape[-1]
    if math.prod(shape) == length or length < _SHORTEST_PADDED:
        return length
    return length + -length % 8 if length < _SHORTEST_STAGGERED else length + (32 - length) % 64


def seal(array: np.ndarray, dtype: type | np.dtype | None = None) -> np.ndarray:
    """The array if it is sealed, else a sealed copy. Its longest axis, along which loops run, has stride 1."""
    dtype = array.dtype if dtype is None else np.dtype(dtype)
    source = in_memory_order(array)
    padded = (*source.shape[:-1], pitch(source.shape))
    strides = [math.prod(padded[axis + 1 :]) * dtype.itemsize for axis in range(source.ndim)]
    laid_out = all(n == 1 or a == b for n, a, b in zip(source.shape, source.strides, strides, strict=True))
    if array.dtype == dtype and laid_out and isinstance(_owner(array), _Owner):
        return array
    size = math.prod(padded) * dtype.itemsize
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    copy = memory[start : start + size].view(dtype).reshape(padded)[..., : source.shape[-1]]
    step = max(256, _BLOCK_ELEMENTS * source.shape[-1] // source.size)
    for first in range(0, source.shape[-1], step):
        copy[..., first : first + step] = source[..., first : first + step]
    return np.moveaxis(np.asarray(_Owner(copy)), -1, longest_axis(array.shape))


def _owner(array: np.ndarray) -> object:
    owner: object = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return owner
