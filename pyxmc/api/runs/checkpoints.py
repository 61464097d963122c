"""When a run is written to its checkpoint, and whether a checkpoint is this run's."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from pyxmc.api.runs import records
from pyxmc.api.runs.identity import describe_run, differences
from pyxmc.api.runs.posterior import Posterior
from pyxmc.api.runs.request import Init
from pyxmc.errors import CheckpointError
from pyxmc.inference.journal import Entry
from pyxmc.inference.options import Options
from pyxmc.inference.run import Progress, Run
from pyxmc.modelling.blame import warn
from pyxmc.results.checkpoint import read_checkpoint
from pyxmc.results.record_file import Record, RecordFile, understanding
from pyxmc.version import __version__

_SECONDS_BETWEEN_SAVES = 2.0
_LONG_SAVE_SECONDS = 0.2  # after a longer one, the wait is longer in proportion
_NAMED_AT_MOST = 5
_LOGP_TOLERANCE = 1e-6


class Checkpoint:
    """It reads the file if there is one, and writes nothing before `open`. It is also the journal of warm-up."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise CheckpointError(f"checkpoint must be the path of a file, but it is {path!r}.")
        self._file = RecordFile(Path(os.path.abspath(os.path.expanduser(path))))
        self._name = repr(str(self._file.path))
        if os.path.exists(self._file.path) and not os.path.isfile(self._file.path):
            raise CheckpointError(
                f"checkpoint must be the path of a file, but {self._name} is not a plain file."
            )
        self._contents = read_checkpoint(self._file) if os.path.exists(self._file.path) else None
        with understanding(self._file.path):
            self.seed = int(self._contents.run.facts["settings"]["seed"]) if self._contents else None
            if not 0 <= (self.seed or 0) < 2**63:
                raise ValueError(f"its seed is {self.seed}")
        self._entries: list[Entry] = []
        self._progress: Progress | None = None
        self._pending: list[Record] = []  # of warm-up
        self._saved: int | None = None  # draws, once the file has a tuning
        self._final = 0
        self._due, self._bare, self._failing = 0.0, False, False

    def open(
        self, posterior: Posterior, options: Options, backend: str, init: Init, superchains: int
    ) -> None:
        """Refuse the checkpoint of another run, or begin a new one."""
        contents, self._contents, self._posterior = self._contents, None, posterior
        self._superchains = superchains
        self._run = describe_run(
            posterior, options, backend, init, contents.run.arrays.get("points") if contents else None
        )
        if contents is not None:
            with understanding(self._file.path):
                self._refuse(differences(contents.run, self._run))
                self._progress = records.progress_in(contents, posterior, options)
                self._release = contents.run.facts["release"]
                self._entries = [] if self._progress else records.entries_in(contents.others)
        try:
            if contents is None:
                self._file.write([self._run])
            elif not (self._progress and self._progress.samples.draws == options.kept):
                self._file.add([])
        except OSError as error:
            raise CheckpointError(
                f"Cannot write the checkpoint {self._name}: {error.strerror or error}. "
                "Give a path in a folder that exists, that you may write to, and that has room."
            ) from error
        self._due, self._bare = time.monotonic() + _SECONDS_BETWEEN_SAVES, contents is None

    def start(self, run: Run) -> None:
        """Bring the run to where it can draw."""
        progress, self._progress = self._progress, None
        if progress is None:
            run.warm_up(self)
            self.save(run)
            return
        self._note_saved(progress)
        frontier = run.resume(progress)
        if frontier is None:
            return
        if not np.allclose(frontier.logp, progress.frontier.logp, _LOGP_TOLERANCE, _LOGP_TOLERANCE):
            self._refuse(["the density differs where its chains stand"])
        was, now = (self._release, progress.samples.device), (__version__, run.samples().device)
        if was != now:
            warn(
                "The checkpoint {} is from pyxmc {} on {}, and this is pyxmc {} on {}. ".format(
                    self._name, *was, *now
                )
                + "Its draws are kept and its chains go on, but not exactly as an unbroken run would have."
            )

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, run: Run) -> None:
        if (progress := run.progress()) is None or progress.samples.draws == self._saved:
            return
        self._pending.clear()
        new = records.records_of_progress(self._posterior, progress, self._saved or 0, self._final)
        if self._saved is None:  # the journal of warm-up is of no more use
            model = records.record_of_model(self._posterior, progress.samples, self._superchains)
            written = self._attempt(
                self._file.write, [self._run, model, records.record_of_tuning(progress.samples), *new]
            )
        else:
            written = self._attempt(self._file.add, new)
        if written:
            self._note_saved(progress)

    def close(self, refused: bool) -> None:
        """A new file with nothing in it would only make the call fail again once it had been corrected."""
        if refused and self._bare:
            with suppress(OSError):
                self._file.path.resolve().unlink()
        else:
            self._flush()

    def entries(self) -> list[Entry]:
        entries, self._entries = self._entries, []
        return entries

    def add(self, entry: Entry, finished: bool) -> None:
        self._pending += records.records_of_entry(entry, finished)
        if self.is_due():
            self._flush()

    def reject(self, number: int) -> None:
        warn(
            f"The warm-up in the checkpoint {self._name} is from another release of pyxmc or another processor, "
            f"so {'part of it' if number else 'it'} is repeated."
        )

    def _flush(self) -> None:
        if self._pending and self._attempt(self._file.add, self._pending):
            self._pending.clear()

    def _note_saved(self, progress: Progress) -> None:
        self._saved = progress.samples.draws
        self._final = self._saved - progress.open_rows.shape[1]

    def _attempt(self, write: Callable[[Iterable[Record]], None], new: Iterable[Record]) -> bool:
        started, warned = time.monotonic(), self._failing
        try:
            write(new)
        except OSError as error:
            self._failing = True
            if not warned:
                warn(
                    f"Cannot write the checkpoint {self._name}: {error.strerror or error}. "
                    "Sampling goes on, and tries again every few seconds."
                )
        else:
            self._failing = self._bare = False
        now = time.monotonic()
        self._due = now + _SECONDS_BETWEEN_SAVES * max(1.0, (now - started) / _LONG_SAVE_SECONDS)
        return not self._failing

    def _refuse(self, found: list[str]) -> None:
        if found:
            more = f"; and {len(found) - _NAMED_AT_MOST} more" if len(found) > _NAMED_AT_MOST else ""
            raise CheckpointError(
                f"The checkpoint {self._name} is of another run: {'; '.join(found[:_NAMED_AT_MOST])}{more}. "
                "It was left as it is, and px.load reads its draws. Give checkpoint= another path, or remove it."
            )
