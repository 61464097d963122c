"""Collecting the warnings of one thread. `warnings.catch_warnings` would mix those of a worker's threads."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from pyxmc.errors import PyxmcWarning
from pyxmc.forking import lock_renewed_by_fork
from pyxmc.results.problems import PACKAGE_FOLDER

type Heard = list[tuple[type[Warning], str]]

_heard: ContextVar[Heard | None] = ContextVar("heard", default=None)
_lock = lock_renewed_by_fork()
_diversion = ExitStack()
_listeners = 0  # the diversion is global, so it holds until the last of several threads has finished


@contextmanager
def hearing_warnings() -> Iterator[Heard]:
    global _listeners
    heard: Heard = []
    with _lock:
        if not _listeners:
            _divert()
        _listeners += 1
    token = _heard.set(heard)
    try:
        yield heard
    finally:
        _heard.reset(token)
        with _lock:
            _listeners -= 1
            if not _listeners:
                _diversion.close()


def repeat_warnings(heard: Heard, prefix: str = "") -> None:
    for category, message in heard:
        warnings.warn(prefix + message, category, stacklevel=2, skip_file_prefixes=(PACKAGE_FOLDER,))


def _divert() -> None:
    _diversion.enter_context(warnings.catch_warnings())
    warnings.simplefilter("always", PyxmcWarning)  # the caller's filters apply when they are repeated
    show = warnings.showwarning

    def route(message: Warning | str, category: type[Warning], *rest: Any, **named: Any) -> None:
        if (heard := _heard.get()) is None:
            show(message, category, *rest, **named)
        else:
            heard.append((category, str(message)))

    warnings.showwarning = route
