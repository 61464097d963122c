"""The compile cache on disk.

An entry is one file: a SHA-256 checksum, a line of JSON metadata, then the code. The cache is disposable,
so no failure of the disk is an error. It holds machine code that we will run, so it is used only where
nobody else can write.
"""

import hashlib
import json
import os
import stat
import tempfile
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pyxmc.backends.source_files import IMPORTED_FINGERPRINT
from pyxmc.errors import PyxmcWarning
from pyxmc.version import __version__

MAX_BYTES = 256 * 2**20

_SUFFIX = ".pyxmc"
_CHECKSUM_BYTES = 32

_warned_about: set[Path] = set()


@dataclass(frozen=True)
class Entry:
    """Compiled code, and what is needed to call it as a dictionary that JSON can hold."""

    code: bytes
    metadata: dict[str, Any] = field(default_factory=dict)


def cache_key(*parts: str) -> str:
    """A key for `parts`, which also changes with the package's version and with any edit of its source."""
    return hashlib.sha256(json.dumps([__version__, IMPORTED_FINGERPRINT, *parts]).encode()).hexdigest()


def cached(key: str, build: Callable[[], Entry]) -> Entry:
    """The entry stored under `key`; if there is no sound one, what `build` returns, which is then stored.

    The metadata passes through JSON either way (tuples become lists), so a first run sees what later ones do.
    """
    directory = _trusted_directory()
    if directory is None:
        return _decode(_encode(build()))
    path = directory / (hashlib.sha256(key.encode()).hexdigest() + _SUFFIX)
    payload = _load(path)
    if payload is None:
        payload = _encode(build())
        with suppress(OSError):
            _store(path, payload)
        if _is_time_to_evict(path, len(payload)):
            with suppress(OSError):
                _evict(directory)
    return _decode(payload)


def cache_directory() -> Path:
    """The folder named by PYXMC_CACHE_DIR, or else one in the user's cache."""
    if setting := os.environ.get("PYXMC_CACHE_DIR"):
        return Path(os.path.expanduser(setting))
    import platformdirs

    return platformdirs.user_cache_path("pyxmc", appauthor=False) / "compiled"


def directory_problem() -> str | None:
    """Why nothing can be stored in the cache's folder, or None. Creates the folder."""
    directory = cache_directory()
    try:
        if not _is_private(_create(directory)):
            return _not_private_message(directory)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        return f"Cannot write to {directory} ({error.strerror}). Set PYXMC_CACHE_DIR to a folder of your own."
    return None


def _create(directory: Path) -> os.stat_result:
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    return directory.stat()


def _is_private(status: os.stat_result) -> bool:
    if not hasattr(os, "geteuid"):
        return True  # Windows has no such bits; its default folder is in the user's profile.
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _not_private_message(directory: Path) -> str:
    return (
        f"The compile cache {directory} is not used, since another user owns it or can write to it. "
        "Run `chmod 700` on it, or set PYXMC_CACHE_DIR to a folder of your own."
    )


def _trusted_directory() -> Path | None:
    directory = cache_directory()
    try:
        if _is_private(_create(directory)):
            return directory
    except OSError:
        return None
    if directory not in _warned_about:
        _warned_about.add(directory)
        warnings.warn(_not_private_message(directory), PyxmcWarning, stacklevel=3)
    return None


def _encode(entry: Entry) -> bytes:
    return json.dumps(entry.metadata).encode() + b"\n" + entry.code


def _decode(payload: bytes) -> Entry:
    metadata, _, code = payload.partition(b"\n")
    return Entry(code, json.loads(metadata))


def _checksum(path: Path, payload: bytes) -> bytes:
    # With the name in it, a file that was copied over another key's does not pass.
    return hashlib.sha256(path.name.encode() + payload).digest()


def _load(path: Path) -> bytes | None:
    try:
        if not path.is_file():  # Opening a named pipe would wait for ever.
            return None
        with path.open("rb") as file:
            # The folder was private a moment ago, but whoever can write to its parent can replace it.
            if not _is_private(os.fstat(file.fileno())):
                return None
            checksum, payload = file.read(_CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    if checksum != _checksum(path, payload):
        return None
    with suppress(OSError):
        os.utime(path)  # Eviction goes by this time.
    return payload


def _store(path: Path, payload: bytes) -> None:
    # The draft has the entries' suffix, so that one left by a killed process is evicted in its turn.
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix="draft-", suffix=_SUFFIX)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(_checksum(path, payload) + payload)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)


def _is_time_to_evict(path: Path, stored: int) -> bool:
    """About once for each megabyte stored, by the lot of the name: a full folder takes long to list."""
    return int(path.name[:8], 16) % (MAX_BYTES // 256) < stored


def _evict(directory: Path) -> None:
    """Delete the entries that were used longest ago until the rest fit. Other files are left alone."""
    entries = []
    with os.scandir(directory) as files:
        for file in files:
            if file.name.endswith(_SUFFIX):
                with suppress(OSError):  # Another process may be evicting too.
                    status = file.stat()
                    entries.append((status.st_mtime_ns, status.st_size, file.path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        if total > MAX_BYTES:
            with suppress(OSError):
                os.unlink(path)
