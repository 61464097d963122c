"""How many ticks the device is given at once. Desktop drivers kill a submission after about 2 s."""

from __future__ import annotations

_SECONDS = 0.1  # to aim for
_MOST_TICKS = 2**20
_MOST_GROWTH = 8.0
_STAGED_GROWTH = 4  # always the same, since each length is recorded once


class FusedPace:
    """The ticks of a fused shader's next dispatch."""

    def __init__(self) -> None:
        self.ticks, self._most = 1, _MOST_TICKS
        self._with_most_chains = 1

    def took(self, seconds: float, running: float) -> None:
        """`running` is the share of the chains that have not finished."""
        if not running:
            # The last few chains had the device to themselves. At their pace, all would take many times longer.
            self.ticks = min(self.ticks, self._with_most_chains)
            return
        self.ticks = max(1, min(int(self.ticks * min(_MOST_GROWTH, _SECONDS / seconds)), self._most))
        if running >= 0.5:
            self._with_most_chains = self.ticks

    def halve(self) -> None:
        """For good."""
        self.ticks = self._most = self.ticks // 2


class StagedPace:
    """The ticks of the next submission of stages."""

    def __init__(self, most: int) -> None:
        self.ticks, self._most = 1, most

    def took(self, seconds: float, finished: bool) -> None:
        if finished:
            self.ticks = 1  # the next stretch may be short, and a tick costs its dispatches even if idle
        elif seconds > 2 * _SECONDS:
            self.ticks = max(1, self.ticks // _STAGED_GROWTH)
        elif seconds * _STAGED_GROWTH < _SECONDS and self.ticks * _STAGED_GROWTH <= self._most:
            self.ticks *= _STAGED_GROWTH
