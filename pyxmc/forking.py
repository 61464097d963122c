"""Locks of the whole process that a forked child can use, although the thread that held one is not in it."""

from __future__ import annotations

import os
import threading
from typing import Any


def lock_renewed_by_fork() -> threading.RLock:
    """For state that is sound at any moment. The child finds the lock free."""
    lock: Any = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lock._at_fork_reinit)  # as `logging` does
    return lock


def lock_awaited_by_fork() -> threading.RLock:
    """For state that is not. A fork waits until the lock is free."""
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock
