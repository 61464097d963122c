"""`pyxmc summary`: the table of a saved fit, and what is wrong with it."""

from pathlib import Path
from typing import Annotated

import typer

from pyxmc.results.storage import load
from pyxmc.results.summary import summarise


def summary(
    fit: Annotated[Path, typer.Argument(metavar="FIT.nc", help="A saved fit.")],
    var: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A variable to show. May be repeated. By default all."),
    ] = None,
    max_rows: Annotated[
        int, typer.Option(min=1, metavar="N", help="Large variables are cut to fit this many.")
    ] = 200,
) -> None:
    """Print the table of a fit, and its problems."""
    from pyxmc.results.diagnosis import diagnose

    tree = load(fit)
    typer.echo(summarise(tree, var, max_rows=max_rows))
    typer.echo(f"\n{diagnose(tree)}")
