"""Values nested in tuples, lists and dicts, as the flat lists that the graph works with."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pyxmc import graph
from pyxmc.errors import ModelError
from pyxmc.graph import Node
from pyxmc.math.tensor import Tensor, Value, is_symbolic, to_node

_DEEPEST = 32


@dataclass(frozen=True)
class Structure:
    """The containers without their leaves. `kind` is None for a leaf; a None in the nest holds no leaf."""

    kind: type | None = None
    children: tuple[Structure, ...] = ()
    keys: tuple[Any, ...] = ()

    def fill(self, leaves: Iterable[Any]) -> Any:
        """The nest with these leaves in it."""
        return self._filled(iter(leaves))

    def _filled(self, leaves: Iterator[Any]) -> Any:
        if self.kind is None:
            return next(leaves)
        items = [child._filled(leaves) for child in self.children]
        if self.kind is dict:
            return dict(zip(self.keys, items, strict=True))
        return self.kind(items) if self.kind in (list, tuple) else self.kind(*items)

    def leaves_of(self, nest: Any, what: str) -> list[Any]:
        """The leaves of a nest of this structure, in which a list may stand for a tuple or for an array."""
        leaves = self._matched(nest)
        if leaves is None:
            raise ModelError(f"{what} must have the structure {self}, not {flatten(nest)[1]}.")
        return leaves

    def _matched(self, nest: Any) -> list[Any] | None:
        if self.kind is None:
            return None if nest is None or isinstance(nest, dict) else [nest]
        kind, items, keys = _opened(nest)
        if kind is None or keys != self.keys or len(items) != len(self.children):
            return None
        leaves = []
        for child, item in zip(self.children, items, strict=True):
            if (found := child._matched(item)) is None:
                return None
            leaves += found
        return leaves

    def spread(self, prefix: Any, what: str) -> list[Any]:
        """One setting for each leaf, from a nest that may stop early and give one for a whole branch."""
        kind, items, keys = _opened(prefix)
        if kind is None or prefix is None:
            return [prefix] * self.count
        if keys != self.keys or len(items) != len(self.children):
            raise ModelError(f"{what} has {prefix} for a value with the structure {self}.")
        return [x for child, item in zip(self.children, items, strict=True) for x in child.spread(item, what)]

    @property
    def count(self) -> int:
        return 1 if self.kind is None else sum(child.count for child in self.children)

    def __str__(self) -> str:
        return repr(self.fill([...] * self.count)).replace("Ellipsis", "*")


def _opened(nest: Any) -> tuple[type | None, Sequence[Any], tuple[Any, ...]]:
    if isinstance(nest, dict):
        keys = tuple(sorted(nest, key=repr))
        return dict, [nest[key] for key in keys], keys
    if nest is None or type(nest) in (list, tuple) or (isinstance(nest, tuple) and hasattr(nest, "_fields")):
        return type(nest), nest or (), ()
    return None, (), ()


def flatten(nest: Any, depth: int = 0) -> tuple[list[Value], Structure]:
    """The leaves in order, with a dict's sorted by key, and the structure that holds them."""
    kind, items, keys = _opened(nest)
    if kind is None:
        return [nest], Structure()
    if depth > _DEEPEST:
        raise ModelError(
            f"Tuples, lists and dicts are nested more than {_DEEPEST} deep, or one holds itself. Flatten them."
        )
    parts = [flatten(item, depth + 1) for item in items]
    leaves = [leaf for found, _ in parts for leaf in found]
    return leaves, Structure(kind, tuple(structure for _, structure in parts), keys)


def flatten_to_nodes(nest: Any) -> tuple[list[Node], Structure]:
    leaves, structure = flatten(nest)
    return [to_node(leaf) for leaf in leaves], structure


def nodes_like(nest: Any, structure: Structure, like: Sequence[Node], what: str) -> list[Node]:
    """The leaves of a nest that must have this structure and the shapes of these nodes."""
    nodes = [to_node(leaf) for leaf in structure.leaves_of(nest, what)]
    expected, got = [node.shape for node in like], [node.shape for node in nodes]
    if got != expected:
        raise ModelError(
            f"{what} must have the shapes {structure.fill(expected)}, not {structure.fill(got)}."
        )
    return nodes


def from_nodes(nodes: Sequence[Node], operands: Sequence[Value]) -> list[Value]:
    """Tensors if an operand or a node is symbolic, and otherwise NumPy values, computed together."""
    if is_symbolic(list(operands)) or not all(node.constant for node in nodes):
        return [Tensor(node) for node in nodes]
    return [value.copy()[()] for value in graph.evaluate(nodes)]
