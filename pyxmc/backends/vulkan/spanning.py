"""Storage that is too large for one binding, as several buffers end to end."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from pyxmc.backends.vulkan.runtime import Device, DeviceBuffer


def piece_sizes(nbytes: int, limit: int) -> list[int]:
    """All but the last are the same power of two, so that a shader finds an element with a shift."""
    if nbytes <= limit:
        return [nbytes]
    piece = 1 << (limit.bit_length() - 1)
    return [min(piece, nbytes - start) for start in range(0, nbytes, piece)]


class Spanning:
    """What the host needs of a `DeviceBuffer`, for several."""

    def __init__(self, device: Device, sizes: list[int]) -> None:
        self.pieces = [device.allocate(nbytes) for nbytes in sizes]
        self.nbytes = sum(sizes)

    def _parts(self, array: np.ndarray, offset: int) -> Iterator[tuple[DeviceBuffer, np.ndarray, int]]:
        rest = array.reshape(-1).view(np.uint8)
        while rest.size:
            number, start = divmod(offset, self.pieces[0].nbytes)
            part, rest = np.split(rest, [self.pieces[0].nbytes - start])
            yield self.pieces[number], part, start
            offset += part.size

    def write(self, array: np.ndarray, offset_bytes: int = 0) -> None:
        for piece, part, start in self._parts(np.ascontiguousarray(array), offset_bytes):
            piece.write(part, start)

    def read_into(self, array: np.ndarray, offset_bytes: int) -> None:
        for piece, part, start in self._parts(array, offset_bytes):
            piece.read_into(part, start)

    def read(self, offset_bytes: int, count: int) -> np.ndarray:
        self.read_into(values := np.empty(count), offset_bytes)
        return values

    def borrow(self, count: int) -> np.ndarray:
        return self.read(0, count)

    def expect_borrowing(self) -> None:
        """So much is always copied."""

    def free(self) -> None:
        for piece in self.pieces:
            piece.free()


type Storage = DeviceBuffer | Spanning


def allocate(device: Device, nbytes: int, limit: int) -> Storage:
    return device.allocate(nbytes) if nbytes <= limit else Spanning(device, piece_sizes(nbytes, limit))


def buffers_of(storage: Storage) -> list[DeviceBuffer]:
    return storage.pieces if isinstance(storage, Spanning) else [storage]
