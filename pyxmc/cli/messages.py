"""Every error and warning as one line on standard error."""

from __future__ import annotations

import io
import os
import re
import sys
import warnings
from typing import Any, NoReturn

import typer
from typer.core import TyperGroup

from pyxmc.errors import PyxmcError

INTERRUPTED = 130  # the shell's status for Ctrl-C
_TRACEBACK = "PYXMC_TRACEBACK"
# The library's advice is in Python's terms. A name in quotes is a variable's, and one before "=" is in a line of code.
_COMMAND_TERMS = {
    "px.diagnose(fit) looks": "`pyxmc summary` looks",
    "max_memory": "--max-memory",
    "max_treedepth": "--max-treedepth",
    "target_accept": "--target-accept",
    "var_names": "--var",
}
_PYTHON_TERM = re.compile(rf"(?<= )(?:{'|'.join(map(re.escape, _COMMAND_TERMS))})(?=[ ,.](?!=))")


def say(message: object) -> None:
    line = re.sub(r"\s*\n\s*", " ", str(message).strip().replace("\n  at ", " At "))
    line = _PYTHON_TERM.sub(lambda term: _COMMAND_TERMS[term[0]], line)
    typer.echo("".join(c if c.isprintable() else repr(c)[1:-1] for c in line), err=True)


def described(error: BaseException) -> str:
    """Its message and notes, and its type unless it is one of ours."""
    text = " ".join([str(error), *getattr(error, "__notes__", ())])
    return text if isinstance(error, PyxmcError) else f"{type(error).__name__}: {text}".removesuffix(": ")


class Commands(TyperGroup):
    """Runs a command, and ends the process with its status."""

    def main(self, *args: Any, **kwargs: Any) -> NoReturn:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack the letters of a label
            sys.stdout.reconfigure(errors="backslashreplace")
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            try:
                status = super().main(*args, **{**kwargs, "standalone_mode": False})
            except Exception as error:
                if os.environ.get(_TRACEBACK) == "1":
                    raise
                status = _report(error)
        sys.exit(status or 0)


def _report(error: Exception) -> int:
    if isinstance(error, typer.Abort):  # how older releases of Typer pass on Ctrl-C
        return INTERRUPTED
    if hasattr(error, "format_message"):  # bad usage, whose class moves between releases of Typer
        context = getattr(error, "ctx", None)
        message = error.format_message().removesuffix(".")
        say(f"error: {message}. See `{context.command_path if context else 'pyxmc'} --help`.")
        return 2
    expected = isinstance(error, PyxmcError | OSError | MemoryError)
    say(f"error: {described(error)}{'' if expected else f' (Set {_TRACEBACK}=1 to see where.)'}")
    return 1
