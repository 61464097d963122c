import shutil

import pytest

from posteriordb_runner import EMBEDDED, database, fetching


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Keep the user's cache, POSTERIORDB and GitHub out of reach. Gives the fetched copy's folder."""
    folder = tmp_path / "cache" / "posteriordb"
    monkeypatch.setattr(database, "fetched_folder", lambda: folder)
    monkeypatch.setattr(fetching, "ARCHIVE_URL", "unreachable-in-tests")
    monkeypatch.delenv("POSTERIORDB", raising=False)
    return folder


@pytest.fixture
def db(tmp_path):
    """A copy of the embedded database, free to be damaged."""
    return shutil.copytree(EMBEDDED, tmp_path / "db")
