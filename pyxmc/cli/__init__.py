"""The `pyxmc` command. Each subcommand is a function in a file of its own."""

from typing import Annotated

import typer

from pyxmc.cli.doctor import doctor
from pyxmc.cli.messages import Commands
from pyxmc.cli.report import report
from pyxmc.cli.sample import sample
from pyxmc.cli.summary import summary
from pyxmc.version import __version__

app = typer.Typer(
    cls=Commands,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (sample, summary, report, doctor):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _commands(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version and exit.")] = False,
) -> None:
    """Bayesian models, sampled with NUTS in f64 as native code or on any Vulkan GPU."""
    if version:
        typer.echo(f"pyxmc {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())
        raise typer.Exit(2)


def main() -> None:
    """Run the command line."""
    app(prog_name="pyxmc")
