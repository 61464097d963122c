"""Downloading posteriordb at its pinned commit."""

import hashlib
import http.client
import shutil
import tarfile
import tempfile
import urllib.request
import zlib
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

from posteriordb_runner.catalogue import names
from posteriordb_runner.database import COMMIT, DatabaseError, read_entry

ARCHIVE_URL = f"https://github.com/stan-dev/posteriordb/archive/{COMMIT}.tar.gz"
# GitHub's archives are not stable byte for byte, so it is the files inside that are pinned.
CHECKSUMS = Path(__file__).with_name("posteriordb.sha256")
KEPT = ("posterior_database", "LICENCE.md", "CITATION.cff")
TIMEOUT_SECONDS = 60
MOST_BYTES = 2**31  # unpacked; the checksums can be compared only afterwards


def fetch(url: str, folder: Path, checksums: Mapping[str, str]) -> bool:
    """Make `folder` a verified copy of the archive at `url`. Returns False if it already was one.

    The copy is unpacked and checked beside `folder` and then renamed, so a failure leaves what was there.
    """
    if folder.is_dir() and not mismatches(folder, checksums):
        return False
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as scratch:
            fresh = Path(scratch, "fresh")
            _download(url, fresh)
            if wrong := mismatches(fresh, checksums):
                raise DatabaseError(
                    f"{url} is not posteriordb at commit {COMMIT[:7]}: {len(wrong)} of the pinned files are "
                    f"missing or differ, the first being {wrong[0]}. Nothing was kept."
                )
            if folder.exists():
                folder.rename(Path(scratch, "damaged"))
            fresh.rename(folder)
    except (OSError, EOFError, ValueError, http.client.HTTPException, tarfile.TarError, zlib.error) as error:
        raise DatabaseError(
            f"Could not fetch {url} into {folder} ({error}). Try again, or clone stan-dev/posteriordb and "
            "set POSTERIORDB to the clone."
        ) from error
    return True


def _download(url: str, folder: Path) -> None:
    with (
        urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response,
        tarfile.open(fileobj=response, mode="r|gz") as archive,
    ):
        for member in archive:
            if member.offset_data + member.size > MOST_BYTES:
                raise DatabaseError(
                    f"{url} unpacks to more than {MOST_BYTES:,} bytes, so it is not posteriordb."
                )
            # Windows' rules are the stricter: both slashes separate, and a colon can name a drive.
            path = PureWindowsPath(member.name)
            if path.anchor or ".." in path.parts or ":" in member.name:
                raise DatabaseError(f"{url} holds a path that leaves its folder, {member.name!r}.")
            parts = path.parts[1:]
            # Links are never made, so no later member can be written through one.
            if (
                member.isfile()
                and not member.issparse()
                and parts
                and parts[0] in KEPT
                and (source := archive.extractfile(member))
            ):
                target = folder.joinpath(*parts)
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as sink:
                    shutil.copyfileobj(source, sink)


def mismatches(folder: Path, checksums: Mapping[str, str]) -> list[str]:
    """The pinned files that `folder` lacks or holds in another form."""
    return [
        file
        for file, expected in checksums.items()
        if not (folder / file).is_file() or _digest(folder / file) != expected
    ]


def pinned_checksums() -> dict[str, str]:
    """The SHA-256 of each file of the real database that we use."""
    return {file: digest for digest, file in map(str.split, CHECKSUMS.read_text("utf-8").splitlines())}


def compute_checksums(folder: Path) -> dict[str, str]:
    """The SHA-256 of each file of a database that our posteriors use."""
    files = {file for name in names(folder) for file in read_entry(name, folder).files()}
    return {file: _digest(folder / file) for file in sorted(files)}


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
