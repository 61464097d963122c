"""The symbolic value that users compute with, and the bridge between it and the graph's nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, NoReturn

import numpy as np

import pyxmc.math as _math  # methods look their functions up when called: those are made of Tensors
from pyxmc import graph
from pyxmc.errors import ModelError
from pyxmc.graph import Node, Shape
from pyxmc.graph.leaves import DATA, Payload, masked_cells
from pyxmc.graph.limits import check_node

# A symbolic value, or plain numbers: a Python or NumPy scalar, an array, a list, a Series.
type Value = Any
_SEQUENCES = (list, tuple)

# Sees each plain value before it loses its labels, so that a model can refuse Series whose indexes differ.
plain_value_watcher: ContextVar[Callable[[Value], None] | None] = ContextVar("pyxmc_watcher", default=None)
# Sees the operands, node and value of each function of plain values, so that it can follow their labels.
plain_result_watcher: ContextVar[Callable[[Sequence[Node], Node, Any], None] | None] = ContextVar(
    "pyxmc_result_watcher", default=None
)


class NotAnIntegerError(ModelError, TypeError):
    """A TypeError too, since that is what code catches when it tries whether a value is an integer."""


def _method(name: str) -> Callable[..., Tensor]:
    def method(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return getattr(_math, name)(self, *args, **kwargs)

    method.__name__, method.__doc__ = name, f"See `px.math.{name}`."
    return method


def _operators(name: str) -> tuple[Callable[..., Tensor], Callable[..., Tensor]]:
    """A binary operator and its reflection."""

    def forward(self: Tensor, other: Value) -> Tensor:
        # NumPy's convention for an object, such as a GP's kernel, that wants to handle operators itself.
        if getattr(other, "__array_ufunc__", True) is None and not isinstance(other, Node):
            return NotImplemented
        return getattr(_math, name)(self, other)

    return forward, lambda self, other: getattr(_math, name)(other, self)


class Tensor:
    """A symbolic array of a fixed shape: a model's variable, a traced argument, or a function of them.

    Operators, indexing and NumPy's functions work as on an array of f64 or of booleans. It is immutable and
    has no value, so Python's `if`, `float` and `np.asarray` cannot take it.

    Examples
    --------
    >>> x = px.math.as_tensor([[1.0, 2.0], [3.0, 4.0]])
    >>> np.exp(x @ x.T)[:, 0]
    Tensor(f64, shape=(2,))
    """

    __slots__ = ("__weakref__", "node")
    __pandas_priority__ = 5000  # a Series on the left of an operator then leaves it to us

    def __init__(self, node: Node) -> None:
        check_node(node)
        self.node = node

    @property
    def shape(self) -> Shape:
        return self.node.shape

    @property
    def ndim(self) -> int:
        return self.node.ndim

    @property
    def size(self) -> int:
        return self.node.size

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(bool if self.node.dtype is graph.BOOL else float)

    @property
    def T(self) -> Tensor:
        return _math.transpose(self)

    @property
    def mT(self) -> Tensor:
        return _math.matrix_transpose(self)

    @property
    def at(self) -> _math.updating.At:
        """`x.at[key].set(values)` and `x.at[key].add(values)` give changed copies."""
        return _math.updating.At(self.node)

    def __repr__(self) -> str:
        return f"Tensor({self.node.dtype.value}, shape={self.shape})"

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("A symbolic scalar has no length.")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (Tensor(graph.index_axis(self.node, 0, row)) for row in range(len(self)))

    def __getitem__(self, key: Any) -> Tensor:
        return Tensor(_math.indexing.index(self.node, key))

    __add__, __radd__ = _operators("add")
    __sub__, __rsub__ = _operators("subtract")
    __mul__, __rmul__ = _operators("multiply")
    __truediv__, __rtruediv__ = _operators("divide")
    __floordiv__, __rfloordiv__ = _operators("floor_divide")
    __mod__, __rmod__ = _operators("mod")
    __pow__, __rpow__ = _operators("power")
    __matmul__, __rmatmul__ = _operators("matmul")
    __and__, __rand__ = _operators("logical_and")
    __or__, __ror__ = _operators("logical_or")
    __xor__, __rxor__ = _operators("logical_xor")
    __lt__, __gt__ = _operators("less")
    __le__, __ge__ = _operators("less_equal")
    __neg__ = _method("negative")
    __pos__ = _method("positive")
    __abs__ = _method("absolute")
    __invert__ = _method("logical_not")
    __round__ = _method("round")
    __hash__ = object.__hash__

    def __eq__(self, other: Value) -> Any:
        return NotImplemented if other is None or isinstance(other, str) else _math.equal(self, other)

    def __ne__(self, other: Value) -> Any:
        return NotImplemented if other is None or isinstance(other, str) else _math.not_equal(self, other)

    all = _method("all")
    any = _method("any")
    argmax = _method("argmax")
    argmin = _method("argmin")
    astype = _method("astype")
    clip = _method("clip")
    cumprod = _method("cumprod")
    cumsum = _method("cumsum")
    diagonal = _method("diagonal")
    dot = _method("dot")
    flatten = _method("ravel")
    max = _method("max")
    mean = _method("mean")
    min = _method("min")
    prod = _method("prod")
    ravel = _method("ravel")
    repeat = _method("repeat")
    round = _method("round")
    squeeze = _method("squeeze")
    std = _method("std")
    sum = _method("sum")
    swapaxes = _method("swapaxes")
    take = _method("take")
    trace = _method("trace")
    var = _method("var")

    def reshape(self, *shape: Any) -> Tensor:
        """See `px.math.reshape`."""
        return _math.reshape(self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Tensor:
        """See `px.math.transpose`."""
        return _math.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Value, **kwargs: Any) -> Tensor:
        return _math.dispatch.call_ufunc(ufunc, method, inputs, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return _math.dispatch.call_function(function, args, kwargs)

    def __bool__(self) -> NoReturn:
        raise ModelError(
            f"{self!r} is symbolic, so `if`, `and`, `or`, `not`, `max` and `min` cannot test it. Use "
            "px.math.where(condition, a, b), the operators &, | and ~, or px.math.maximum and minimum."
        )

    def __float__(self) -> NoReturn:
        raise ModelError(
            f"{self!r} is symbolic, so it cannot become a Python number. Use px.math in place of the math "
            "module, px.scan in place of a loop, or px.custom_call for a function that needs numbers."
        )

    __int__ = __complex__ = __float__

    def __index__(self) -> NoReturn:
        raise NotAnIntegerError(
            f"{self!r} is symbolic, so it cannot index a list, bound a slice or be a length, as in `range`. "
            "Use px.math.take(values, index). For a varying length, take the longest and pass over the rest "
            "with px.math.where(np.arange(longest) < length, x, 0)."
        )

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise ModelError(
            f"{self!r} is symbolic, so it cannot become a NumPy array. Use px.math.stack to build an array, "
            "px.math.take(array, index) to index a plain one, the function of px.math in place of an operator "
            "or of SciPy's, as in px.math.dot(sparse, x), or px.custom_call for other code."
        )

    def __setitem__(self, key: Any, value: Value) -> NoReturn:
        raise ModelError(
            f"{self!r} cannot be changed in place. Build a new value with `x.at[key].set(values)`, "
            "px.math.where or px.math.concatenate."
        )


def is_symbolic(value: Value) -> bool:
    """Whether the value is a Tensor, or a list or tuple with one inside."""
    return isinstance(value, Tensor) or (isinstance(value, _SEQUENCES) and any(map(is_symbolic, value)))


def to_node(value: Value) -> Node:
    if isinstance(value, Tensor):
        return value.node
    if is_symbolic(value):
        return graph.stack(with_one_dtype([to_node(item) for item in value]))
    return graph.as_node(watched(value))


def watched(value: Value) -> Value:
    """A plain value, once the model being built has seen its labels."""
    if (watcher := plain_value_watcher.get()) is not None:
        watcher(value)
    return value


def with_one_dtype(nodes: Sequence[Node]) -> list[Node]:
    """The nodes as they are if all are boolean, and otherwise as floats."""
    dtype = graph.BOOL if all(node.dtype is graph.BOOL for node in nodes) else graph.FLOAT
    return [graph.cast(node, dtype) for node in nodes]


def as_tensor(value: Value) -> Tensor:
    """The value as a Tensor, which a symbolic index can then index."""
    return value if isinstance(value, Tensor) else Tensor(to_node(value))


def value_of(node: Node) -> Any:
    """The NumPy value of a node that depends on no placeholder."""
    return graph.evaluate([node])[0].copy()[()]


def from_node(node: Node, operands: Sequence[Value]) -> Value:
    """A Tensor if any operand was symbolic, and otherwise the node's NumPy value."""
    if any(map(is_symbolic, operands)) or not node.constant:
        return Tensor(node)
    return value_of(node)


def apply(function: Callable[..., Node], *operands: Value) -> Value:
    """Call a function of nodes on users' values."""
    if any(map(is_symbolic, operands)):
        return Tensor(function(*map(to_node, operands)))
    nodes = [borrowed(operand) for operand in operands]
    if (node := function(*nodes)).constant:
        result = value_of(node)
        if (watcher := plain_result_watcher.get()) is not None:
            watcher(nodes, node, result)
        return result
    return Tensor(function(*map(to_node, operands)))  # it closed over a symbolic value, so the graph lives on


def rearrange(function: Callable[..., Node], *operands: Value) -> Value:
    """`apply` for a function that only moves elements, so that plain integers stay integers."""
    result = apply(function, *operands)
    if isinstance(result, Tensor) or result.dtype == bool:
        return result
    whole = all(np.asarray(x).dtype.kind in "biu" and not masked_cells(x).any() for x in operands)
    return result.astype(np.int64) if whole else result


def borrowed(value: Value) -> Node:
    """A node that is evaluated at once and dropped, so its array is neither copied nor hashed."""
    if type(value) in (float, int, bool, Node):
        return graph.as_node(value)
    array = graph.as_array(watched(value))
    dtype = graph.BOOL if array.dtype == bool else graph.FLOAT
    return Node(DATA, (), array.shape, dtype, {"payload": Payload(array.view())})
