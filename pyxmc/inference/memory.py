"""Sizes in bytes: what the user allows, and how a run shares it out."""

from __future__ import annotations

import math
import numbers
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pyxmc.errors import SamplingError
from pyxmc.host_memory import describe_bytes, machine_bytes

_PREFIXES = ("", "k", "m", "g", "t")
_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)
_FEWEST_VECTORS = 10  # under half of a chain's, since a matrix may have half as many free elements
_TRACE_COPIES = 3  # the backend's own, the stretch that is being stored, and the one that is arriving


def parse_bytes(size: Any) -> int:
    """From a number, or a string such as "2GB" or "512 MiB"."""
    count = math.nan
    if isinstance(size, str) and (match := _SIZE.fullmatch(size)):
        number, prefix, binary = match.groups("")
        count = float(number) * (1024 if binary else 1000) ** _PREFIXES.index(prefix.lower())
    elif isinstance(size, numbers.Real) and not isinstance(size, bool):
        count = float(size)
    if not 1 <= count < math.inf:
        raise SamplingError(
            f'max_memory must be a number of bytes or a string such as "2GB", but it is {size!r}.'
        )
    return int(count)


def require_room_for_chains(sizes: Mapping[str, int], chains: int) -> None:
    """A first check, from the elements of each unknown, before any array of their size is made."""
    if (least := 8 * _FEWEST_VECTORS * chains * sum(sizes.values())) > machine_bytes():
        name = max(sizes, key=sizes.__getitem__)
        raise SamplingError(
            f"{name!r} has {sizes[name]:,} elements, so the chains alone would take over {describe_bytes(least)}, "
            f"but this machine has {describe_bytes(machine_bytes())}. Check its shape, or lower chains."
        )


@dataclass(frozen=True)
class Needs:
    """In bytes. A point is one draw of one chain, and a row is one of each chain."""

    result: int
    state: int
    row: int
    point: int  # while it is being constrained


@dataclass(frozen=True)
class Shares:
    trace_rows: int
    tile_points: int
    threads: int


def share_out(needs: Needs, wanted: Shares, least_rows: int, max_memory: int | None) -> Shares:
    """Cut the wanted shares down to what the result leaves free. Only `threads` depends on the wanted threads."""
    limit = min(max_memory or math.inf, machine_bytes())
    row = _TRACE_COPIES * needs.row
    least = needs.state + least_rows * row + needs.point
    if needs.result + least > limit:
        bound = "max_memory is" if limit == max_memory else "this machine has"
        raise SamplingError(
            f"The result would take {describe_bytes(needs.result)}, and making it {describe_bytes(least)} more, "
            f"but {bound} {describe_bytes(limit)}. Keep fewer variables with var_names, keep fewer draws with "
            "thin, or lower draws or chains."
        )
    spare = int(min(limit, 2**62)) - needs.result - least
    trace_rows = min(wanted.trace_rows, least_rows + spare // 2 // row)
    points = 1 + (spare - (trace_rows - least_rows) * row) // needs.point
    tile_points = min(wanted.tile_points, points)
    return Shares(trace_rows, tile_points, min(wanted.threads, points // tile_points))
