"""Ways to define a special function: by SciPy, by its decomposition, or by differentiating that."""

from __future__ import annotations

import functools
import inspect
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.autodiff import composite, push_forward
from pyxmc.graph import Elementwise, Function, Interpreter, Node, ops

type Decomposition = Callable[..., Node]
type Reference = Callable[..., Any]

_BATCH_SIZES = (16, 256, 4096)  # few, because each is a graph of its own


def polynomial(x: Node, coefficients: Sequence[float]) -> Node:
    """The polynomial whose lowest power comes first."""
    return (
        _polynomial_op(tuple(coefficients))(x) if len(coefficients) > 1 else graph.literal(sum(coefficients))
    )


@functools.cache
def _polynomial_op(coefficients: tuple[float, ...]) -> Elementwise:
    """As one op, a polynomial has a derivative, and leaves its callers small enough to be inlined."""

    def horner(multiply_add: Callable[..., Any]) -> Callable[[Any], Any]:
        return lambda x: functools.reduce(lambda total, c: multiply_add(total, x, c), reversed(coefficients))

    slope = [power * coefficient for power, coefficient in enumerate(coefficients)][1:]
    return composite(
        f"polynomial_{zlib.crc32(repr(coefficients).encode()):08x}",  # the compile cache goes by names
        horner(ops.multiply_add.evaluate),
        horner(ops.multiply_add),
        lambda _, x: polynomial(x, slope),
    )


def from_scipy(name: str) -> Reference:
    """A function of `scipy.special`, which is imported at the first call."""

    def reference(*arrays: Any) -> Any:
        import scipy.special

        return getattr(scipy.special, name)(*arrays)

    return reference


def _arity(decompose: Decomposition) -> int:
    return len(inspect.signature(decompose).parameters)


def _traced(decompose: Decomposition, arity: int) -> Function:
    inputs = tuple(graph.placeholder() for _ in range(arity))
    return Function(inputs, (decompose(*inputs),))


def interpreted(decompose: Decomposition) -> Reference:
    """A NumPy reference that runs the decomposition, for what SciPy lacks or computes too roughly."""

    @functools.cache
    def scalar(arity: int) -> tuple[Function, Interpreter, bool]:
        function = _traced(decompose, arity)
        return function, Interpreter(function), any(node.dtype is graph.TUPLE for node in function.order)

    @functools.cache
    def batched(arity: int, size: int) -> Interpreter:
        function = scalar(arity)[0]
        columns = {x: graph.placeholder((size,)) for x in function.inputs}
        outputs = graph.batch(function.outputs, columns, size)
        return Interpreter(Function(tuple(columns.values()), tuple(outputs)))

    def reference(*values: Any) -> Any:
        arrays = np.broadcast_arrays(*values)
        shape, count = arrays[0].shape, arrays[0].size
        _, run, loops = scalar(len(arrays))
        if not loops or not shape:  # elementwise ops take arrays as they take scalars
            return np.broadcast_to(run(*arrays)[0], shape)
        size = next((size for size in _BATCH_SIZES if size >= count), _BATCH_SIZES[-1])
        chunks = [np.resize(array, (-(-count // size), size)) for array in arrays]
        results = [batched(len(arrays), size)(*chunk)[0] for chunk in zip(*chunks, strict=True)]
        return np.ravel(results)[:count].reshape(shape)

    return reference


def mended(reference: Reference, rough: Callable[..., Any], decompose: Decomposition) -> Reference:
    """A reference that runs the decomposition instead for the elements where `rough(result, *arguments)`."""
    fallback = interpreted(decompose)

    def evaluate(*values: Any) -> Any:
        arrays = np.broadcast_arrays(*values)
        result = np.array(reference(*arrays))
        chosen = rough(result, *arrays)
        if chosen.any():
            result[chosen] = fallback(*(array[chosen] for array in arrays))
        return result

    return evaluate


def differentiated(
    name: str, decompose: Decomposition, reference: Reference | None = None, *, bounded: bool = False
) -> Elementwise:
    """An op whose derivatives, of any order, are those of its decomposition.

    They are ops too, so reverse mode never sees the loops inside. The decomposition must be as smooth as
    the function: a constant selected at one point, or `abs` at zero, would give a slope of zero there.
    """
    return _differentiated(name, decompose, _arity(decompose), reference, bounded)


def _differentiated(
    name: str, decompose: Decomposition, arity: int, reference: Reference | None = None, bounded: bool = False
) -> Elementwise:
    @functools.cache
    def slope(position: int) -> Elementwise:
        @functools.cache
        def function() -> Function:
            primal = _traced(decompose, arity)
            _, (change,) = push_forward(primal.outputs, {primal.inputs[position]: graph.literal(1.0)})
            return Function(primal.inputs, (graph.literal(0.0) if change is None else change,))

        return _differentiated(f"{name}_d{position}", lambda *args: function()(*args)[0], arity)

    def partial(position: int) -> Callable[..., Node]:
        return lambda _, *args: slope(position)(*args)

    partials = map(partial, range(arity))
    return composite(name, reference or interpreted(decompose), decompose, *partials, bounded=bounded)
