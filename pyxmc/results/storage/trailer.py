"""What follows the NetCDF in a saved fit: its table of contents, and a checksum of the whole file.

HDF5 checks neither the numbers nor most of its own structure, and can hang or crash on a damaged file. So the
checksum must be readable without it. HDF5 ignores whatever lies past the end that its header states.
"""

from __future__ import annotations

import hashlib
import json
import os
import struct
from pathlib import Path
from typing import Any, BinaryIO

from pyxmc.errors import DataError

REMEDY = "Restore it from a copy, or sample again."

_MARK = b"pyxmc fit\n"
# Where the contents start, the SHA-256 of all before the foot, and the mark.
_FOOT = struct.Struct(f"<Q32s{len(_MARK)}s")
_BLOCK_BYTES = 1 << 20

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
# Where the "end of file address" is, by version of the superblock.
_PLACE_OF_HDF5_END = {0: 40, 1: 44, 2: 28, 3: 28}


def append(path: Path, contents: dict[str, Any]) -> None:
    with path.open("rb+") as file:
        start = file.seek(0, os.SEEK_END)
        file.write(json.dumps(contents, separators=(",", ":")).encode("ascii"))
        file.write(_FOOT.pack(start, _digest(file, file.tell(), start), _MARK))


def read(file: BinaryIO) -> dict[str, Any] | None:
    """The table of contents, once the file has matched its checksum. None if it has no trailer."""
    end = file.seek(0, os.SEEK_END) - _FOOT.size
    if end < 0:
        return None
    file.seek(end)
    start, digest, mark = _FOOT.unpack(file.read(_FOOT.size))
    if mark != _MARK:
        return None
    if digest != _digest(file, end, start):
        raise DataError(f"it is damaged: its bytes do not match its checksum. {REMEDY}")
    file.seek(start)
    return json.loads(file.read(end - start))


def bytes_after_netcdf(file: BinaryIO) -> int:
    """How much the file holds past the end that its header states. Refuses one that stops short of that."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    header = file.read(64)
    if not header:
        raise DataError(f"it is empty. {REMEDY}")
    if not _HDF5_SIGNATURE.startswith(header[:8]):
        raise DataError("it is not a fit in NetCDF-4, such as px.save or ArviZ writes.")
    if len(header) < 64 or header[8] not in _PLACE_OF_HDF5_END:
        raise DataError(f"its header is cut off or damaged. {REMEDY}")
    (end,) = struct.unpack_from("<Q", header, _PLACE_OF_HDF5_END[header[8]])
    if size < end:
        raise DataError(f"it is cut off: it has {size:,} bytes, and should have at least {end:,}. {REMEDY}")
    return size - end


def _digest(file: BinaryIO, length: int, start: int) -> bytes:
    digest = hashlib.sha256(struct.pack("<Q", start))
    file.seek(0)
    for done in range(0, length, _BLOCK_BYTES):
        digest.update(file.read(min(_BLOCK_BYTES, length - done)))
    return digest.digest()
