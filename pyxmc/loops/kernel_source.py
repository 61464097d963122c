"""The syntax tree of a kernel's function as it was imported, which its file may no longer hold."""

from __future__ import annotations

import ast
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

from pyxmc.errors import BackendError
from pyxmc.loops.language import IMPORTED_AT


def definition_of(function: Callable[..., Any]) -> ast.FunctionDef:
    """The function must be at the top level of its module."""
    path = Path(function.__code__.co_filename)
    with suppress(OSError, SyntaxError, KeyError):
        tree, changed = _parsed(path)
        # Code alone cannot decide: the cached bytecode may be from another release of Python's compiler.
        if not changed or function.__code__ in _functions(tree):
            definitions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
            return definitions[function.__name__]
    raise BackendError(
        f"{path} does not hold the kernel function {function.__name__} as it was imported. "
        "If the package was upgraded or edited since then, restart Python."
    )


@cache
def _parsed(path: Path) -> tuple[ast.Module, bool]:
    """With whether the file was written after pyxmc was imported."""
    tree, status = ast.parse(path.read_bytes()), path.stat()
    return tree, max(status.st_mtime, status.st_ctime) > IMPORTED_AT


@cache
def _functions(tree: ast.Module) -> set[CodeType]:
    return {x for x in compile(tree, "", "exec", dont_inherit=True).co_consts if isinstance(x, CodeType)}
