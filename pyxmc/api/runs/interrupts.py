"""Holding Ctrl-C back until the chains are at rest.

Raised where it arrives, it could tear a chain's state, or fail a gradient and pass for a divergence.
"""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


class Interrupt:
    def __init__(self) -> None:
        self.arrived = False

    @contextmanager
    def held_back(self) -> Iterator[None]:
        """The program's own handler still runs. A second Ctrl-C is not held back."""
        handler = signal.getsignal(signal.SIGINT)
        if threading.current_thread() is not threading.main_thread() or not callable(handler):
            yield
            return

        def hold(number: int, frame: FrameType | None) -> None:
            try:
                handler(number, frame)
            except KeyboardInterrupt:
                if self.arrived:
                    raise
                self.arrived = True

        signal.signal(signal.SIGINT, hold)
        try:
            yield
        finally:
            if signal.getsignal(signal.SIGINT) is hold:
                signal.signal(signal.SIGINT, handler)
