"""Pointing an error or a warning at the line of the user's own code that caused it."""

from __future__ import annotations

import linecache
import os
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType

from pyxmc.errors import PyxmcError, PyxmcWarning

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARIES = ("pyxmc.", "numpy.", "pandas.", "xarray.", "contextlib.")
_MARK = "\n  at "


@dataclass(frozen=True)
class Line:
    """A line of the user's code."""

    file: str
    number: int

    def __str__(self) -> str:
        text = linecache.getline(self.file, self.number).strip()
        return f"{self.file}:{self.number}" + (f": {text}" if text else "")


def _is_users(frame: FrameType) -> bool:
    return not f"{frame.f_globals.get('__name__')}.".startswith(_LIBRARIES)


def users_line() -> Line:
    frame = sys._getframe(1)
    while not _is_users(frame) and frame.f_back is not None:
        frame = frame.f_back
    return Line(frame.f_code.co_filename, frame.f_lineno)


def _is_located(error: BaseException) -> bool:
    return _MARK in str(error)


@contextmanager
def blame(name: str, line: Line | None = None) -> Iterator[None]:
    """Put a variable's name before the message of an error raised within, and its line after it."""
    try:
        yield
    except PyxmcError as error:
        if not _is_located(error):
            error.args = (f"{name!r}: {error}{_MARK}{line or users_line()}",)
        raise


def locate(error: BaseException) -> None:
    """Add to one of our errors the last line of the user's code that it passed through."""
    if isinstance(error, PyxmcError) and not _is_located(error):
        steps = [step for step in traceback.walk_tb(error.__traceback__) if _is_users(step[0])]
        if steps:
            frame, number = steps[-1]
            error.args = (f"{error}{_MARK}{Line(frame.f_code.co_filename, number)}",)


def warn(message: str) -> None:
    warnings.warn(message, PyxmcWarning, stacklevel=2, skip_file_prefixes=(_PACKAGE,))
