"""A data file's bytes as text."""

from __future__ import annotations

import codecs
import re
from pathlib import Path

from pyxmc.errors import DataError
from pyxmc.modelling.blame import warn

MAX_BYTES = 1 << 30

# UTF-32's mark begins with UTF-16's, so it goes first.
_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NOT_FOR_FILES = frozenset({"idna", "punycode", "unicode-escape", "raw-unicode-escape"})
_OTHER_FORMATS = {
    b"PK\x03\x04": "an Excel workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x1f\x8b": "compressed with gzip",
    b"PAR1\x15": "a Parquet file",
    b"\x89HDF": "a NetCDF or HDF5 file",
}


def read_text(path: Path, encoding: str | None) -> str:
    """The text, in which every line ends in a plain line feed."""
    try:
        with path.open("rb") as file:  # it may be a pipe, which has no size
            content = None if path.stat().st_size > MAX_BYTES else file.read(MAX_BYTES + 1)
    except OSError as error:
        raise DataError(f"{error.strerror}.") from None
    if content is None or len(content) > MAX_BYTES:
        raise DataError("It is over the limit of 1 GiB. Read it in Python, and call px.sample there.")
    for start, kind in _OTHER_FORMATS.items():
        if content.startswith(start):
            raise DataError(f"It is {kind}. Save or unpack it as CSV or JSON.")
    text = _decode(content, encoding or _declared_encoding(content), path)
    if "\0" in text:
        raise DataError(
            "It is not text, or is damaged: it holds zero bytes. Save it as CSV or JSON, in UTF-8."
        )
    # Files that were joined have a mark at each seam, and DOS ends a file with Ctrl-Z.
    text = re.sub("\r\n?", "\n", text.replace("\ufeff", "").removesuffix("\x1a"))
    if not text.strip():
        raise DataError("It is empty.")
    return text


def _declared_encoding(content: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if content.startswith(mark):
            return encoding
    start = content[:400]  # in UTF-16, every other byte of a digit, a separator or a Latin letter is zero
    even, odd = start[::2].count(0), start[1::2].count(0)
    return None if max(even, odd) <= len(start) // 8 else "utf-16-le" if odd > even else "utf-16-be"


def _require_known(encoding: str) -> None:
    try:
        known = codecs.lookup(encoding).name not in _NOT_FOR_FILES
        b"\xff".decode(encoding, "replace")  # which refuses codecs that give no text, such as base64
    except (LookupError, ValueError):
        known = False
    if not known:
        raise DataError(f"--encoding {encoding} is unknown. Try utf-8, cp1252, cp1251 or shift_jis.")


def _decode(content: bytes, encoding: str | None, path: Path) -> str:
    if encoding:
        _require_known(encoding)
    try:
        return content.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(encoding or "utf-8", "replace").count("\n") + 1
        problem = f"Line {line} is not {encoding or 'UTF-8'}"
    remedy = "Name the file's encoding with --encoding, or save it as UTF-8."
    # Were part of the file UTF-8, one label would be read in two ways, and become two groups.
    if encoding or not content.decode("utf-8", "ignore").isascii():
        raise DataError(f"{problem}. {remedy}")
    try:
        text = content.decode("cp1252")
    except UnicodeDecodeError:
        raise DataError(f"{problem}. {remedy}") from None
    sample = re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", text)
    if sample and "\0" not in text:
        warn(
            f"{path}: {problem}, so it is read as cp1252, as in {sample[0]!r}. If that is wrong, use --encoding."
        )
    return text
