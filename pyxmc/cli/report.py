"""`pyxmc report`: a saved fit as one HTML page."""

from pathlib import Path
from typing import Annotated

import typer

from pyxmc.cli.messages import say
from pyxmc.cli.outputs import require_writable
from pyxmc.errors import DataError
from pyxmc.results.storage import load


def report(
    fit: Annotated[Path, typer.Argument(metavar="FIT.nc", help="A saved fit.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="REPORT.html", help="Where to write it. By default beside the fit."),
    ] = None,
) -> None:
    """Write a fit's verdict, table and plots as one HTML page."""
    from pyxmc.results import reporting

    tree = load(fit)
    page = out or fit.with_suffix(".html")
    require_writable("--out", page, [fit])
    if page.suffix.lower() == ".nc":
        raise DataError(f"--out {page} is named like a fit. Choose a name that ends in .html.")
    say(f"Wrote {reporting.report(tree, page)}.")
