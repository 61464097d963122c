"""Running the user's model file, and finding the model in it."""

from __future__ import annotations

import inspect
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from pyxmc.cli.messages import described
from pyxmc.errors import ModelError, PyxmcError
from pyxmc.modelling import Model
from pyxmc.modelling.blame import Line, locate
from pyxmc.modelling.definition import is_model_function

_MODULE = "__pyxmc_model__"  # not "__main__", so a script's own call of px.sample can be left out


@dataclass(frozen=True)
class ModelFile:
    """What `MODEL.py[:FUNCTION]` names."""

    path: Path
    name: str | None

    @classmethod
    def parse(cls, text: str) -> ModelFile:
        path, _, name = text.rpartition(":")
        return cls(Path(path), name) if path and name.isidentifier() else cls(Path(text), None)

    def function(self) -> Callable[..., Any]:
        """Run the file, and return the function that makes its model."""
        found = self._chosen(self._run())
        return (lambda: found) if isinstance(found, Model) else found

    def build(self, function: Callable[..., Any], arguments: Mapping[str, Any]) -> Model:
        """Call the function, and trace its model."""
        parameters = inspect.signature(function).parameters.values()
        leading = {
            p.name: arguments.get(p.name, p.default) for p in parameters if p.kind is p.POSITIONAL_ONLY
        }
        with self.running():
            model = function(*leading.values(), **{k: v for k, v in arguments.items() if k not in leading})
            if not isinstance(model, Model):
                raise ModelError(
                    f"{self.name} in {self.path} does not return a model. Put @px.model above it."
                )
            model.trace  # noqa: B018
        return model

    @contextmanager
    def running(self) -> Iterator[None]:
        """Give an error that passed through the user's file its last line there.

        The working folder is put back afterwards, since the command's paths are relative to it.
        """
        try:
            with chdir("."):
                yield
        except PyxmcError as error:
            if self._line_of(error):
                locate(error)
            raise
        except (Exception, SystemExit) as error:
            if isinstance(error, SyntaxError) and error.filename == str(self.path):
                raise ModelError(
                    f"SyntaxError: {error.msg}. At {Line(error.filename, error.lineno or 1)}"
                ) from error
            if line := self._line_of(error):
                raise ModelError(f"{described(error).removesuffix('.')}. At {line}") from error
            raise

    def _line_of(self, error: BaseException) -> Line | None:
        steps = traceback.walk_tb(error.__traceback__)
        numbers = [number for frame, number in steps if frame.f_code.co_filename == str(self.path)]
        return Line(str(self.path), numbers[-1]) if numbers else None

    def _run(self) -> dict[str, Any]:
        if self.path.suffix.lower() in (".stan", ".ipynb", ".csv", ".json", ".nc"):
            raise ModelError(
                f"{self.path} is not a Python file. Give one that has a function under @px.model."
            )
        try:
            source = self.path.read_bytes()
        except OSError as error:
            raise ModelError(f"{self.path}: {error.strerror}.") from None
        if b"\0" in source:
            raise ModelError(f"{self.path} is not Python in UTF-8. Save it in that encoding.")
        module = sys.modules[_MODULE] = ModuleType(_MODULE)
        module.__file__ = str(self.path)
        sys.path.insert(0, str(self.path.resolve().parent))  # it imports its neighbours, as a script does
        with self.running():
            exec(compile(source, str(self.path), "exec", dont_inherit=True), vars(module))
        return vars(module)

    def _chosen(self, names: Mapping[str, Any]) -> Any:
        functions = {name: value for name, value in names.items() if inspect.isfunction(value)}
        decorated = {name: value for name, value in functions.items() if is_model_function(value)}
        own = {name: value for name, value in decorated.items() if value.__module__ == _MODULE}
        built = {name: value for name, value in names.items() if isinstance(value, Model)}
        if self.name is not None:
            if self.name in functions | built:
                return names[self.name]
            raise ModelError(
                f"{self.path} has no model {self.name!r}. Its models are {[*decorated, *built]}."
            )
        first, *others = (choices := own or decorated or built) or [None]
        if first is None:
            raise ModelError(f"{self.path} has no model. Put @px.model above the function that declares it.")
        if others:
            raise ModelError(
                f"{self.path} has the models {list(choices)}. Name one, as in {self.path}:{first}."
            )
        return choices[first]
