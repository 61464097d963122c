"""Numbers as people write them, with a decimal point or comma, and with their thousands set apart."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyxmc.cli.data.cells import Cells, shown
from pyxmc.errors import DataError
from pyxmc.modelling.blame import warn

MARKS = {".": "point", ",": "comma"}
_SPACES = " \u00a0\u202f\u2009"
_MINUS = "-\u2212\u2013"
_CURRENCIES = "$€£¥₹"


def _pattern(decimal: str, other: str) -> re.Pattern[str]:
    # Groups of three, or as in India, of two and a last of three.
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{other}'’{_SPACES}])(?:(?:\d{{3}}(?P=gap))*|(?:\d\d(?P=gap))+)\d{{3}}"
    digits = rf"(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[{_MINUS}+]?\d+)?"
    money = rf"(?:[{_CURRENCIES}][{_SPACES}]?)?"
    return re.compile(
        rf"{money}[{_MINUS}+]?{money}(?:{digits}|inf|infinity)(?:[{_SPACES}]?[{_CURRENCIES}])?", re.I | re.A
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PYTHON = {
    decimal: str.maketrans(
        dict.fromkeys(f".,'’{_SPACES}{_CURRENCIES}") | dict.fromkeys(_MINUS, "-") | {decimal: "."}
    )
    for decimal in MARKS
}
_TWO_READINGS = re.compile(r"[^\d.,]*[1-9]\d{0,2}([.,])\d{3}(?:e.*|[^\d.,]*)", re.I)


def is_number(text: str) -> bool:
    return bool(_PATTERNS["."].fullmatch(text) or _PATTERNS[","].fullmatch(text))


def _marks_that_fit(texts: Collection[str]) -> set[str]:
    return {mark for mark, pattern in _PATTERNS.items() if all(map(pattern.fullmatch, texts))}


@dataclass(frozen=True)
class Hints:
    """What settles whether 1,234 is about one or about a thousand, where its own column does not."""

    stated: str | None  # by --decimal
    delimiter: str
    columns: Iterable[Iterable[str]]  # all of the file's, without their missing values

    @cached_property
    def mark_in_use(self) -> str | None:
        """The decimal mark of the columns that can be read in only one way, if they agree."""
        fits = [_marks_that_fit(set(column)) for column in self.columns]
        marks = {mark for fit in fits if len(fit) == 1 for mark in fit}
        return marks.pop() if len(marks) == 1 else None


def plain_fractions(texts: list[str], stated: str | None) -> np.ndarray | None:
    """The common column, read all at once: nothing is missing or set apart, and the decimal mark is certain."""
    joined = " ".join(texts)
    for mark in [stated] if stated else MARKS:
        certain = any(mark in text and not _TWO_READINGS.fullmatch(text) for text in texts[:100])
        if certain and re.fullmatch(rf"[-+0-9eE {mark}]*", joined):
            with suppress(ValueError):
                values = np.array([float(text.replace(mark, ".")) for text in texts])
                return values if np.isfinite(values).all() else None
    return None


def parse_numbers(
    cells: Cells, texts: Collection[str], hints: Hints, missing: Iterable[str]
) -> dict[str, int | float]:
    """The value of each text, for all of which `is_number` holds. Any spelling of a `missing` number is left out."""
    signs = {sign: text for text in texts if not text[0].isdigit() or not text[-1].isdigit() for sign in text}
    if len(priced := [signs[sign] for sign in _CURRENCIES if sign in signs]) > 1:
        raise DataError(
            f"{cells.having(priced[0])}, and also {shown(priced[1])}. Convert them to one currency."
        )
    mark = _decimal_mark(cells, texts, hints)
    values: dict[str, int | float] = {}
    for text in texts:
        spelling = text.translate(_TO_PYTHON[mark])
        value = float(spelling)
        if math.isinf(value) and "inf" not in spelling.lower():
            raise DataError(
                f"{cells.having(text)}, which is too large for a 64-bit number. Rescale the column."
            )
        values[text] = int(value) if abs(value) <= 2**53 and spelling.lstrip("+-").isdigit() else value
    codes = {_code(text, mark) for text in missing if is_number(text)}
    return {text: value for text, value in values.items() if value not in codes}


def _code(text: str, mark: str) -> float:
    """The number that marks a missing value, by the column's decimal `mark` if it could have either."""
    fitting = _marks_that_fit([text])
    return float(text.translate(_TO_PYTHON[mark if mark in fitting else fitting.pop()]))


def _decimal_mark(cells: Cells, texts: Collection[str], hints: Hints) -> str:
    misfits = {
        mark: next((text for text in texts if not _PATTERNS[mark].fullmatch(text)), None) for mark in MARKS
    }
    if hints.stated:
        if misfit := misfits[hints.stated]:
            raise DataError(
                f"{cells.having(misfit)}, which is not a number with --decimal {MARKS[hints.stated]}."
            )
        return hints.stated
    if misfits["."] and misfits[","]:
        raise DataError(
            f"{cells.having(misfits['.'])}, with a decimal comma, and {cells.having(misfits[','])}, with a decimal "
            "point. Write them all in one way."
        )
    return _weigh(cells, texts, "," if misfits["."] else "." if misfits[","] else None, hints)


def _weigh(cells: Cells, texts: Collection[str], settled: str | None, hints: Hints) -> str:
    """The decimal mark, in view of texts such as "1,234". `settled` is the only one that fits the column."""
    doubtful = [found for text in texts if (found := _TWO_READINGS.fullmatch(text))]
    # "1.234" beside "0.5" is plain. What is read as thousands is announced, unless "1,234.5" stands beside it.
    if not doubtful or (settled and any(text.count(".") + text.count(",") > 1 for text in texts)):
        return settled or "."
    mark = settled or hints.mark_in_use
    if (text := next((found[0] for found in doubtful if found[1] != mark), None)) is None:
        return mark or "."
    readings = {mark: f"{float(text.translate(_TO_PYTHON[mark])):g}" for mark in MARKS}
    if not settled and mark == "," == hints.delimiter:  # such a file seldom has decimal commas
        unsure = True
    else:
        unsure = mark is None and (hints.delimiter == ";" or any(found[1] == "," for found in doubtful))
    if unsure:
        raise DataError(
            f"{cells.having(text)}, which is {readings['.']} with --decimal point, and {readings[',']} with "
            "--decimal comma. Add one of the two."
        )
    # Where commas are decimal, spreadsheets write semicolons or tabs.
    if mark is not None or hints.delimiter == "\t":
        warn(
            f"{cells.having(text)}, which is read as {readings[mark or '.']}. If that is wrong, use --decimal."
        )
    return mark or "."
