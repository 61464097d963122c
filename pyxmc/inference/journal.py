"""Resuming warm-up by playing it again.

The host's part of warm-up is a function of what the chains report. So no state of the host is saved: the journal
holds the chains' state and trace after each stretch, and a resumed run gets those back without waiting for them.
"""

from __future__ import annotations

import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from pyxmc.backends import Chains
from pyxmc.inference import pacing
from pyxmc.inference.nuts import NUTS
from pyxmc.inference.nuts.state import BETWEEN_DRAWS, LASTING_VECTORS, Chain
from pyxmc.loops.records import fields_of
from pyxmc.version import __version__

_FIELDS = (*(name for name, field in fields_of(Chain).items() if not field.axes), *LASTING_VECTORS)


@dataclass(frozen=True)
class Entry:
    """How far the chains had got in one stretch."""

    number: int
    orders: int  # a checksum of all that the host had told them. If it now says something else, the entry is void.
    draws: int
    first_row: int
    rows: np.ndarray  # of the trace, from `first_row` on
    fields: dict[str, np.ndarray]


class Journal(Protocol):
    def entries(self) -> Sequence[Entry]:
        """One for each stretch of an earlier run, with all of its rows. The last may be unfinished."""

    def is_due(self) -> bool:
        """Whether it wants an entry of a stretch that is unfinished."""

    def add(self, entry: Entry, finished: bool) -> None: ...

    def reject(self, number: int) -> None:
        """The entries from this one on are of no use."""


class JournalledChains:
    """Chains in warm-up, which pause between draws so that they can be written to a journal."""

    def __init__(self, chains: Chains, journal: Journal) -> None:
        self._chains, self._journal = chains, journal
        self.device, self.layout = chains.device, chains.layout
        self.average = getattr(chains, "average", None)
        self._earlier = list(journal.entries())
        self._orders = zlib.crc32(f"{__version__} {_FIELDS}".encode())
        self._number = -1  # of the stretch
        self._first = self._draws = self._thin = self._done = self._piece = self._rows_added = 0
        self._begun, self._piece_start = False, 0.0
        self._replayed: np.ndarray | None = None  # the stretch's first rows, which the chains' trace lacks

    def configure(self, **settings: Any) -> None:
        self._note(settings)
        self._chains.configure(**settings)
        if "until_draw" in settings:
            self._first, self._thin = settings["first_draw"], settings["thin"]
            self._draws, self._begun = settings["until_draw"] - self._first, False

    def write(self, **fields: Any) -> None:
        self._note(fields)
        self._chains.write(**fields)

    def read(self, field: str) -> np.ndarray:
        return self._chains.read(field)

    def trace(self, rows: int) -> np.ndarray:
        trace = self._chains.trace(rows)
        if self._replayed is not None:
            trace = trace.copy(order="K")  # sums over the rows would round otherwise in another order
            trace[:, : self._replayed.shape[1]] = self._replayed[:, :rows]
        return trace

    def close(self) -> None:
        self._chains.close()

    def run(self) -> bool:
        if not self._begun and self._begin():
            return True
        if not self._chains.run():
            return False
        self._done += self._piece
        finished, seconds = self._done == self._draws, time.perf_counter() - self._piece_start
        if finished or self._journal.is_due():
            self._add(finished)
        if not finished:
            self._aim(pacing.next_piece(self._piece, seconds, pacing.SECONDS_A_PIECE))
        return finished

    def _note(self, values: dict[str, Any]) -> None:
        for name, value in values.items():
            self._orders = zlib.crc32(name.encode() + np.asarray(value, float).tobytes(), self._orders)

    def _begin(self) -> bool:
        """Take what the earlier run did of this stretch, and say whether that was all of it."""
        self._number += 1
        self._begun, self._done, self._rows_added, self._replayed = True, 0, 0, None
        if self._earlier and not self._fits(self._earlier[0]):
            self._journal.reject(self._number)
            self._earlier.clear()
        if self._earlier:
            entry = self._earlier.pop(0)
            self._chains.write(**entry.fields)
            self._done, self._replayed, self._rows_added = entry.draws, entry.rows, entry.rows.shape[1]
            if self._done == self._draws:
                return True
            self._earlier.clear()
        self._aim(1)  # one stretch's trees may be far longer than the last one's
        return False

    def _fits(self, entry: Entry) -> bool:
        """Machine code trusts a chain's draw and phase to find its row of the trace, so they are checked too."""
        chains, _, width = self._chains.trace(0).shape
        shapes = {
            name: (chains, width - NUTS.trace_prefix)[: 1 + (name in LASTING_VECTORS)] for name in _FIELDS
        }
        return (
            entry.orders == self._orders
            and 0 <= entry.draws <= self._draws
            and entry.rows.shape == (chains, 2 * (entry.draws // self._thin), width)
            and {name: values.shape for name, values in entry.fields.items()} == shapes
            and bool((entry.fields["draw"] == self._first + entry.draws).all())
            and bool((entry.fields["phase"] == BETWEEN_DRAWS).all())
        )

    def _aim(self, draws: int) -> None:
        self._piece, self._piece_start = min(draws, self._draws - self._done), time.perf_counter()
        self._chains.configure(until_draw=self._first + self._done + self._piece)

    def _add(self, finished: bool) -> None:
        first, self._rows_added = self._rows_added, 2 * (self._done // self._thin)
        rows = self._chains.trace(self._rows_added)[:, first:].copy()
        fields = {name: self._chains.read(name) for name in _FIELDS}
        self._journal.add(Entry(self._number, self._orders, self._done, first, rows, fields), finished)
