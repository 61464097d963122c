"""Keeping a failed write from HDF5, which crashes the process if it cannot close a file on a full disk."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import FileIO
from typing import Any


class _Shield:
    """A file that seems to take every write, and drops those from the first failure on."""

    def __init__(self, file: FileIO) -> None:
        self.read, self.readinto, self.seek, self.tell = file.read, file.readinto, file.seek, file.tell
        self.flush = file.flush
        self._file = file
        self.failure: BaseException | None = None

    def write(self, data: Any) -> int:
        view = memoryview(data).cast("B")
        self._attempt(self._write_all, view)
        return len(view)

    def truncate(self, size: int) -> int:
        self._attempt(self._file.truncate, size)
        return size

    def _write_all(self, view: memoryview) -> None:
        while view:
            view = view[self._file.write(view) :]

    def _attempt(self, action: Callable[[Any], Any], argument: Any) -> None:
        try:
            if self.failure is None:
                action(argument)
        except (OSError, KeyboardInterrupt) as error:
            self.failure = error.with_traceback(None)  # its frames hold memory that HDF5 will free


@contextmanager
def shielded(path: str | os.PathLike[str]) -> Iterator[Any]:
    """A new file for HDF5 to write. A failure is raised at the end of the block."""
    with FileIO(path, "w+") as file:
        shield = _Shield(file)
        try:
            yield shield
        finally:
            if shield.failure is not None:
                raise shield.failure
