"""Lets temporaries that are never needed together share one buffer."""

from __future__ import annotations

from pyxmc.loops import ir
from pyxmc.loops.ir import Buffer


def reuse_temporaries(body: ir.Block, smallest: int) -> None:
    """Of those with `smallest` elements or more, each takes over the closest fit that is no longer in use."""
    spans: dict[Buffer, tuple[int, int]] = {}
    _find_spans(body, 0, _first_and_last_uses(body), spans)
    free_from: dict[Buffer, int] = {}
    heirs: dict[Buffer, Buffer] = {}
    for buffer in sorted((b for b in spans if b.size >= smallest), key=spans.__getitem__):
        first, last = spans[buffer]
        free = (b for b, end in free_from.items() if end < first and smallest <= b.size <= 2 * buffer.size)
        home = heirs[buffer] = min(free, key=lambda b: abs(b.size - buffer.size), default=buffer)
        home.size, free_from[home] = max(home.size, buffer.size), last
    for part in ir.walk(body):
        if isinstance(part, ir.Store):
            part.buffer = heirs.get(part.buffer, part.buffer)
        elif isinstance(part, ir.Value) and part.op == "load":
            part.detail = heirs.get(part.detail, part.detail)


def _first_and_last_uses(body: ir.Block) -> dict[Buffer, tuple[int, int]]:
    """Statements are numbered in the order of `ir.walk`."""
    uses: dict[Buffer, tuple[int, int]] = {}
    for place, statement in enumerate(ir.walk(body)):
        for buffer in ir.buffers_of(statement):
            if buffer.region is None:
                uses[buffer] = (uses.get(buffer, (place,))[0], place)
    return uses


def _find_spans(
    block: ir.Block, place: int, uses: dict[Buffer, tuple[int, int]], spans: dict[Buffer, tuple[int, int]]
) -> int:
    """A buffer lives through each loop that it enters or leaves, and through any parallel loop that it is in.

    One that a serial loop has to itself is written anew in each iteration. Returns the place after the block.
    """
    for statement in block:
        start, place = place, place + 1
        for inner in ir.blocks_of(statement):
            place = _find_spans(inner, place, uses, spans)
        for buffer in ir.temporaries([statement]):
            first, last = spans.setdefault(buffer, uses[buffer])
            if first < start or last >= place or isinstance(statement, ir.Parallel):
                spans[buffer] = (min(first, start), max(last, place - 1))
    return place
