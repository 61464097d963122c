"""What the user may say about a data file, where the file itself leaves doubt."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """Each is the option of the same name. None leaves it to be found from the file."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    missing: tuple[str, ...] = ()  # further spellings of a missing value
    labels: tuple[str, ...] = ()  # arguments to be read as text
    numbers: tuple[str, ...] = ()  # arguments to be read as numbers
