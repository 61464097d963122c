"""The part of a checkpoint that needs no model: the run's description, and its draws by name.

`run` is the first record. Each of kind `draws` holds arrays called `GROUP/NAME` from draw `first` on, which replace
any that earlier records have there. One of kind `context` has the rest of a fit: its data, labels and attrs. Records
of other kinds are for going on with the run.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pyxmc.errors import CheckpointError, ModelError
from pyxmc.results.record_file import MAGIC, Record, RecordFile, understanding
from pyxmc.results.tree import DATA_GROUPS, Labelled, build_tree

if TYPE_CHECKING:
    import xarray as xr

RUN, DRAWS, _CONTEXT = "run", "draws", "context"
_GROUPS = ("posterior", "sample_stats", "observed_data", "constant_data")


@dataclass(frozen=True)
class Contents:
    run: Record
    draws: dict[str, np.ndarray]  # empty in warm-up
    others: list[Record]  # in order, without those that were replaced


def read_checkpoint(file: RecordFile) -> Contents:
    pieces: list[tuple[int, dict[str, np.ndarray]]] = []
    by_kind: dict[str, dict[int, Record]] = {}
    count = 0
    with understanding(file.path):
        for place, record in enumerate(file.read()):
            if record.kind == DRAWS:
                first, (length,) = record.facts["first"], {x.shape[1] for x in record.arrays.values()}
                if not 0 <= first <= count:
                    raise ValueError(f"draw {first} follows draw {count}")
                while pieces and pieces[-1][0] >= first:
                    pieces.pop()
                pieces.append((first, record.arrays))
                count = first + length
            elif record.replaces:
                by_kind[record.kind] = {place: record}
            else:
                by_kind.setdefault(record.kind, {})[place] = record
        run, *others = (
            record for _, record in sorted(item for kind in by_kind.values() for item in kind.items())
        )
        if run.kind != RUN:
            raise ValueError(f"the first record is of kind {run.kind}")
        ends = [first for first, _ in pieces[1:]] + [count] * bool(pieces)
        draws = {
            name: np.concatenate(
                [x[name][:, : end - first] for (first, x), end in zip(pieces, ends, strict=True)], 1
            )
            for name in (pieces[0][1] if pieces else ())
        }
    return Contents(run, draws, others)


def labels_as_facts(coords: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """For comparing runs. Labels that are not numbers, dates or text become text."""
    facts = {}
    for dim, labels in coords.items():
        if labels.dtype.kind in "Mm":
            facts[dim] = {"type": labels.dtype.str, "labels": labels.astype(np.int64).tolist()}
        else:
            items = [x if isinstance(x, int | float | str) else str(x) for x in labels.tolist()]
            facts[dim] = {"type": labels.dtype.str if labels.dtype.kind in "biuf" else "O", "labels": items}
    return facts


def record_of_context(fit: xr.DataTree) -> Record:
    """All of a fit but its draws. Prediction needs it for frozen values, and to tell new rows from fitted ones."""
    from pyxmc.results.storage.values import encode

    groups = {name: child.dataset for name, child in fit.children.items()}
    data = {f"{g}/{name}": x for g in groups if g in DATA_GROUPS for name, x in groups[g].data_vars.items()}
    coords = {str(dim): x.values for group in groups.values() for dim, x in group.coords.items()}
    facts = {
        "dims": {x.name: x.dims for x in data.values()},
        "integers": {key: x.dtype.name for key, x in data.items() if x.dtype.kind in "iu"},
        "coords": {dim: encode(x, f"The dim {dim!r}") for dim, x in coords.items() if not _are_numbered(x)},
        "attrs": fit.attrs,
        "attrs_of_groups": {name: group.attrs for name, group in groups.items()},
        "attrs_of_draws": {name: x.attrs for name, x in groups.get("posterior", {}).items() if x.attrs},
    }
    arrays = {key: x.values.astype(np.int64) if x.dtype.kind == "u" else x.values for key, x in data.items()}
    return Record(_CONTEXT, facts, arrays)


def _are_numbered(labels: np.ndarray) -> bool:
    return labels.dtype == np.int64 and np.array_equal(labels, np.arange(len(labels)))


def is_checkpoint(path: str | os.PathLike[str]) -> bool:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            return file.read(len(MAGIC)) == MAGIC
    except OSError:
        return False


def load_checkpoint(path: str | os.PathLike[str]) -> xr.DataTree:
    """The draws so far, as a fit."""
    file = RecordFile(Path(path).expanduser())
    contents = read_checkpoint(file)
    if contents.run.facts.get("dims") == {} or contents.run.facts.get("parameters") == []:
        raise CheckpointError(
            f"The checkpoint {str(path)!r} holds no variable, since all that its run keeps are drawn after sampling. "
            "Repeat the call of px.sample to get its fit."
        )
    if not any(values.shape[1] for values in contents.draws.values()):
        raise CheckpointError(
            f"The checkpoint {str(path)!r} has no draws yet. Repeat the call of px.sample to go on with its run."
        )
    with understanding(file.path):
        try:
            return _fit_in(contents)
        except ModelError as error:
            raise ValueError(error) from error


def _fit_in(contents: Contents) -> xr.DataTree:
    """A file with no context has only the groups of draws."""
    from pyxmc.results.storage.values import decode

    run, settings = contents.run.facts, contents.run.facts["settings"]
    context = next((record for record in contents.others if record.kind == _CONTEXT), Record(_CONTEXT, {}))
    dims, groups = run["dims"] | context.facts.get("dims", {}), {x: dict[str, Labelled]() for x in _GROUPS}
    # A record holds only signed integers, in which the largest unsigned ones have wrapped round.
    integers = {
        key: context.arrays[key].astype(kind) for key, kind in context.facts.get("integers", {}).items()
    }
    for key, values in (contents.draws | context.arrays | integers).items():
        group, _, name = key.partition("/")
        if group in groups:
            groups[group][name] = Labelled(values, () if group == "sample_stats" else tuple(dims[name]))
    coords = {dim: np.array(known["labels"], known["type"]) for dim, known in run["coords"].items()}
    coords |= {dim: decode(labels) for dim, labels in context.facts.get("coords", {}).items()}
    attrs = {name: settings[name] for name in ("backend", "seed", "chains", "sampler")}
    fit = build_tree(groups, coords, attrs | {"inference_library_version": run["release"]})
    fit.attrs.update(context.facts.get("attrs", {}))
    if fit["sample_stats"].sizes["draw"] < settings["draws"] // settings["thin"]:
        fit.attrs["interrupted"] = 1
    for group, own in context.facts.get("attrs_of_groups", {}).items():
        fit[group].attrs.update(own)
    for name, own in context.facts.get("attrs_of_draws", {}).items():
        fit["posterior"].variables[name].attrs.update(own)
    return fit
