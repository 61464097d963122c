import shutil

import pytest

from posteriordb_runner import EMBEDDED, database, fetching
from posteriordb_runner.remake import write_json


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


@pytest.fixture
def summarised(db, monkeypatch):
    """That copy, with summary statistics in place of the independent draws of the binomial rates."""
    name = "sim_trials-binomial_rates"
    draws = database.read_reference(database.read_entry(name, db), db).draws
    for kind, power in (("mean_value", 1), ("mean_squared_value", 2)):
        values = [x**power for x in draws.values()]
        errors = [float(x.std() / x.size**0.5) for x in values]
        content = {"names": list(draws), kind: [float(x.mean()) for x in values], "mcse_mean": errors}
        write_json(db / database.SUMMARY_FILE.format(kind, name), content)
    (db / database.DRAWS_FILE.format(name)).unlink()
    monkeypatch.setattr(database, "SUMMARISED", frozenset({name}))
    return db
