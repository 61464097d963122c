"""Timing a block."""

import os
import signal
import time
from typing import Self


class Stopwatch:
    """After the `with` block it holds the wall time, and the CPU time of all threads and ended children.

    A block that passes a `limit` in seconds ends the process by SIGALRM, which no library can delay.
    """

    def __init__(self, limit: float = 0) -> None:
        self._limit = limit

    def __enter__(self) -> Self:
        signal.setitimer(signal.ITIMER_REAL, self._limit)
        self._cpu_start, self._start = _cpu_time(), time.perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        self.seconds, self.cpu_seconds = time.perf_counter() - self._start, _cpu_time() - self._cpu_start
        signal.setitimer(signal.ITIMER_REAL, 0)


def _cpu_time() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system
