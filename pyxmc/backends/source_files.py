"""Where the package's own source files are, and whether they have changed."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).resolve().parent.parent

_SOURCE_SUFFIXES = (".py", ".glsl", ".comp", ".ll")


def shader_directory() -> Path:
    """The hand-written GLSL: inside the package when installed from a wheel, beside it in a checkout."""
    installed = PACKAGE_DIRECTORY / "shaders"
    return installed if installed.is_dir() else PACKAGE_DIRECTORY.parent / "shaders"


def fingerprint(directories: Iterable[Path]) -> str:
    """A digest of the name, size and modification time of every source file; none is read."""
    records = [record for directory in directories for record in _records(directory)]
    return hashlib.sha256(ascii(sorted(records)).encode()).hexdigest()


def _records(directory: str | Path) -> Iterator[tuple[str, int, int]]:
    """Without `pathlib`, which would take several times as long."""
    with suppress(OSError), os.scandir(directory) as files:
        for file in files:
            if file.name.endswith(_SOURCE_SUFFIXES):
                with suppress(OSError):  # An editor's lock file is a link to nowhere.
                    status = file.stat()
                    yield file.path, status.st_size, status.st_mtime_ns
            elif file.name != "__pycache__" and file.is_dir(follow_symlinks=False):
                yield from _records(file.path)


# Taken as pyxmc is imported. After a later edit, this process would file its old code under the new key.
IMPORTED_FINGERPRINT = fingerprint([PACKAGE_DIRECTORY, shader_directory()])
