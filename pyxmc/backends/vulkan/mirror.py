"""The host's copy of parts of a buffer, so that many small reads and writes take few submissions."""

from __future__ import annotations

import math

import numpy as np

from pyxmc.backends.vulkan.spanning import Storage

_WHOLE_UP_TO = 2**18  # bytes, which move in about the time that a submission takes


class Mirror:
    """The buffer is a run of blocks of doubles, each of the given shape."""

    def __init__(self, buffer: Storage, shape: tuple[int, ...]) -> None:
        self._buffer, self._size = buffer, math.prod(shape)
        count = buffer.nbytes // 8 // self._size
        self._copy = np.empty((count, *shape))  # its pages cost nothing until they are used
        self._known, self._changed = np.zeros((2, count), bool)

    def blocks(self, first: int, count: int, changing: bool = False, fetched: bool = True) -> np.ndarray:
        """A view, until `hand_over`. Only a caller that overwrites all of it may leave it not `fetched`."""
        span = slice(first, first + count)
        if fetched and not self._known[span].all():
            wanted = np.full(len(self._known), self._buffer.nbytes <= _WHOLE_UP_TO)
            wanted[span] = True
            for start, stop in _runs(wanted & ~self._known):
                self._buffer.read_into(self._copy[start:stop], 8 * start * self._size)
            self._known |= wanted
        self._known[span] = True
        self._changed[span] |= changing
        return self._copy[span]

    def hand_over(self) -> None:
        """Before the device changes the buffer."""
        self.send()
        self._known[:] = False

    def send(self) -> None:
        runs = _runs(self._changed)
        if runs and self._buffer.nbytes <= _WHOLE_UP_TO and self._known.all():
            runs = [(runs[0][0], runs[-1][1])]
        for start, stop in runs:
            self._buffer.write(self._copy[start:stop], 8 * start * self._size)
        self._changed[:] = False


def _runs(flags: np.ndarray) -> list[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
