"""Data files as the arguments of a model's function. docs/command-line.md gives the rules."""

from __future__ import annotations

import difflib
import inspect
from collections.abc import Sequence
from pathlib import Path

from pyxmc.cli.data.columns import Column, present, read_column
from pyxmc.cli.data.names import Wanted, plain
from pyxmc.cli.data.numbers import Hints
from pyxmc.cli.data.settings import Settings
from pyxmc.cli.data.stan_json import looks_like_json, read_json
from pyxmc.cli.data.table import read_table
from pyxmc.cli.data.text import read_text
from pyxmc.errors import DataError
from pyxmc.modelling.blame import warn

__all__ = ["Column", "Settings", "read_arguments"]


def read_arguments(
    paths: Sequence[Path], signature: inspect.Signature, settings: Settings
) -> dict[str, Column]:
    """The value of each argument that the files have. One that they lack must have a default."""
    parameters = signature.parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    wanted = Wanted(tuple(p.name for p in named), any(p.kind is p.VAR_KEYWORD for p in parameters))
    arguments: dict[str, Column] = {}
    headings: list[str] = []
    for path in paths:
        try:
            own_headings, columns = _read_file(path, wanted, settings)
            if twice := [name for name in columns if name in arguments]:
                raise DataError(f"It has {twice[0]!r}, and so does an earlier file. Remove one.")
            if not columns:
                raise DataError(
                    f"It has none of the model's arguments, {list(wanted.names)}. It has {_listed(own_headings)}. "
                    "Name its columns or keys after the arguments."
                )
        except DataError as error:
            raise DataError(f"{path}: {error}") from None
        arguments |= columns
        headings += own_headings
    for option, names in (("--labels", settings.labels), ("--numbers", settings.numbers)):
        if strangers := [name for name in names if name not in arguments]:
            raise DataError(
                f"{option} {strangers[0]} is not among the arguments that were read: {list(arguments)}."
            )
    for parameter in named:
        if parameter.name not in arguments:
            _check_absent(parameter, paths, headings, list(arguments))
    return arguments


def _read_file(path: Path, wanted: Wanted, settings: Settings) -> tuple[list[str], dict[str, Column]]:
    text = read_text(path, settings.encoding)
    if path.suffix.lower() == ".json" or looks_like_json(text):
        return read_json(text, wanted, settings)
    table = read_table(text, wanted, settings.delimiter)
    everything = [*(cells.texts for cells in table.columns.values()), *table.samples]
    hints = Hints(settings.decimal, table.delimiter, (present(texts, settings) for texts in everything))
    return table.headings, {
        name: read_column(name, cells, settings, hints) for name, cells in table.columns.items()
    }


def _check_absent(
    parameter: inspect.Parameter, paths: Sequence[Path], headings: list[str], read: list[str]
) -> None:
    name, taken = parameter.name, set(map(plain, read))
    spare = {plain(heading): heading for heading in headings if plain(heading) not in taken}
    # A heading may be misspelled, or have its unit after it.
    near = difflib.get_close_matches(plain(name), spare, 1, 0.75) or [
        key
        for key, heading in spare.items()
        if plain(heading.replace("[", "(").partition("(")[0]) == plain(name)
    ]
    guess = f" If {spare[near[0]]!r} is meant, rename it." if near else ""
    lack = f"The argument {name!r} is not in {' or '.join(map(str, paths))}"
    if parameter.default is not parameter.empty:
        if near:
            warn(f"{lack}, so it keeps its default.{guess}")
    elif paths:
        raise DataError(f"{lack}, which has {_listed(headings)}.{guess or ' Add it, or give it a default.'}")
    else:
        raise DataError(
            f"The model needs the argument {name!r}. Give a CSV or JSON file that has it with --data."
        )


def _listed(headings: Sequence[str]) -> str:
    return (
        ", ".join([*(repr(heading[:40]) for heading in headings[:20]), *["..."] * (len(headings) > 20)])
        or "none"
    )
