"""Cutting long code into functions, and what must pass between them in memory.

LLVM's time grows with the square of a function's length, and the function's stack frame with the length.
"""

from __future__ import annotations

from collections.abc import Sequence

from pyxmc.loops import ir
from pyxmc.loops.dataflow import free_values, inseparable_runs
from pyxmc.loops.ir import Value

_LONGEST_WHOLE = 2000  # statements
_PIECE = 250


def cut_into_pieces(body: ir.Block) -> list[ir.Block]:
    """Consecutive parts of a block that share no variable. A short block is its only part."""
    if ir.count_statements(body) <= _LONGEST_WHOLE:
        return [body]
    pieces: list[ir.Block] = [[]]
    length = 0
    for run in inseparable_runs(body):
        if length >= _PIECE:
            pieces.append([])
            length = 0
        pieces[-1] += run
        length += ir.count_statements(run)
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
