"""Dates. Left as labels, they would be sorted as text, and a time series would run in the wrong order."""

from __future__ import annotations

import re
from collections.abc import Collection
from datetime import UTC, datetime

import numpy as np

from pyxmc.cli.data.cells import Cells
from pyxmc.errors import DataError

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_LIKE_A_DATE = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2\d{{4}}|\d\d?/\d\d?/\d\d|\d\d([-.])\d\d\3\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})(?:[T ]\d.*)?",
    re.I | re.A,
)
_ISO = "ISO 8601"
_DAYS = [
    *(
        gap.join(order)
        for gap in "-/."
        for order in (("%Y", "%m", "%d"), ("%d", "%m", "%Y"), ("%m", "%d", "%Y"))
    ),
    *(
        day.replace("%b", month)
        for day in ("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y")
        for month in ("%b", "%B")
    ),
]
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_FORMATS = [_ISO, *(day + time for day in _DAYS for time in _TIMES)]


def is_date(text: str, stated: str | None) -> bool:
    return bool(_LIKE_A_DATE.fullmatch(text)) or (stated is not None and _parse(text, stated) is not None)


def parse_dates(cells: Cells, texts: Collection[str], stated: str | None) -> dict[str, np.datetime64]:
    """The moment of each text, in the one format that fits them all."""
    readings: dict[str, list[datetime]] = {form: [] for form in ([stated] if stated else _FORMATS)}
    for text in texts:
        found = {form: moment for form in readings if (moment := _parse(text, form)) is not None}
        if not found:
            raise DataError(
                f"{cells.having(text)}, which is not a date in a known format that fits the whole column. Write "
                "dates as 2024-12-31, or give their format, as in --date-format %d/%m/%y, or use --labels."
            )
        readings = {form: readings[form] for form in found}
        for form, moment in found.items():
            readings[form].append(moment)
    (form, moments), *others = readings.items()
    for other, rivals in others:
        for text, moment, rival in zip(texts, moments, rivals, strict=True):
            if moment != rival:
                raise DataError(
                    f"{cells.having(text)}, which is {moment:%Y-%m-%d} with --date-format '{form}', and "
                    f"{rival:%Y-%m-%d} with --date-format '{other}'. Add one of the two."
                )
    return {text: np.datetime64(moment, "us") for text, moment in zip(texts, moments, strict=True)}


def _parse(text: str, form: str) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text) if form == _ISO else datetime.strptime(text, form)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError, re.error):
        return None
