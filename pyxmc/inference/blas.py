"""Keeping BLAS to one thread, since its results can depend on how many it has."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from pyxmc.forking import lock_renewed_by_fork

_lock = lock_renewed_by_fork()
_limiters: dict[bool, Any] = {}
_users = 0  # the limit is global, so it holds until the last of several threads has finished


@cache
def _controller(with_scipy: bool) -> Any:
    """Finding the libraries is slow. SciPy brings one of its own, so they are found again once it has."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    global _users
    with _lock:
        _users += 1
        if (with_scipy := "scipy.linalg" in sys.modules) not in _limiters:
            _limiters[with_scipy] = _controller(with_scipy).limit(limits=1)
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            while _limiters and _users == 0:
                _limiters.popitem()[1].restore_original_limits()
