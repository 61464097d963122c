"""Immutable, interned nodes, and the ops that label them."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any

from pyxmc.forking import lock_renewed_by_fork

type Shape = tuple[int, ...]


def longest_axis(shape: Shape) -> int:
    """The axis that loops run along in parallel. Ties go to the later one."""
    return max(range(len(shape)), key=lambda axis: (shape[axis], axis))


class DType(Enum):
    """The type of a node's elements. Integers, indices too, are floats: exact up to 2**53."""

    FLOAT = "f64"
    BOOL = "bool"
    TUPLE = "tuple"  # several results, picked out by `result`


FLOAT, BOOL, TUPLE = DType.FLOAT, DType.BOOL, DType.TUPLE


@dataclass(eq=False, repr=False)
class Op:
    """A primitive operation.

    `evaluate(*arrays, **attrs)` is its NumPy reference. `build(*nodes, **attrs)` makes a node: it holds the
    shape and dtype rules, and simplifies.
    """

    name: str
    evaluate: Callable[..., Any]
    build: Callable[..., Node]

    def __repr__(self) -> str:
        return self.name


class Node:
    """One value in a graph. Equal nodes are the same object, so `==` and hashing go by identity."""

    __slots__ = ("__weakref__", "args", "attrs", "constant", "depth", "dtype", "ndim", "op", "shape", "size")
    __array_ufunc__ = None  # NumPy then leaves `array + node` to `__radd__`

    def __init__(
        self, op: Op, args: tuple[Node, ...], shape: Shape, dtype: DType, attrs: dict[str, Any]
    ) -> None:
        self.op = op
        self.args = args
        self.shape = shape
        self.dtype = dtype
        self.attrs = attrs
        self.ndim = len(shape)
        self.size = math.prod(shape)
        self.constant = True  # it depends on no placeholder
        self.depth = 0  # the operations on its longest path
        for arg in args:
            if not arg.constant:
                self.constant = False
            if arg.depth >= self.depth:
                self.depth = arg.depth + 1

    def rebuilt(self, args: tuple[Node, ...]) -> Node:
        """The same operation on other arguments."""
        return self if args == self.args else self.op.build(*args, **self.attrs)

    def __repr__(self) -> str:
        return f"<{self.op.name} {self.dtype.value}{list(self.shape)}>"

    def __bool__(self) -> bool:
        raise TypeError("a node has no truth value; use `where`")

    def __add__(self, other: Operand) -> Node:
        return _ops.add(self, other)

    def __radd__(self, other: Operand) -> Node:
        return _ops.add(other, self)

    def __sub__(self, other: Operand) -> Node:
        return _ops.subtract(self, other)

    def __rsub__(self, other: Operand) -> Node:
        return _ops.subtract(other, self)

    def __mul__(self, other: Operand) -> Node:
        return _ops.multiply(self, other)

    def __rmul__(self, other: Operand) -> Node:
        return _ops.multiply(other, self)

    def __truediv__(self, other: Operand) -> Node:
        return _ops.divide(self, other)

    def __rtruediv__(self, other: Operand) -> Node:
        return _ops.divide(other, self)

    def __pow__(self, other: Operand) -> Node:
        return _ops.power(self, other)

    def __neg__(self) -> Node:
        return _ops.negative(self)

    def __abs__(self) -> Node:
        return _ops.absolute(self)

    def __lt__(self, other: Operand) -> Node:
        return _ops.less(self, other)

    def __le__(self, other: Operand) -> Node:
        return _ops.less_equal(self, other)

    def __gt__(self, other: Operand) -> Node:
        return _ops.less(other, self)

    def __ge__(self, other: Operand) -> Node:
        return _ops.less_equal(other, self)

    def __and__(self, other: Operand) -> Node:
        return _ops.logical_and(self, other)

    def __or__(self, other: Operand) -> Node:
        return _ops.logical_or(self, other)

    def __invert__(self) -> Node:
        return _ops.logical_not(self)


type Operand = Node | float | Any


class _Entry(weakref.ref[Node]):
    """A node's place in the table. A WeakValueDictionary does the same at several times the cost."""

    __slots__ = ("key",)
    key: tuple[Any, ...]


_interned: dict[tuple[Any, ...], _Entry] = {}
_lock = lock_renewed_by_fork()


def _forget(entry: _Entry, table: dict[Any, _Entry] = _interned, lock: Any = _lock) -> None:
    """The defaults outlive this module's globals, as some nodes do when Python exits."""
    with lock:
        if table.get(entry.key) is entry:
            del table[entry.key]


def make(op: Op, args: tuple[Node, ...], shape: Shape, dtype: DType, /, **attrs: Any) -> Node:
    """The one node with this op, these arguments and these attributes. It neither checks nor simplifies."""
    # Ids, because a key that held the arguments would free a deep graph by recursion.
    return intern((op, *map(id, args), *attrs.values()), op, args, shape, dtype, attrs)


def intern(
    key: tuple[Any, ...], op: Op, args: tuple[Node, ...], shape: Shape, dtype: DType, attrs: dict[str, Any]
) -> Node:
    """The live node filed under `key`, or a new one."""
    with _lock:
        if (entry := _interned.get(key)) is None or (node := entry()) is None:
            node = Node(op, args, shape, dtype, attrs)
            entry = _Entry(node, _forget)
            entry.key = key
            _interned[key] = entry
        return node


# The operators above are made of ops, which are made of nodes.
import pyxmc.graph.elementwise as _ops  # noqa: E402
