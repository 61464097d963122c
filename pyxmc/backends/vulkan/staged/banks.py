"""Packs a staged program's buffers into as few bindings as the device's limit on their size allows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from pyxmc.graph.limits import MOST_ELEMENTS
from pyxmc.loops import ir
from pyxmc.loops.ir import Buffer
from pyxmc.loops.records import round_up

_ALIGNMENT = 128  # bytes: a line of a GPU's cache

WORK_BANK, DATA_BANK = 0, 1  # the first of each kind


@dataclass(frozen=True)
class Address:
    """Chains are in groups of `lanes`, in which they take turns element by element. With 0 all share one copy."""

    bank: int
    start: int  # in elements
    size: int
    lanes: int

    def element(self, index: str) -> str:
        if not self.lanes:
            return f"{self.start} + {index}"
        first = f"chain / {self.lanes} * {self.size * self.lanes} + chain % {self.lanes}"
        return f"{self.start} + {first} + ({index}) * {self.lanes}"


class Banks:
    """An array lies within one bank. One that is too large for a binding gets its own, which spans several."""

    def __init__(self, chains: int, limit: int, reserved_data_bytes: int) -> None:
        self.sizes = [0, reserved_data_bytes]  # in bytes
        self.writable = [True, False]
        self.addresses: dict[Buffer, Address] = {}
        self._chains, self._limit = chains, min(limit, 4 * MOST_ELEMENTS)
        self._open = {True: WORK_BANK, False: DATA_BANK}
        self._data: dict[tuple[str, int], Address] = {}

    def _take(self, nbytes: int, writable: bool) -> tuple[int, int]:
        start = round_up(self.sizes[self._open[writable]], _ALIGNMENT)
        if start + nbytes > self._limit:
            self._open[writable], start = len(self.sizes), 0
            self.sizes.append(0)
            self.writable.append(writable)
        self.sizes[self._open[writable]] = start + nbytes
        return self._open[writable], start

    def add_work(self, buffer: Buffer, lanes: int) -> None:
        if buffer not in self.addresses:
            copies = round_up(self._chains, lanes) if lanes else 1
            bank, start = self._take(8 * buffer.size * copies, True)
            self.addresses[buffer] = Address(bank, start // 8, buffer.size, lanes)

    def add_data(self, placements: list[list[Any]], sizes: list[int]) -> list[list[Any]]:
        """Place the arrays of a `DataPool`, whose nodes have `sizes`. Returns [bank, *placement] for each."""
        moved = []
        for number, region, axis, offset in sorted(placements, key=lambda placement: placement[1]):
            width = 4 if region == ir.INDICES.name else 8
            bank, start = self._take(width * sizes[number], False)
            self._data[region, offset] = Address(bank, start // width, sizes[number], 0)
            moved.append([bank, number, region, axis, start // width])
        return moved

    def address(self, buffer: Buffer) -> Address | None:
        if buffer.region is ir.CONSTANTS or buffer.region is ir.INDICES:
            return self._data[buffer.region.name, buffer.offset]
        return self.addresses.get(buffer)
