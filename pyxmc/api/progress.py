"""The progress bar."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

_QUIET_SECONDS = 0.3  # a run that is over by then shows nothing, and does not pay for importing rich
_SECONDS_BETWEEN_UPDATES = 0.1


class Bar:
    """It draws on standard error."""

    def __init__(self) -> None:
        self._due = time.perf_counter() + _QUIET_SECONDS
        self._display: Any = None
        self._task: Any = None

    def show(self, description: str, total: int | None, count: Callable[[], float]) -> None:
        if time.perf_counter() < self._due:
            return
        if self._display is None:
            self._open()
        self._display.update(
            self._task, description=description, total=total, completed=count(), refresh=True
        )
        self._due = time.perf_counter() + _SECONDS_BETWEEN_UPDATES

    def end(self, total: int | None) -> None:
        """With no total, the work is shown as unfinished."""
        if self._display is not None:
            if total is not None:
                self._display.update(self._task, description="Sampled", total=total, completed=total)
            self._display.stop()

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


class ProgressBar(Bar):
    """A listener for a run."""

    def __init__(self, draws: int, tune: int | None, chains: int) -> None:
        super().__init__()
        self._draws, self._tune, self._chains = draws, tune, f"{chains} chain{'s' * (chains > 1)}"

    def __call__(self, warming_up: bool, count_draws: Callable[[], float]) -> None:
        stage, total = ("Warming up", self._tune) if warming_up else ("Sampling", self._draws)
        self.show(f"{stage} {self._chains}", total, count_draws)

    def close(self, finished: bool) -> None:
        self.end(self._draws if finished else None)
