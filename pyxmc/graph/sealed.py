"""Large arrays that nothing can change, so that a model, its graph and its compiled code share one copy."""

from __future__ import annotations

import numpy as np

LARGE = 1 << 18  # elements, from which an array is shared

_CACHE_LINE = 64  # bytes
_BLOCK_ELEMENTS = 1 << 15  # transposed at a time, which then stay in the cache


class _Owner:
    """Lends its memory for reading only. NumPy will not make such an array, or a view of it, writable."""

    def __init__(self, array: np.ndarray) -> None:
        self._array = array
        self.__array_interface__ = {**array.__array_interface__, "data": (array.ctypes.data, True)}


def in_memory_order(array: np.ndarray) -> np.ndarray:
    """The view with the longest axis last, ties going to the later. For a sealed array it is contiguous."""
    if array.ndim < 2:
        return array
    return np.moveaxis(array, _longest_axis(array), -1)


def seal(array: np.ndarray, dtype: type | np.dtype | None = None) -> np.ndarray:
    """The array if it is sealed, else a sealed copy. Its longest axis, along which loops run, has stride 1."""
    dtype = array.dtype if dtype is None else np.dtype(dtype)
    source = in_memory_order(array)
    if array.dtype == dtype and source.flags.c_contiguous and isinstance(_owner(array), _Owner):
        return array
    size = source.size * dtype.itemsize
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    copy = memory[start : start + size].view(dtype).reshape(source.shape)
    step = max(256, _BLOCK_ELEMENTS * source.shape[-1] // source.size)
    for first in range(0, source.shape[-1], step):
        copy[..., first : first + step] = source[..., first : first + step]
    return np.moveaxis(np.asarray(_Owner(copy)), -1, _longest_axis(array))


def _longest_axis(array: np.ndarray) -> int:
    return max(range(array.ndim), key=lambda axis: (array.shape[axis], axis))


def _owner(array: np.ndarray) -> object:
    owner: object = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return owner
