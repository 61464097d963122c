"""The text of a column, and where in the file each cell is."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

_INVISIBLE = "\u200b\u200e\u200f\u2060"  # they come with text that is pasted from a web page


def trimmed(cell: str) -> str:
    return cell.strip().strip(_INVISIBLE).strip()


def shown(text: str) -> str:
    return repr(text if len(text) <= 40 else f"{text[:37]}...")


@dataclass(frozen=True)
class Cells:
    """`place` turns a position in `texts` into words, such as "on line 7"."""

    heading: str
    texts: list[str]
    place: Callable[[int], str]

    def having(self, text: str) -> str:
        """The start of a message about the first cell with this text."""
        return f"{self.heading!r} has {shown(text)} {self.place(self.texts.index(text))}"
