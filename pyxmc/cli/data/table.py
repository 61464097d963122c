"""Finding the header, the delimiter and the rows of a CSV file."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pyxmc.cli.data.cells import Cells, shown, trimmed
from pyxmc.cli.data.names import Wanted
from pyxmc.cli.data.text import MAX_BYTES
from pyxmc.errors import DataError
from pyxmc.modelling.blame import warn
from pyxmc.modelling.labels import listed

ONE_COLUMN = "\0"  # a delimiter that no text holds
_DELIMITERS = (ONE_COLUMN, ",", ";", "\t", "|", " ")
_MAX_TITLE_LINES = 100
_SAMPLE_ROWS = 1000
_TOTAL = re.compile(r"((grand|sub)[ -]?)?(totals?|sum|summe|gesamt|totale|totaal|mean|average):?", re.I)


@dataclass(frozen=True)
class Table:
    """The columns that the model takes, by argument, and the first cells of those that it does not."""

    delimiter: str
    headings: list[str]
    columns: dict[str, Cells]
    samples: list[Sequence[str]]


def read_table(text: str, wanted: Wanted, delimiter: str | None) -> Table:
    csv.field_size_limit(MAX_BYTES)
    lines = [f"{line}\n" if line.strip() else "\n" for line in text.split("\n")]
    if stated := re.fullmatch(r'"?sep=(.)"?[,; \t]*\n', lines[0], re.I):  # Excel's hint
        delimiter, lines[0] = delimiter or stated[1], "\n"
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise DataError(f"The delimiter cannot be {delimiter!r}. Give --delimiter one character, or 'tab'.")
    start, delimiter = _find_header(lines, wanted, [delimiter] if delimiter else _DELIMITERS)
    records = _records(lines, start, delimiter)
    headings = next(records)[1]
    places = wanted.match(headings)
    numbers: list[int] = []
    texts: dict[str, list[str]] = {name: [] for name in places}
    sample: list[list[str]] = []
    for number, row in _rows(records, headings) if places else ():
        numbers.append(number)
        for name, place in places.items():
            texts[name].append(row[place])
        if len(sample) < _SAMPLE_ROWS:
            sample.append(row)
    if places and not numbers:
        raise DataError(f"It has no rows below its header on line {start + 1}.")
    columns = {
        name: Cells(headings[place], texts[name], lambda row: f"on line {numbers[row]}")
        for name, place in places.items()
    }
    unused = [cells for k, cells in enumerate(zip(*sample, strict=False)) if k not in places.values()]
    return Table(delimiter, headings, columns, list(unused))


def _find_header(lines: Sequence[str], wanted: Wanted, delimiters: Sequence[str]) -> tuple[int, str]:
    """The line and the delimiter that give the most arguments. Among equals, those that fit the rows below."""
    starts = list(itertools.islice((k for k, line in enumerate(lines) if line.strip()), _MAX_TITLE_LINES))
    if not starts:
        raise DataError("It has no header.")

    def merit(start: int, delimiter: str) -> tuple[int, bool, bool, int]:
        header, *below = _reader(lines[start : start + 10], delimiter, strict=False)
        widths = {len(row) for row in below if "".join(row).strip()}
        count, fits = wanted.count_in(header), widths == {len(header)}
        if len(header) == 1 and len(delimiters) > 1 and re.search("[,;\t|]", header[0]):
            count = -1  # ",y" is not the one column y, with decimal commas
        # A title has one cell, perhaps padded with empty ones; and "y (kg)" is one heading.
        several = delimiter != " " and sum(bool(cell.strip()) for cell in header) > 1
        return count, several and fits, fits, -start

    return max(itertools.product(starts, delimiters), key=lambda choice: merit(*choice))


def _reader(lines: Sequence[str], delimiter: str, strict: bool) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = [f"{line.strip()}\n" for line in lines]
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _records(lines: Sequence[str], start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each record and the number of its first line."""
    reader = _reader(lines[start:], delimiter, strict=False)
    done = start
    for row in reader:
        first, done = done, start + reader.line_num  # type: ignore[attr-defined]
        if done - first > 1 and not _is_one_record(lines[first:done], row, delimiter):
            raise DataError(
                f"A quote on line {first + 1} is not closed where its cell ends, and would swallow the lines below. "
                "Close it, or remove it."
            )
        yield first + 1, [trimmed(cell) for cell in row]


def _is_one_record(lines: Sequence[str], row: Sequence[str], delimiter: str) -> bool:
    """Whether these lines are a cell with line breaks in it, and not rows between two stray quotes."""
    try:
        list(_reader(lines, delimiter, strict=True))
    except csv.Error:
        return False
    return any(line.count(delimiter) < len(row) - 1 for line in lines if line.strip())


def _rows(records: Iterator[tuple[int, list[str]]], headings: list[str]) -> Iterator[tuple[int, list[str]]]:
    """The records that hold data, each with a cell for every heading."""
    width = max(k + 1 for k, heading in enumerate(headings) if heading)
    last: tuple[int, list[str]] = (0, [])
    empty, totals = [], []
    longer, open_ended = None, False
    for number, row in records:
        # In a file of one column, "" and "-" are missing values. In others they are spacing, or a rule.
        if not row or (len(headings) > 1 and not "".join(row).strip("-=")):
            empty.append(number)
        elif row[:width] == headings[:width] or (row[0].startswith("#") and len(row) < width):
            continue  # the header again, where files were joined, or a comment
        elif len(row) < width or any(row[width:]):
            raise DataError(_misfit(number, row, width))
        else:
            last = number, row
            # A cell too many goes unnoticed if it pushes an empty one off the end.
            longer = longer or (last if len(row) > len(headings) else None)
            open_ended |= len(row) <= len(headings) and not row[width - 1]
            if longer and open_ended:
                raise DataError(_misfit(*longer, width))
            if _TOTAL.fullmatch(_first_text(row)):
                totals.append(number)
            yield last
    if totals == [last[0]]:
        raise DataError(
            f"Line {last[0]} begins with {shown(_first_text(last[1]))}, so it seems to sum up the rows above. "
            "Delete it; or if it is data, move it up or change that word."
        )
    if width == 1 and empty and empty[0] < last[0]:
        warn(
            f"The empty line {empty[0]} of {headings[0]!r} is skipped. If it is a missing value, write NA there."
        )


def _first_text(row: Sequence[str]) -> str:
    return next(filter(None, row), "")


def _misfit(number: int, row: Sequence[str], width: int) -> str:
    remedy = (
        "Delete it if it is not data; else write NA for each value that it lacks."
        if len(row) < width
        else "Put quotes round any value that holds the delimiter, such as a number with a decimal comma, and give "
        "every column a heading."
    )
    cells = f"{len(row)} cell{'s' * (len(row) > 1)}, {listed([cell[:20] for cell in row])}"
    return f"Line {number} has {cells}, but the header has {width}. {remedy}"
