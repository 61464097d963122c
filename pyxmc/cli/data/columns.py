"""Deciding whether a column holds numbers, truth values, dates or labels."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any

import numpy as np

from pyxmc.cli.data.cells import Cells, shown
from pyxmc.cli.data.dates import is_date, parse_dates
from pyxmc.cli.data.numbers import Hints, is_number, parse_numbers, plain_fractions
from pyxmc.cli.data.settings import Settings
from pyxmc.errors import DataError
from pyxmc.modelling.blame import warn

# Among numbers all of these are missing. Among labels the first may be either, and the second are labels.
_MISSING = frozenset({"na", "n/a", "n.a.", "#n/a", "#na", "#nv", "<na>", "nan", "-nan", "nat", "null", "\\n"})
_MISSING_NUMBER = _MISSING | {"none", "missing", ".", "-", "--", "–", "—", "?"}
_TRUTHS = dict.fromkeys(("true", "wahr", "vrai", "verdadero", "vero"), True) | dict.fromkeys(
    ("false", "falsch", "faux", "falso"), False
)
_ANSWERS = _TRUTHS | dict.fromkeys(("yes", "y", "t"), True) | dict.fromkeys(("no", "n", "f"), False)
_IDENTIFIER = re.compile(r"0\d+|\d{16,}", re.A)  # zeros in front, or more digits than a 64-bit float keeps
_NUMBER_WITH_MORE = re.compile(r"\(\d[\d.,]*\)|[-+]?\d[\d.,]* ?%|\d[\d.,]*-")
_MAX_FIXED_WIDTH = 200  # NumPy gives every label the room of the longest


@dataclass(frozen=True)
class Column:
    """`doubt` says why it was not read as numbers, in case the model wanted them."""

    values: Any
    doubt: str | None = None


def present(texts: Iterable[str], settings: Settings) -> list[str]:
    """The distinct texts that are not a missing number."""
    return [
        text
        for text in dict.fromkeys(texts)
        if text and text.lower() not in _MISSING_NUMBER and text not in settings.missing
    ]


def read_column(name: str, cells: Cells, settings: Settings, hints: Hints) -> Column:
    if name in settings.labels:
        return Column(_labels(cells, settings))
    if not (settings.missing or settings.date_format):
        values = plain_fractions(cells.texts, hints.stated)
        if values is not None:
            return Column(values)
    texts = present(cells.texts, settings)
    if name in settings.numbers or not texts:
        answers = {text: int(_ANSWERS[text.lower()]) for text in texts if text.lower() in _ANSWERS}
        numbers = [text for text in texts if text not in answers]
        if stray := next(filterfalse(is_number, numbers), None):
            raise _not_a_number(name, cells, stray)
        return Column(_filled(cells, parse_numbers(cells, numbers, hints, settings.missing) | answers))
    if all(text.lower() in _TRUTHS for text in texts):
        doubt = f"{cells.heading!r} was read as true and false; for 1 and 0, add --numbers {name}."
        return Column(_filled(cells, {text: _TRUTHS[text.lower()] for text in texts}), doubt)
    if _most(cells, texts, {text for text in texts if is_date(text, settings.date_format)}):
        moments = parse_dates(cells, texts, settings.date_format)
        return Column(np.array([moments.get(text) for text in cells.texts], "datetime64[us]"))
    if words := list(filterfalse(is_number, texts)):
        if not _most(cells, texts, set(filterfalse(_NUMBER_WITH_MORE.fullmatch, words))):
            raise _not_a_number(name, cells, words[0])
        return _doubtful_labels(name, cells, words[0], settings)
    if all(map(str.isdigit, texts)) and (code := next(filter(_IDENTIFIER.fullmatch, texts), None)):
        return _doubtful_labels(name, cells, code, settings)
    return Column(_filled(cells, parse_numbers(cells, texts, hints, settings.missing)))


def _most(cells: Cells, texts: Collection[str], some: set[str]) -> bool:
    """Whether `some` of the texts fill more of the cells than the rest of them do."""
    if not some:
        return False
    counts = Counter(cells.texts)
    return 2 * sum(counts[text] for text in some) > sum(counts[text] for text in texts)


def _filled(cells: Cells, values: Mapping[str, Any]) -> np.ndarray:
    return np.array([values.get(text, np.nan) for text in cells.texts])


def _not_a_number(name: str, cells: Cells, text: str) -> DataError:
    return DataError(
        f"{cells.having(text)}, which is not a plain number. Correct it; or add --missing {shown(text)} if it marks "
        f"a missing value, or --labels {name} if the column holds labels."
    )


def _doubtful_labels(name: str, cells: Cells, reason: str, settings: Settings) -> Column:
    spellings: dict[str, str] = {}
    alike = None
    for text in dict.fromkeys(cells.texts):
        if text.lower() in _MISSING and text not in settings.missing:
            raise DataError(
                f"{cells.having(text)}, which may be a label or a missing value. Add --labels {name} to keep it as "
                f"a label, or --missing {shown(text)}."
            )
        label = unicodedata.normalize("NFC", text)
        key = " ".join(unicodedata.normalize("NFKC", text).casefold().rstrip(".").split())
        if (first := spellings.setdefault(key.lstrip("0") if key.isdigit() else key, label)) != label:
            alike = alike or f"{cells.having(text)}, and {shown(first)} before it"
    if alike:
        warn(f"{alike}. They are kept as two labels; if they are one, spell them alike.")
    doubt = f"{cells.having(reason)}, so it was read as labels; if it holds numbers, add --numbers {name}."
    return Column(_labels(cells, settings), doubt)


def _labels(cells: Cells, settings: Settings) -> np.ndarray:
    absent = {"", *settings.missing}
    labels = {
        text: None if text in absent else unicodedata.normalize("NFC", text) for text in set(cells.texts)
    }
    fixed = all(label is not None and len(label) <= _MAX_FIXED_WIDTH for label in labels.values())
    return np.array([labels[text] for text in cells.texts], str if fixed else object)
