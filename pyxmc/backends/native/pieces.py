"""Cutting long code into functions, and what must pass between them in memory.

LLVM's time grows with the square of a function's length, and the function's stack frame with the length.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from pyxmc.loops import ir
from pyxmc.loops.dataflow import free_values, variables
from pyxmc.loops.ir import Buffer, Value

_LONGEST_WHOLE = 2000  # statements
_PIECE = 250


def cut_into_pieces(body: ir.Block) -> list[ir.Block]:
    """Consecutive parts of a block that share no variable. A short block is its only part."""
    lengths = [sum(1 for _ in ir.walk([statement])) for statement in body]
    if sum(lengths) <= _LONGEST_WHOLE:
        return [body]
    used = [list(variables([statement])) for statement in body]
    last_use = {variable: number for number, some in enumerate(used) for variable in some}
    pieces: list[ir.Block] = [[]]
    length, busy_until = 0, -1
    for number, statement in enumerate(body):
        if length >= _PIECE and number > busy_until:
            pieces.append([])
            length = 0
        pieces[-1].append(statement)
        length += lengths[number]
        busy_until = max([busy_until, *(last_use[variable] for variable in used[number])])
    return pieces


def crossing_values(pieces: Sequence[ir.Block]) -> tuple[list[list[Value]], list[list[Value]]]:
    """For each piece, the values that it takes from earlier ones, and those that it leaves for later ones."""
    homes: dict[Value, int] = {}
    taken: list[list[Value]] = []
    left: list[dict[Value, None]] = [{} for _ in pieces]
    for number, piece in enumerate(pieces):
        taken.append([value for value in free_values(piece) if value in homes])
        for value in taken[-1]:
            left[homes[value]][value] = None
        for statement in piece:
            if isinstance(statement, ir.Parallel):
                homes |= {reduction.result: number for reduction in statement.reductions}
            elif isinstance(statement, Value):
                homes[statement] = number
    return taken, [list(values) for values in left]


def crossing_temporaries(pieces: Sequence[ir.Block]) -> list[Buffer]:
    """Those that several pieces use, in the order of the program, so that the code is the same every time."""
    found = Counter(buffer for piece in pieces for buffer in ir.temporaries(piece))
    return [buffer for buffer, count in found.items() if count > 1]
