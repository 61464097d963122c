"""The command ``pyxmc-posteriordb``."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import pyxmc as px
from posteriordb_runner import catalogue, database, fetching, report
from posteriordb_runner.checking import Outcome, Settings, check
from posteriordb_runner.isolation import run_isolated
from posteriordb_runner.remake import remake

app = typer.Typer(
    help="Check pyxmc's draws against the reference posteriors of posteriordb.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Patterns = Annotated[
    list[str] | None, typer.Argument(metavar="[NAME]...", help="Names or globs. By default, all.")
]
Database = Annotated[
    Path | None,
    typer.Option(
        help="The folder that holds posterior_database/. By default $POSTERIORDB, else the fetched copy, "
        "else the embedded database."
    ),
]


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (px.PyxmcError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2) from error


def _locate(db: Path | None) -> Path:
    folder = database.locate(db)
    embedded = "embedded (`pyxmc-posteriordb fetch` downloads the real one)"
    typer.echo(f"Database: {embedded if folder == database.EMBEDDED else folder}", err=True)
    return folder


@app.command("list")
def list_posteriors(patterns: Patterns = None, db: Database = None) -> None:
    """Print the posteriors that can be run."""
    with _plain_errors():
        typer.echo("\n".join(catalogue.select(patterns or [], _locate(db))))


@app.command()
def run(
    patterns: Patterns = None,
    db: Database = None,
    backend: Annotated[str | None, typer.Option(help="numpy, native, vulkan or auto.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="The one seed of every attempt.")] = Settings.seed,
    chains: Annotated[int, typer.Option(min=2, help="The number of chains.")] = Settings.chains,
    draws: Annotated[int | None, typer.Option(min=4, help="Draws a chain at the first attempt.")] = None,
    metric: Annotated[str, typer.Option(help="auto, diag, low_rank or dense.")] = Settings.metric,
    target_accept: Annotated[float | None, typer.Option(help="Replaces the reference's adapt_delta.")] = None,
    layout: Annotated[str | None, typer.Option(help="The layout of chains on a GPU.")] = None,
    device: Annotated[str | None, typer.Option(help="A Vulkan device, by name or number.")] = None,
    json: Annotated[Path | None, typer.Option(help="Write every figure to this file.")] = None,
    markdown: Annotated[Path | None, typer.Option(help="Write the table to this file.")] = None,
    isolate: Annotated[bool, typer.Option(help="Sample in a second process, to survive a crash.")] = True,
) -> None:
    """Sample posteriors and apply the gate. Exits with 1 if any fails."""
    chosen_device = int(device) if device and device.isdecimal() else device
    settings = Settings(backend, seed, chains, draws, metric, target_accept, layout, chosen_device)
    outcomes: list[Outcome] = []
    with _plain_errors():
        folder = _locate(db)
        names = catalogue.select(patterns or [], folder)

        def save() -> None:
            if json:
                json.write_text(report.to_json(outcomes, settings, len(names)), encoding="utf-8")
            if markdown:
                markdown.write_text(report.to_markdown(outcomes), encoding="utf-8")

        # A bad path shows before any sampling, and an interrupted run keeps what it had.
        save()
        width = max(map(len, [*names, report.HEADINGS[0]]))
        typer.echo(report.text_row(report.HEADINGS, width))
        task = partial(check, db=folder, settings=settings)
        for outcome in run_isolated(task, names) if isolate else map(task, names):
            outcomes.append(outcome)
            typer.echo(report.text_row(report.cells(outcome), width))
            for failure in outcome.failures:
                typer.echo(f"    {failure}")
            save()
    passed = sum(outcome.passed for outcome in outcomes)
    typer.echo(f"{passed} of {len(names)} passed.")
    raise typer.Exit(0 if passed == len(names) else 1)


@app.command()
def fetch(
    url: Annotated[str | None, typer.Option(help="A mirror of GitHub's .tar.gz archive.")] = None,
) -> None:
    """Download posteriordb at the pinned commit into the user's cache, and print its folder."""
    folder = database.fetched_folder()
    typer.echo(f"Fetching posteriordb at {database.COMMIT[:7]}.", err=True)
    with _plain_errors():
        if not fetching.fetch(url or fetching.ARCHIVE_URL, folder, fetching.pinned_checksums()):
            typer.echo("The copy in the cache is intact.", err=True)
    typer.echo(folder)


@app.command()
def checksums(db: Database = None) -> None:
    """Print the SHA-256 of each file that our posteriors use, in the form that fetch checks."""
    with _plain_errors():
        for file, digest in fetching.compute_checksums(_locate(db)).items():
            typer.echo(f"{digest}  {file}")


@app.command("remake")
def remake_embedded(
    out: Annotated[Path | None, typer.Option(help="Write here, and not into the package.")] = None,
) -> None:
    """Simulate the embedded database's data and remake its references. Needs cmdstanpy and CmdStan."""
    with _plain_errors():
        for name in remake(out or database.EMBEDDED):
            typer.echo(name)


def main() -> None:
    """Run the command line."""
    app(prog_name="pyxmc-posteriordb")
