"""Matching a file's columns or keys to the arguments of the model's function."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from pyxmc.errors import DataError


def plain(name: str) -> str:
    """Its letters and digits in one case, so that "Log Radon " is `log_radon`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


@dataclass(frozen=True)
class Wanted:
    """The arguments of a function, and whether it takes any others by keyword."""

    names: tuple[str, ...]
    others: bool = False

    def count_in(self, headings: Sequence[str]) -> int:
        return len(set(map(plain, self.names)) & set(map(plain, headings)) - {""})

    def match(self, headings: Sequence[str]) -> dict[str, int]:
        """The place of each argument that is there. A heading that is one argument's exact name is no other's."""
        places: dict[str, int] = {}
        spare = [(k, plain(heading)) for k, heading in enumerate(headings) if heading not in self.names]
        for name in self.names:
            found = [k for k, heading in enumerate(headings) if heading == name]
            found = found or [k for k, key in spare if key and key == plain(name)]
            if len(found) > 1:
                first, second = (headings[k] for k in found[:2])
                raise DataError(f"Both {first!r} and {second!r} could be the argument {name!r}. Rename one.")
            if found and found[0] in places.values():
                raise DataError(
                    f"{headings[found[0]]!r} could be {name!r} or another argument. Spell it as one."
                )
            if found:
                places[name] = found[0]
        if self.others:
            for k, heading in enumerate(headings):
                if heading and k not in places.values() and places.setdefault(heading, k) != k:
                    raise DataError(f"It has {heading!r} twice. Rename one.")
        return places
