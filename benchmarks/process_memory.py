"""This process's memory, as Linux reports it."""

import re
from pathlib import Path


def resident_bytes() -> int:
    return _status("VmRSS")


def peak_bytes() -> int:
    """Unlike that of `getrusage`, it does not start from the parent's peak."""
    return _status("VmHWM")


def _status(field: str) -> int:
    [kilobytes] = re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return 1024 * int(kilobytes)
