"""Writing a file so that a reader, or a crash, finds either all of the old one or all of the new."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """The name of a draft to write, which takes the place of `path` if the block ends without an error."""
    target = Path(os.path.realpath(os.path.expanduser(path)))  # a link stays a link
    if target.exists() and not target.is_file():
        raise OSError("it is a folder or a device, and not a file")
    # A name may have 255 bytes, and a letter four.
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.draft")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
        with suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        with suppress(OSError):
            draft.unlink()
