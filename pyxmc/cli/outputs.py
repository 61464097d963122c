"""Checking, before any work is done, that its result can be written and will destroy no input."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from pyxmc.errors import DataError
from pyxmc.results.checkpoint import is_checkpoint

# One of these after --out is a slip, also when this run does not read that file.
_INPUT_SUFFIXES = frozenset({".py", ".csv", ".tsv", ".json"})


def require_writable(option: str, path: Path, others: Iterable[Path | None]) -> None:
    """`others` are the command's other files, which `path` must not be by any name."""
    target = Path(os.path.realpath(path.expanduser()))
    for other in filter(None, others):
        if _same(target, Path(os.path.realpath(other.expanduser()))):
            raise DataError(f"{option} {path} would overwrite {other}. Choose another name.")
    if path.suffix.lower() in _INPUT_SUFFIXES:
        raise DataError(f"{option} {path} is named like a model or data file. Choose another ending.")
    try:
        if target.exists() and not target.is_file():
            raise DataError(f"{option} {path} is a folder or a device. Give the name of a file.")
        if option == "--out" and is_checkpoint(target):
            raise DataError(f"--out {path} would overwrite a checkpoint. Choose another name, or remove it.")
        if target.exists() and not os.access(target, os.W_OK):
            raise DataError(f"{option} {path} is read-only. Choose another name.")
        with tempfile.TemporaryFile(dir=target.parent, buffering=0) as trial:
            trial.write(b"\0")
    except OSError as error:
        reason = "its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror
        raise DataError(f"{option} {path} cannot be written: {reason}. Choose another place.") from None


def _same(first: Path, second: Path) -> bool:
    return first == second or (os.path.exists(first) and os.path.exists(second) and first.samefile(second))
