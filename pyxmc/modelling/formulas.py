"""A node of a model as a short formula, in the user's names."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.graph import Node
from pyxmc.graph.elementwise import Elementwise
from pyxmc.graph.leaves import DATA

_MOST_OPERATIONS = 32  # a longer formula is no easier to read than the list of what it uses
_MOST_NUMBERS = 4

# How tightly a formula binds, as in Python.
_COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(6)
_OPERATORS = {
    "less": ("<", _COMPARISON),
    "less_equal": ("<=", _COMPARISON),
    "equal": ("==", _COMPARISON),
    "add": ("+", _SUM),
    "subtract": ("-", _SUM),
    "multiply": ("*", _PRODUCT),
    "scale": ("*", _PRODUCT),
    "divide": ("/", _PRODUCT),
    "power": ("**", _POWER),
}
_FUNCTIONS = {"absolute": "abs", "select": "where"}
_MATRIX_PRODUCTS = {
    ((0,), (0,), ()),
    ((0, 1), (1,), (0,)),
    ((0,), (0, 1), (1,)),
    ((0, 1), (1, 2), (0, 2)),
}

type _Text = tuple[str, int]


class _Unspellable(Exception):
    """The formula is too long, or has an op with no familiar notation."""


class Formulas:
    """Spells nodes. `names` has those that the model has named so far, and `arrays` the data that have names."""

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self.names: dict[Node, str] = {}
        self.first_dims: dict[Node, str | None] = {}
        self._arrays = arrays
        self._left = 0

    def __call__(self, node: Node) -> str:
        """Such as `a + b * x`, or else `f(a, b)`."""
        self._left = _MOST_OPERATIONS
        with suppress(_Unspellable):
            return self._spell(node)[0]
        used = {arg for user in graph.topological_order([node], self.names) for arg in user.args}
        return f"f({', '.join(name for other, name in self.names.items() if other in used)})"

    def _spell(self, node: Node) -> _Text:
        if node in self.names:
            return self.names[node], _ATOM
        if node.op.name in ("broadcast", "to_float"):
            return self._spell(node.args[0])
        if node.constant:
            text = self._constant(node)
            return text, _SIGN if text.startswith("-") else _ATOM
        self._left -= 1
        rule = _RULES.get(node.op.name, _elementwise if isinstance(node.op, Elementwise) else None)
        if rule is None or self._left < 0:
            raise _Unspellable
        return rule(self, node)

    def operand(self, node: Node, binding: int = _COMPARISON) -> str:
        text, own = self._spell(node)
        return text if own >= binding else f"({text})"

    def name_of_data(self, node: Node) -> str | None:
        """NumPy values reach the graph without their names, so they are recognised by their contents."""
        if node.op is not DATA or node.size < 2:
            return None
        values = node.attrs["payload"].array
        for name, array in self._arrays.items():
            shape = (len(array),) if isinstance(array, list | tuple) else getattr(array, "shape", None)
            if shape == node.shape:
                with suppress(TypeError, ValueError):
                    array = np.asarray(array)
                    if np.array_equal(array[:8], values[:8]) and np.array_equal(array, values):
                        return name
        return None

    def _constant(self, node: Node) -> str:
        if name := self.name_of_data(node):
            return name
        if node.ndim > 1 or node.size > _MOST_NUMBERS:
            return f"<data {list(node.shape)}>"
        numbers = ", ".join(f"{float(x):g}" for x in np.ravel(graph.evaluate([node])[0]))
        return f"[{numbers}]" if node.shape else numbers


def _elementwise(formulas: Formulas, node: Node) -> _Text:
    if node.op.name not in _OPERATORS:
        arguments = ", ".join(map(formulas.operand, node.args))
        return f"{_FUNCTIONS.get(node.op.name, node.op.name)}({arguments})", _ATOM
    return _infix(formulas, node, *_OPERATORS[node.op.name])


def _infix(formulas: Formulas, node: Node, sign: str, binding: int) -> _Text:
    left = formulas.operand(node.args[0], binding + (binding in (_COMPARISON, _POWER)))
    return f"{left} {sign} {formulas.operand(node.args[1], binding + 1)}", binding


def _contract(formulas: Formulas, node: Node) -> _Text:
    if node.attrs["subscripts"] not in _MATRIX_PRODUCTS:
        raise _Unspellable
    return _infix(formulas, node, "@", _PRODUCT)


def _take(formulas: Formulas, node: Node) -> _Text:
    source, index = node.args
    dim = formulas.first_dims.get(source)
    codes = dim and index.op is DATA and index.shape and not formulas.name_of_data(index)
    return f"{formulas.operand(source, _ATOM)}[{f'<{dim}>' if codes else formulas.operand(index)}]", _ATOM


def _subscripted(formulas: Formulas, node: Node, position: str) -> _Text:
    return f"{formulas.operand(node.args[0], _ATOM)}[{':, ' * node.attrs['axis']}{position}]", _ATOM


def _slice(formulas: Formulas, node: Node) -> _Text:
    start, stop = node.attrs["start"], node.attrs["start"] + node.attrs["length"]
    if node.attrs["step"] != 1:
        raise _Unspellable
    return _subscripted(formulas, node, f"{start}:{stop}")


def _reshape(formulas: Formulas, node: Node) -> _Text:
    (source,) = node.args
    if source.op.name == "slice" and source not in formulas.names:
        axis = source.attrs["axis"]
        if source.shape[axis] == 1 and node.shape == source.shape[:axis] + source.shape[axis + 1 :]:
            return _subscripted(formulas, source, str(source.attrs["start"]))
    if source.shape and node.shape == (*source.shape, 1):
        return f"{formulas.operand(source, _ATOM)}[{':, ' * source.ndim}None]", _ATOM
    raise _Unspellable


def _along_axes(formulas: Formulas, node: Node) -> _Text:
    (source,) = node.args
    axes = node.attrs["axes"] if "axes" in node.attrs else (node.attrs["axis"],)
    along = "" if len(axes) == source.ndim else f", axis={axes[0] if len(axes) == 1 else axes}"
    return f"{node.op.name}({formulas.operand(source)}{along})", _ATOM


_RULES: dict[str, Callable[[Formulas, Node], _Text]] = {
    "negative": lambda formulas, node: (f"-{formulas.operand(node.args[0], _POWER)}", _SIGN),
    "square": lambda formulas, node: (f"{formulas.operand(node.args[0], _ATOM)} ** 2", _POWER),
    "contract": _contract,
    "take": _take,
    "slice": _slice,
    "reshape": _reshape,
    "sum": _along_axes,
    "max": _along_axes,
    "cumsum": _along_axes,
}
