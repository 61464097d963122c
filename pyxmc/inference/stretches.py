"""Handing rows of the trace to the collector in the same stretches, in whatever pieces they arrive.

A Deterministic may round differently in a tile of another size, so the pieces must leave no mark on the result.
"""

from __future__ import annotations

import numpy as np

from pyxmc.inference.collecting import Collector


class Stretches:
    """`count` draws have arrived. Those from `first` on are of a stretch that is still open."""

    def __init__(self, collector: Collector, longest: int, width: int) -> None:
        chains, self._kept = collector.statistics["lp"].shape
        self.collector, self._longest = collector, longest
        self.first = self.count = 0
        self.shown = 0  # the draws that the collector has been given
        self._held = np.zeros((chains, 0, width))

    @property
    def room(self) -> int:
        """How many more draws the open stretch takes."""
        return min(self.first + self._longest, self._kept) - self.count

    @property
    def open_rows(self) -> np.ndarray:
        return self._held[:, : self.count - self.first]

    def add(self, rows: np.ndarray, background: bool = False) -> None:
        """With `background`, the rows may be read until the next call."""
        chains, draws, width = rows.shape
        held, closes = self.count - self.first, draws == self.room
        if held or not closes:
            if not self._held.size:
                self._held = np.empty((chains, min(self._longest, self._kept), width))
            self._held[:, held : held + draws] = rows
            rows, background = self._held[:, : held + draws], False
        self.count += draws
        if closes:
            self.collector.store(self.first, rows, background)
            self.first = self.shown = self.count

    def show(self) -> None:
        """Give the collector the open stretch's draws for the time being, and wait for it."""
        if self.shown < self.count:
            self.collector.store(self.shown, self.open_rows[:, self.shown - self.first :])
            self.shown = self.count
        self.collector.wait()

    def rescue(self, rows: np.ndarray, background: bool = False) -> None:
        """Show the start of a piece that may never arrive."""
        self.show()
        self.collector.store(self.count, rows, background)
        self.shown = self.count + rows.shape[1]

    def reopen(self, count: int, open_rows: np.ndarray) -> None:
        """Go on from an earlier run, whose first `count` draws the collector has."""
        self.first = self.count = count - open_rows.shape[1]
        if 0 < open_rows.shape[1] < self.room:
            self.add(open_rows)
        else:  # with less memory, stretches are shorter
            self.first = self.count = count
        self.shown = count
