"""How much memory the machine has, and the refusal of intermediate arrays that would not fit in it."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from pyxmc.errors import ModelError

_UNITS = ("B", "kB", "MB", "GB", "TB")
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def describe_bytes(count: float) -> str:
    power = min(len(_UNITS) - 1, int(math.log10(max(count, 1)) // 3))
    return f"{count / 1000**power:,.{2 if power else 0}f} {_UNITS[power]}"


@cache
def machine_bytes() -> float:
    """All of the memory, or a container's share of it. Infinite where the system does not say."""
    limits = [math.inf]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with suppress(ValueError, OSError):
            limits.append(int(Path(path).read_text("ascii")))
    return min(limit for limit in limits if limit > 0)


def require_room_for_arrays(size: int, shapes: Iterable[tuple[int, ...]], copies: int = 1) -> None:
    """Refuse intermediate arrays of `size` bytes in all, of which each of `copies` chains has its own.

    An allocation would not fail: the system grants it, and kills the process when the pages are written.
    """
    if size * copies > machine_bytes():
        each = f" for each of {copies} chains" if copies > 1 else ""
        raise ModelError(
            f"The intermediate arrays would take {describe_bytes(size)}{each}, but this machine has "
            f"{describe_bytes(machine_bytes())}. The largest has shape {max(shapes, key=math.prod)}. Look for "
            "an axis of length 1 that broadcasts, as in (n, 1) with (n,)."
            + (" If it is meant, lower chains and cores." if size <= machine_bytes() else "")
        )
