"""`pyxmc sample`: from a model's file and data files to a saved fit."""

import inspect
import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from pyxmc import api
from pyxmc.cli.data import Column, Settings, read_arguments
from pyxmc.cli.messages import INTERRUPTED, say
from pyxmc.cli.model_file import ModelFile
from pyxmc.cli.outputs import require_writable
from pyxmc.errors import DataError, DeviceLostError, PyxmcError
from pyxmc.modelling import Model
from pyxmc.results.storage import save

_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_KINDS = {"b": "true/false", "i": "integers", "f": "numbers", "M": "dates"}


def _run(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Sampling")


def _reading(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Reading the data")


def sample(
    model: Annotated[str, typer.Argument(metavar="MODEL.py[:FUNCTION]", help="A file with a @px.model.")],
    out: Annotated[Path, typer.Option(metavar="FIT.nc", help="Where to save the fit.")],
    data: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="CSV or JSON with the function's arguments. May be repeated."),
    ] = None,
    seed: Annotated[int | None, _run("By default a new one, which is kept in the fit.")] = None,
    draws: Annotated[int, _run("Draws of each chain, after warm-up.")] = 1000,
    tune: Annotated[int | None, _run("Draws of warm-up. By default it lasts until it has settled.")] = None,
    chains: Annotated[int, _run("The number of chains.")] = 4,
    cores: Annotated[int | None, _run("Threads on the CPU. By default all cores.")] = None,
    backend: Annotated[str | None, _run("numpy, native, vulkan or auto.")] = None,
    device: Annotated[str | None, _run("A GPU's index, or part of its name.")] = None,
    metric: Annotated[str, _run("auto, diag, low_rank or dense.")] = "auto",
    target_accept: Annotated[float | None, _run("By default 0.8, raised if there are divergences.")] = None,
    max_treedepth: Annotated[int, _run("A draw takes fewer than 2^this gradients.")] = 10,
    thin: Annotated[int, _run("Keep one draw in this many.")] = 1,
    var: Annotated[
        list[str] | None, _run("A variable to keep. May be repeated. By default all.", "NAME")
    ] = None,
    max_memory: Annotated[str | None, _run("Refuse a run that needs more, such as 2GB.", "SIZE")] = None,
    checkpoint: Annotated[
        Path | None, _run("The same command goes on from this file after a crash.", "FILE")
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print only warnings and errors.")] = False,
    encoding: Annotated[str | None, _reading("Such as utf-8 or cp1251.", "NAME")] = None,
    delimiter: Annotated[str | None, _reading("One character, 'tab' or 'space'.", "CHARACTER")] = None,
    decimal: Annotated[
        str | None, _reading("Whether 1,234 is about 1 (comma) or 1234.", "point|comma")
    ] = None,
    date_format: Annotated[str | None, _reading("As for strptime, such as %d/%m/%Y.", "FORMAT")] = None,
    missing: Annotated[list[str] | None, _reading("Marks a missing value. May be repeated.", "TEXT")] = None,
    labels: Annotated[list[str] | None, _reading("Read this as text. May be repeated.", "ARGUMENT")] = None,
    numbers: Annotated[
        list[str] | None, _reading("Read this as numbers. May be repeated.", "ARGUMENT")
    ] = None,
) -> None:
    """Draw from a model's posterior, and save the fit as NetCDF.

    For example: pyxmc sample radon.py --data radon.csv --out radon.nc
    """
    source, files = ModelFile.parse(model), data or []
    require_writable("--out", out, [source.path, *files, checkpoint])
    if checkpoint is not None:
        require_writable("--checkpoint", checkpoint, [source.path, *files])
    settings = Settings(
        encoding=encoding,
        delimiter=_DELIMITERS.get(delimiter or "", delimiter),
        decimal=_decimal_mark(decimal),
        date_format=date_format,
        missing=tuple(missing or ()),
        labels=tuple(labels or ()),
        numbers=tuple(numbers or ()),
    )
    built = _build(source, files, settings, quiet)
    try:
        with source.running():
            fit = api.sample(
                built,
                draws,
                tune=tune,
                chains=chains,
                cores=cores,
                seed=seed,
                backend=backend,
                metric=metric,
                target_accept=target_accept,
                max_treedepth=max_treedepth,
                var_names=var,
                thin=thin,
                device=int(device) if device and device.isdecimal() else device,
                max_memory=max_memory,
                progress=not quiet,
                checkpoint=checkpoint,
            )
    except DeviceLostError as error:
        if error.fit is not None:
            _save_part(error.fit, out)
        raise
    if fit.attrs.get("interrupted"):
        _save_part(fit, out)
        raise typer.Exit(INTERRUPTED)
    _save(fit, out)
    if not quiet:
        say(
            f"Saved {chains} x {draws // thin} draws to {out} (seed {fit.attrs['seed']}, {fit.attrs['backend']})."
        )


def _decimal_mark(word: str | None) -> str | None:
    marks = {"point": ".", ".": ".", "comma": ",", ",": ",", None: None}
    if word not in marks:
        raise typer.BadParameter(f"--decimal takes point or comma, not {word!r}")
    return marks[word]


def _build(source: ModelFile, files: Sequence[Path], settings: Settings, quiet: bool) -> Model:
    function = source.function()
    columns = read_arguments(files, inspect.signature(function), settings)
    if columns and not quiet:
        say(f"Read {', '.join(f'{name} ({_outline(column)})' for name, column in columns.items())}.")
    try:
        return source.build(function, {name: column.values for name, column in columns.items()})
    except PyxmcError as error:
        for name, column in columns.items():
            if column.doubt and re.search(rf"\b{re.escape(name)}\b", str(error)):
                error.add_note(f"({column.doubt})")
        raise


def _outline(column: Column) -> str:
    values = np.asarray(column.values)
    if not values.ndim:
        return repr(column.values)
    absent = np.count_nonzero(
        (values != values) | (values.dtype == object and np.equal(values, np.array(None)))
    )
    text = f"{' x '.join(map(str, values.shape))} {_KINDS.get(values.dtype.kind, 'labels')}"
    return f"{text}, {absent} missing" if absent else text


def _save_part(fit: Any, out: Path) -> None:
    """Under another name, so that it neither replaces a whole fit nor passes for one."""
    path = out.with_name(f"{out.stem}.partial{out.suffix}")
    _save(fit, path)
    say(f"Stopped early. The first {fit.posterior.sizes['draw']} draws of each chain are in {path}.")


def _save(fit: Any, path: Path) -> None:
    try:
        save(fit, path)
    except DataError as error:  # the disk has filled or gone since the check, and the run is not to be lost
        handle, spare = tempfile.mkstemp(prefix="pyxmc-fit-", suffix=".nc")
        os.close(handle)
        try:
            save(fit, spare)
        except DataError:
            os.unlink(spare)
            raise error from None
        raise DataError(f"The fit is in {spare} instead of {path}, which could not be written.") from error
