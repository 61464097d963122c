"""Joining the posteriors of a database to our models."""

import difflib
import inspect
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import pyxmc as px
from posteriordb_runner.database import (
    DATA_FILE,
    DatabaseError,
    Entry,
    Folder,
    locate,
    posterior_names,
    read_data,
    read_entry,
)
from posteriordb_runner.models import MODELS


def names(db: Folder | None = None) -> list[str]:
    """The posteriors of a database for which we have a model and it has a reference.

    Parameters
    ----------
    db
        The folder that holds ``posterior_database/``. By default ``$POSTERIORDB``, else the fetched copy,
        else the embedded database.

    Examples
    --------
    >>> import posteriordb_runner
    >>> posteriordb_runner.names(posteriordb_runner.EMBEDDED)[0]
    'sim_binary-logistic_regression'
    """
    folder = locate(db)
    return [name for name in posterior_names(folder) if _is_ours(name, folder)]


def build(name: str, db: Folder | None = None) -> px.Model:
    """A posterior as a model whose variables have the reference's names, counted from 0 and not from 1.

    Parameters
    ----------
    name
        One of ``names(db)``.
    db
        As for `names`.

    Examples
    --------
    >>> import posteriordb_runner
    >>> model = posteriordb_runner.build("sim_binary-logistic_regression", posteriordb_runner.EMBEDDED)
    >>> isinstance(model, px.Model)
    True
    """
    folder = locate(db)
    entry = find(name, folder)
    model, data = MODELS[entry.model], read_data(entry, folder)
    fields = inspect.signature(model).parameters
    if missing := [field for field in fields if field not in data]:
        path = folder / DATA_FILE.format(entry.data)
        raise DatabaseError(f"{path} lacks {', '.join(missing)}, which the model {entry.model} needs.")
    return model(**{field: data[field] for field in fields})


def find(name: str, folder: Path) -> Entry:
    """The entry of a posterior whose model we have."""
    if name not in posterior_names(folder):
        raise _no_match(name, folder)
    entry = read_entry(name, folder)
    if entry.model not in MODELS:
        raise DatabaseError(f"{name} needs the model {entry.model}, which posteriordb_runner.models lacks.")
    return entry


def select(patterns: Sequence[str], folder: Path) -> list[str]:
    """The posteriors that match any name or glob, or all for none. Selecting nothing is an error."""
    available = names(folder)
    if not available:
        raise DatabaseError(f"{folder} holds none of the posteriors that we implement.")
    chosen = []
    for pattern in patterns or ["*"]:
        if not (matches := [name for name in available if fnmatchcase(name, pattern)]):
            raise _no_match(pattern, folder)
        chosen += matches
    return list(dict.fromkeys(chosen))


def _is_ours(name: str, folder: Path) -> bool:
    try:
        entry = read_entry(name, folder)
    except DatabaseError:
        # Names are DATA-MODEL. A damaged posterior of ours stays listed, to fail when it is run.
        return name.rpartition("-")[2] in MODELS
    return entry.model in MODELS and entry.reference is not None


def _no_match(pattern: str, folder: Path) -> DatabaseError:
    close = difflib.get_close_matches(pattern, names(folder), n=1)
    advice = "`pyxmc-posteriordb list` shows them, and `fetch` downloads the real database."
    return DatabaseError(
        f"No posterior that we implement in {folder} matches {pattern!r}. "
        + (f"Did you mean {close[0]}?" if close else advice)
    )
