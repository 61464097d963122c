"""Cutting a stretch of draws into pieces of about equal time. Where it is cut changes no draw."""

from __future__ import annotations

SECONDS_A_PIECE = 1.0
_GROWTH = 8  # from one piece to the next, since a few draws say little about the time of many


def next_piece(draws: int, seconds: float, wanted_seconds: float) -> int:
    """How many draws to make next, if the last so many took so long."""
    return max(1, int(draws * min(_GROWTH, wanted_seconds / max(seconds, 1e-9))))
