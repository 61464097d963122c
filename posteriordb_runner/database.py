"""Reading a folder that is laid out as posteriordb is."""

import json
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

import pyxmc as px
from posteriordb_runner.gate import Estimates

COMMIT = "28f8d3d6e975315f42aa274a8399f21e07a43b30"
EMBEDDED = Path(__file__).parent / "embedded"

POSTERIOR_FILE = "posterior_database/posteriors/{}.json"
DATA_FILE = "posterior_database/data/data/{}.json.zip"
DRAWS_FILE = "posterior_database/reference_posteriors/draws/draws/{}.json.zip"
DRAWS_INFO_FILE = "posterior_database/reference_posteriors/draws/info/{}.info.json"
SUMMARY_FILE = "posterior_database/reference_posteriors/summary_statistics/{0}/{0}/{1}.json"
# The statistic in each folder of summaries.
SUMMARIES = {"mean_value": "mean", "mean_squared_value": "mean square"}
# References that are known by their summary statistics, since some copies of the database leave out their
# draws. They are listed, so that the loss of another's draws is an error and not a weaker check.
SUMMARISED = frozenset({"mcycle_gp-accel_gp"})

type Folder = str | os.PathLike[str]


class DatabaseError(px.PyxmcError):
    """The database is missing or damaged, or lacks what was asked of it."""


@dataclass(frozen=True)
class Entry:
    """A posterior, by the names of its parts. Most in posteriordb have no reference."""

    name: str
    model: str
    data: str
    reference: str | None

    def files(self) -> list[str]:
        """The files that a run reads, relative to the database's folder."""
        files = [POSTERIOR_FILE.format(self.name), DATA_FILE.format(self.data)]
        if self.reference in SUMMARISED:
            files += [SUMMARY_FILE.format(kind, self.reference) for kind in SUMMARIES]
        elif self.reference:
            files.append(DRAWS_FILE.format(self.reference))
        return [*files, DRAWS_INFO_FILE.format(self.reference)] if self.reference else files


@dataclass(frozen=True)
class Reference:
    """Trusted draws or else their summaries, for each scalar under Stan's name, and the setting they needed."""

    draws: dict[str, np.ndarray]  # (chain, draw)
    summaries: dict[str, Estimates]
    adapt_delta: float | None


def fetched_folder() -> Path:
    """Where `fetch` puts the real database."""
    return platformdirs.user_cache_path("pyxmc") / f"posteriordb-{COMMIT[:7]}"


def locate(db: Folder | None = None) -> Path:
    """The folder to read: `db`, else ``$POSTERIORDB``, else the fetched copy, else the embedded one."""
    chosen = db or os.environ.get("POSTERIORDB")
    if not chosen:
        return fetched_folder() if fetched_folder().is_dir() else EMBEDDED
    folder = Path(chosen).expanduser()
    if not (folder / "posterior_database" / "posteriors").is_dir():
        raise DatabaseError(
            f"{folder}{'' if db else ' (from POSTERIORDB)'} has no posterior_database/posteriors/. Name the "
            "folder that holds posterior_database/, or get one with `pyxmc-posteriordb fetch`."
        )
    return folder


def posterior_names(folder: Path) -> list[str]:
    """Every posterior in the database, implemented or not."""
    return sorted(path.stem for path in folder.glob(POSTERIOR_FILE.format("*")))


def read_entry(name: str, folder: Path) -> Entry:
    """The description of one posterior."""
    with _reading(folder / POSTERIOR_FILE.format(name)) as content:
        model, data = content["model_name"], content["data_name"]
        reference = content.get("reference_posterior_name")  # posteriordb's specification makes it optional
        for part in (model, data, "" if reference is None else reference):
            if not isinstance(part, str):
                raise ValueError(f"{part!r} is not a name")
        return Entry(name, model, data, reference)


def read_data(entry: Entry, folder: Path) -> dict[str, Any]:
    """A posterior's data: lists become arrays, and single numbers stay Python's."""
    with _reading(folder / DATA_FILE.format(entry.data)) as content:
        arrays = {key: _numbers(key, value) for key, value in content.items()}
        return {key: array if array.ndim else array.item() for key, array in arrays.items()}


def read_reference(entry: Entry, folder: Path) -> Reference:
    """A posterior's reference."""
    if entry.reference is None:
        raise DatabaseError(f"{entry.name} has no reference draws in {folder}, so it cannot be checked.")
    summarised = entry.reference in SUMMARISED
    draws = {} if summarised else _read_draws(entry.reference, folder)
    summaries = _read_summaries(entry.reference, folder) if summarised else {}
    with _reading(folder / DRAWS_INFO_FILE.format(entry.reference)) as info:
        control = info["inference"]["method_arguments"].get("control") or {}
        return Reference(
            draws, summaries, float(control["adapt_delta"]) if "adapt_delta" in control else None
        )


def _read_draws(reference: str, folder: Path) -> dict[str, np.ndarray]:
    with _reading(folder / DRAWS_FILE.format(reference)) as chains:
        draws = {key: _numbers(key, [chain[key] for chain in chains]).astype(float) for key in chains[0]}
        if not draws:
            raise ValueError("it holds no draws")
        for key, values in draws.items():
            if values.ndim != 2 or values.shape[1] < 4 or not np.isfinite(values).all():
                raise ValueError(f"{key} is not a set of chains of finite draws")
        return draws


def _read_summaries(reference: str, folder: Path) -> dict[str, Estimates]:
    summaries: dict[str, Estimates] = {}
    for kind, statistic in SUMMARIES.items():
        with _reading(folder / SUMMARY_FILE.format(kind, reference)) as content:
            values, errors = (_numbers(key, content[key]) for key in (kind, "mcse_mean"))
            if not values.size or not np.isfinite(np.array([values, errors])).all() or errors.min() < 0:
                raise ValueError("it is not a list of finite values, each with a standard error")
            for name, value, error in zip(content["names"], values, errors, strict=True):
                summaries.setdefault(name, {})[statistic] = (float(value), float(error))
    return summaries


def _numbers(key: str, value: Any) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{key} is not numeric")
    return array


@contextmanager
def _reading(path: Path) -> Iterator[Any]:
    """A file's JSON. A failure to read it, or to use it in the `with` block, is blamed on the file."""
    advice = "Restore it, or get a fresh database with `pyxmc-posteriordb fetch`."
    try:
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                yield json.loads(archive.read(path.stem))
        else:
            yield json.loads(path.read_bytes())
    except OSError as error:
        raise DatabaseError(f"{path} cannot be read ({error.strerror or error}). {advice}") from error
    except KeyError as error:
        raise DatabaseError(f"{path} is damaged (not found in it: {error}). {advice}") from error
    except (
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
        RuntimeError,  # from zipfile, for a flag of encryption or an unknown method; from json, for deep nesting
        OverflowError,
        EOFError,
        ValueError,
        TypeError,
        IndexError,
        AttributeError,
    ) as error:
        raise DatabaseError(f"{path} is damaged ({error}). {advice}") from error
