"""The progress bar."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

_QUIET_SECONDS = 0.3  # a run that is over by then shows nothing, and does not pay for importing rich
_SECONDS_BETWEEN_UPDATES = 0.1


class ProgressBar:
    """A listener for a run, which draws on standard error."""

    def __init__(self, draws: int, tune: int | None, chains: int) -> None:
        self._totals = {True: tune, False: draws}
        self._chains = chains
        self._due = time.perf_counter() + _QUIET_SECONDS
        self._display: Any = None
        self._task: Any = None

    def __call__(self, warming_up: bool, count_draws: Callable[[], float]) -> None:
        if time.perf_counter() < self._due:
            return
        if self._display is None:
            self._open()
        stage = "Warming up" if warming_up else "Sampling"
        self._display.update(
            self._task,
            description=f"{stage} {self._chains} chain{'s' * (self._chains > 1)}",
            total=self._totals[warming_up],
            completed=count_draws(),
            refresh=True,
        )
        self._due = time.perf_counter() + _SECONDS_BETWEEN_UPDATES

    def _open(self) -> None:
        from rich import progress
        from rich.console import Console

        self._display = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            auto_refresh=False,
            # Rich would move the program's output to standard error, and overlapping bars would not move it back.
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._display.add_task("", total=None)
        self._display.start()

    def close(self, finished: bool) -> None:
        if self._display is not None:
            if finished:
                draws = self._totals[False]
                self._display.update(self._task, description="Sampled", total=draws, completed=draws)
            self._display.stop()
