"""The `pyxmc` command. Each subcommand is a function in a file of its own."""

import typer

from pyxmc.cli.doctor import doctor

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(doctor)


@app.callback()
def _commands() -> None:
    """Bayesian models, sampled with NUTS in f64 as native code or on any Vulkan GPU."""


def main() -> None:
    """Run the command line."""
    app(prog_name="pyxmc")
