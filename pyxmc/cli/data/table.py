"""Finding the header, the delimiter and the records of a CSV file."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pyxmc.cli.data.cells import Cells, trimmed
from pyxmc.cli.data.names import Wanted
from pyxmc.cli.data.numbers import is_number
from pyxmc.cli.data.rows import Row, data_rows
from pyxmc.cli.data.text import MAX_BYTES
from pyxmc.errors import DataError

ONE_COLUMN = "\0"  # a delimiter that no text holds
_DELIMITERS = (ONE_COLUMN, ",", ";", "\t", "|", " ")
_MAX_TITLE_LINES = 100
_SAMPLE_ROWS = 1000
_LINES_OF_A_GLANCE = 10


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
    for number, row in data_rows(records, headings) if places else ():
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
        header, *below = _reader(lines[start : start + _LINES_OF_A_GLANCE], delimiter, strict=False)
        widths = {len(row) for row in below if "".join(row).strip()}
        count, fits = wanted.count_in(header), widths == {len(header)}
        if len(header) == 1 and len(delimiters) > 1 and re.search("[,;\t|]", header[0]):
            count = -1  # ",y" is not the one column y, with decimal commas
        # A title has one cell, perhaps padded with empty ones; and "y (kg)" is one heading.
        several = delimiter != " " and sum(bool(cell.strip()) for cell in header) > 1
        return count, several and fits, fits, -start

    best, delimiter = max(itertools.product(starts, delimiters), key=lambda choice: merit(*choice))
    # Where files were joined, the best may be a later one's header, and the rows above it are no title.
    least = max(1, min(2, merit(best, delimiter)[0]))
    for start in starts[: starts.index(best)]:
        header, *below = _reader(
            lines[start : min(best, start + _LINES_OF_A_GLANCE)], delimiter, strict=False
        )
        cells = (trimmed(cell) for row in below if len(row) == len(header) for cell in row)
        if wanted.count_in(header) >= least and any(map(is_number, cells)):
            return start, delimiter
    return best, delimiter


def _reader(lines: Sequence[str], delimiter: str, strict: bool) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = [f"{line.strip()}\n" for line in lines]
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _records(lines: Sequence[str], start: int, delimiter: str) -> Iterator[Row]:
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
