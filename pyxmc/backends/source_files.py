"""Where the package's own source files are, and whether they have changed."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).resolve().parent.parent

_SOURCE_SUFFIXES = {".py", ".glsl", ".comp", ".ll"}


def shader_directory() -> Path:
    """The hand-written GLSL: inside the package when installed from a wheel, beside it in a checkout."""
    installed = PACKAGE_DIRECTORY / "shaders"
    return installed if installed.is_dir() else PACKAGE_DIRECTORY.parent / "shaders"


def fingerprint(directories: Iterable[Path]) -> str:
    """A digest of the name, size and modification time of every source file; none is read."""
    records = []
    for directory in directories:
        for folder, subfolders, names in directory.walk():
            subfolders[:] = [name for name in subfolders if name != "__pycache__"]
            for path in (folder / name for name in names):
                if path.suffix in _SOURCE_SUFFIXES:
                    with suppress(OSError):  # An editor's lock file is a link to nowhere.
                        status = path.stat()
                        records.append((str(path), status.st_size, status.st_mtime_ns))
    return hashlib.sha256(ascii(sorted(records)).encode()).hexdigest()
