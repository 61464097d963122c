"""Telling the rows of data below a header from spacing, comments and sums."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from pyxmc.cli.data.cells import shown
from pyxmc.errors import DataError
from pyxmc.modelling.blame import warn
from pyxmc.modelling.labels import listed

type Row = tuple[int, list[str]]  # the number of its first line, and its cells

_TOTAL = re.compile(r"((grand|sub)[ -]?)?(totals?|sum|summe|gesamt|totale|totaal|mean|average):?", re.I)
_COMMENT = re.compile(r"#(?!N/?A$|NV$)", re.I)  # but for a spreadsheet's missing values


def data_rows(records: Iterator[Row], headings: list[str]) -> Iterator[Row]:
    """The records that hold data, each with a cell for every heading."""
    width = max(k + 1 for k, heading in enumerate(headings) if heading)
    last: Row = (0, [])
    empty, totals, comments, count = [], {}, [], 0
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
            last, count = (number, row), count + 1
            # A cell too many goes unnoticed if it pushes an empty one off the end.
            longer = longer or (last if len(row) > len(headings) else None)
            open_ended |= len(row) <= len(headings) and not row[width - 1]
            if longer and open_ended:
                raise DataError(_misfit(*longer, width))
            if _TOTAL.fullmatch(word := next(filter(None, row), "")):
                totals[number] = word
            if _COMMENT.match(row[0]):
                comments.append(number)
            yield last
    if 0 < len(totals) < count:
        _doubt_totals(totals, last[0])
    if 0 < len(comments) < count:
        warn(
            f"Line {comments[0]} begins with '#', but is a whole row, and is read. If it is not data, delete it."
        )
    if width == 1 and empty and empty[0] < last[0]:
        warn(
            f"The empty line {empty[0]} of {headings[0]!r} is skipped. If it is a missing value, write NA there."
        )


def _doubt_totals(words: dict[int, str], last: int) -> None:
    """`words` are by line. One that is repeated, or stands among the data, may be a label."""
    if last in words and list(words.values()).count(words[last]) == 1:
        raise DataError(
            f"Line {last} begins with {shown(words[last])}, so it seems to sum up the rows above. "
            "Delete it; or if it is data, move it up or change that word."
        )
    line, word = next(iter(words.items()))
    warn(f"Line {line} begins with {shown(word)}, and is read as data. Delete any rows that sum up others.")


def _misfit(number: int, row: Sequence[str], width: int) -> str:
    remedy = (
        "Delete it if it is not data; else write NA for each value that it lacks."
        if len(row) < width
        else "Put quotes round any value that holds the delimiter, such as a number with a decimal comma, and give "
        "every column a heading."
    )
    cells = f"{len(row)} cell{'s' * (len(row) > 1)}, {listed([cell[:20] for cell in row])}"
    return f"Line {number} has {cells}, but the header has {width}. {remedy}"
