"""The file of a checkpoint: a header, and then records that are only ever added to. Numbers are little-endian.

    header   MAGIC, the format (4 bytes), the length of the file (8), the last record's CRC (4), a CRC of these (4)
    record   the lengths of its text and its data (8 each), the text, the data, a CRC of all records so far (4)

The text is JSON: the fields of `Record`, with the name, type, shape and order of each array in the data.

New records reach the disk before the header that counts them, which fits one sector. So bytes past that length are
what a crash left, and are ignored, while a shorter file has been cut off.
"""

from __future__ import annotations

import json
import math
import os
import struct
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np

from pyxmc.errors import CheckpointError
from pyxmc.files import replacing

MAGIC = b"\x89pyxmc checkpoint\r\n\x1a"
FORMAT = 1

_HEADER, _LENGTHS, _CRC = struct.Struct(f"<{len(MAGIC)}sIQI"), struct.Struct("<QQ"), struct.Struct("<I")
_HEADER_BYTES = _HEADER.size + _CRC.size
_TYPES = {"f": "<f8", "i": "<i8", "b": "|b1"}
_HARMLESS_BYTES = 2**20  # of records that no longer count


@dataclass(frozen=True)
class Record:
    kind: str
    facts: dict[str, Any]
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    replaces: bool = False  # all earlier records of its kind


class _Tally:
    """The bytes of the records that have been replaced."""

    def __init__(self) -> None:
        self.replaced, self._standing = 0, Counter[str]()

    def count(self, record: Record, size: int) -> None:
        if record.replaces:
            self.replaced += self._standing.pop(record.kind, 0)
        self._standing[record.kind] += size


@contextmanager
def understanding(path: Path) -> Iterator[None]:
    """Contents that pass their checksums and still make no sense are damage too."""
    try:
        yield
    except (LookupError, ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise _damaged(path, f"its contents make no sense ({error!r})") from error


def _damaged(path: Path, reason: str) -> CheckpointError:
    return CheckpointError(
        f"The checkpoint {str(path)!r} is damaged: {reason}. It was left as it is. "
        "Restore a copy, or remove it to start again."
    )


class RecordFile:
    """`read` it to its end, or `write` it, before adding to it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._length, self._crc, self._tally = _HEADER_BYTES, 0, _Tally()

    def read(self) -> Iterator[Record]:
        try:
            with self.path.open("rb") as file:
                yield from self._records(file)
        except OSError as error:
            raise CheckpointError(f"Cannot read the checkpoint {str(self.path)!r}: {error}") from error

    def write(self, records: Iterable[Record]) -> None:
        """Replace the whole file."""
        with replacing(self.path) as draft, draft.open("wb", buffering=0) as file:
            file.seek(_HEADER_BYTES)
            crc = _put_records(file, records, 0, tally := _Tally())
            length = file.tell()
            file.seek(0)
            _put(file, _header(length, crc))
        self._length, self._crc, self._tally = length, crc, tally

    def add(self, records: Iterable[Record]) -> None:
        """A crash or an OSError leaves all of them or none."""
        with self.path.open("rb+", buffering=0) as file:
            _lock(file)
            if file.read(_HEADER_BYTES) != _header(self._length, self._crc):
                raise OSError("another run has written to it")
            file.seek(self._length)
            try:
                crc = _put_records(file, records, self._crc, self._tally)
                length = file.truncate()
                os.fsync(file.fileno())
            except OSError:
                with suppress(OSError):
                    file.truncate(self._length)
                raise
            file.seek(0)
            _put(file, _header(length, crc))
            self._length, self._crc = length, crc
        # Each copy at least halves the file, so all of them together cost no more than writing it did.
        if self._tally.replaced > max(self._length // 2, _HARMLESS_BYTES):
            self._drop_replaced()

    def _drop_replaced(self) -> None:
        self._tally.replaced = 0
        with suppress(OSError, CheckpointError):  # the file is as good without
            firsts = {
                record.kind: k for k, record in enumerate(RecordFile(self.path).read()) if record.replaces
            }
            records = enumerate(RecordFile(self.path).read())
            self.write(record for k, record in records if k >= firsts.get(record.kind, 0))

    def _records(self, file: IO[bytes]) -> Iterator[Record]:
        length, last_crc = self._read_header(file)
        crc, tally = 0, _Tally()
        while (start := file.tell()) < length:
            lengths = file.read(_LENGTHS.size).ljust(_LENGTHS.size)
            text_bytes, data_bytes = _LENGTHS.unpack(lengths)
            if start + _LENGTHS.size + text_bytes + data_bytes + _CRC.size > length:
                raise _damaged(self.path, f"the record at byte {start} runs past its end")
            text, data = file.read(text_bytes), file.read(data_bytes)
            crc = zlib.crc32(data, zlib.crc32(lengths + text, crc))
            if file.read(_CRC.size) != _CRC.pack(crc):
                raise _damaged(self.path, f"the record at byte {start} fails its checksum")
            with understanding(self.path):
                record = _decode(text, data)
            tally.count(record, file.tell() - start)
            yield record
        if (start, crc) != (length, last_crc):
            raise _damaged(self.path, "its records are not those that its header counts")
        self._length, self._crc, self._tally = length, crc, tally

    def _read_header(self, file: IO[bytes]) -> tuple[int, int]:
        header = file.read(_HEADER_BYTES)
        if not header or not MAGIC.startswith(header[: len(MAGIC)]):
            raise CheckpointError(
                f"{str(self.path)!r} is {'not' if header else 'empty, so it is not'} a checkpoint of pyxmc. "
                "It was left as it is. Give checkpoint= another path, or remove the file."
            )
        if len(header) < _HEADER_BYTES:
            raise _damaged(self.path, "it is cut off inside its header")
        if header[_HEADER.size :] != _CRC.pack(zlib.crc32(header[: _HEADER.size])):
            raise _damaged(self.path, "its header fails its checksum")
        _, version, length, crc = _HEADER.unpack_from(header)
        if version > FORMAT:
            raise CheckpointError(
                f"The checkpoint {str(self.path)!r} has format {version}, and this pyxmc reads up to {FORMAT}. "
                "It was left as it is. Upgrade pyxmc."
            )
        if (size := os.fstat(file.fileno()).st_size) < length:
            raise _damaged(self.path, f"it is cut off after {size} of its {length} bytes")
        return length, crc


def _header(length: int, crc: int) -> bytes:
    header = _HEADER.pack(MAGIC, FORMAT, length, crc)
    return header + _CRC.pack(zlib.crc32(header))


def _lock(file: IO[bytes]) -> None:
    """Until the file is closed, on systems that have such locks."""
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX)


def _put(file: IO[bytes], data: bytes | np.ndarray) -> None:
    rest = memoryview(data if isinstance(data, bytes) else data.data)
    while rest:
        rest = rest[file.write(rest) :]


def _put_records(file: IO[bytes], records: Iterable[Record], crc: int, tally: _Tally) -> int:
    """Returns the last CRC."""
    for record in records:
        start = file.tell()
        for part in _encode(record):
            crc = zlib.crc32(part if isinstance(part, bytes) else part.data, crc)
            _put(file, part)
        _put(file, _CRC.pack(crc))
        tally.count(record, file.tell() - start)
    return crc


def _encode(record: Record) -> Iterator[bytes | np.ndarray]:
    """An array keeps its order, on which the rounding of a product with it can depend."""
    layout = [
        (name, _TYPES[array.dtype.kind], array.shape, "F" if array.flags.fnc else "C")
        for name, array in record.arrays.items()
    ]
    text = json.dumps(vars(record) | {"arrays": layout}).encode()
    yield _LENGTHS.pack(len(text), sum(np.dtype(t).itemsize * math.prod(s) for _, t, s, _ in layout)) + text
    for (_, dtype, _, _), array in zip(layout, record.arrays.values(), strict=True):
        yield np.ascontiguousarray(array.T if array.flags.fnc else array, dtype).reshape(-1).view(np.uint8)


def _decode(text: bytes, data: bytes) -> Record:
    contents, arrays, offset = json.loads(text), {}, 0
    for name, dtype, shape, order in contents["arrays"]:
        if dtype not in _TYPES.values() or not all(type(n) is int and n >= 0 for n in shape):
            raise ValueError(f"{name} is of type {dtype} and shape {shape}")
        array = np.frombuffer(data, dtype, math.prod(shape), offset)
        arrays[str(name)], offset = array.reshape(shape, order=order), offset + array.nbytes
    if offset != len(data):
        raise ValueError("some data belong to no array")
    return Record(str(contents["kind"]), dict(contents["facts"]), arrays, bool(contents["replaces"]))
