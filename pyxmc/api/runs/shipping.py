"""Pickling a model for another process, and only ever for one that the caller gave as an executor.

cloudpickle carries functions from `__main__` and closures. A model that has been traced travels as its trace, so
that a worker fits the very graph that the caller has, even if the model's function would not give it twice.
"""

from __future__ import annotations

import functools
import io
import pickle
import pkgutil
import sys
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from pyxmc import graph
from pyxmc.autodiff.forward import JVP_RULES
from pyxmc.distributions.base import Distribution
from pyxmc.errors import ModelError, SamplingError
from pyxmc.graph import Elementwise, Node
from pyxmc.graph.leaves import DATA, LITERAL, PLACEHOLDER
from pyxmc.graph.node import Op, make
from pyxmc.kernels.named import NamedKernel
from pyxmc.modelling import Model
from pyxmc.modelling.trace import Trace
from pyxmc.version import __version__

_CACHED_FUNCTION = type(functools.cache(len))
_VALUES = (type(None), int, float, str, bytes, tuple, type, FunctionType, ModuleType)


def pack(value: Any) -> bytes:
    file = io.BytesIO()
    file.write(__version__.encode() + b"\n")
    try:
        _Pickler(file).dump(value)
    except (pickle.PicklingError, TypeError, AttributeError, RecursionError) as error:
        raise ModelError(
            f"The model or its backend cannot be sent to the executor's workers: {error}. Keep such objects out "
            "of the model's arguments and functions, name the backend, or use a ThreadPoolExecutor."
        ) from error
    return file.getvalue()


def unpack(parcel: bytes) -> Any:
    file = io.BytesIO(parcel)
    if (version := file.readline().decode().strip()) != __version__:
        raise SamplingError(
            f"A worker has pyxmc {__version__}, and the caller {version}. Install the same on both."
        )
    return _Unpickler(file).load()


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self._singletons = _singletons(len(sys.modules))
        self._sent: set[Node] = set()

    def persistent_id(self, value: Any) -> str | None:
        known = self._singletons.get(id(value))
        return known[0] if known else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Node):
            return self._reduce_node(value)
        if isinstance(value, Elementwise):  # a user's, or one that the package makes when it is first needed
            return object.__new__, (type(value),), (vars(value), JVP_RULES.get(value)), None, None, _fill_op
        if isinstance(value, Model) and value._trace is not None:
            return _traced_model, (value._trace,)
        if isinstance(value, Distribution):  # its own `__new__` declares a variable
            return object.__new__, (type(value),), vars(value)
        if isinstance(value, Trace):
            return object.__new__, (Trace,), vars(value) | {"derived": {}}
        if isinstance(value, _CACHED_FUNCTION) and "<locals>" in value.__wrapped__.__qualname__:
            return _cached, (value.__wrapped__,)
        return super().reducer_override(value)

    def _reduce_node(self, node: Node) -> Any:
        if node.op is LITERAL:
            return graph.literal, (node.attrs["value"],)
        if node.op is DATA:
            return graph.data, (node.attrs["payload"].array,)
        if node.op is PLACEHOLDER:
            return graph.placeholder, (node.shape, node.dtype, node.attrs["name"])
        # All that it needs go first and in order, or pickle would recurse as deep as the graph is.
        needed = graph.topological_order(node.args, self._sent)
        self._sent.update([node, *(other for other in needed if not other.args)])
        return _node, (needed, node.op, node.args, node.shape, node.dtype, node.attrs)


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, place: str) -> Any:
        return pkgutil.resolve_name(place)


@functools.lru_cache(maxsize=1)
def _singletons(modules: int) -> dict[int, tuple[str, Any]]:
    """The package's ops, constraints and tables, which count by identity. Found again after each import."""
    found = {}
    for module in sorted(name for name in sys.modules.copy() if name.startswith("pyxmc.")):
        for name, value in vars(sys.modules[module]).copy().items():
            if not name.startswith("__") and not isinstance(value, _VALUES):
                found[id(value)] = f"{module}:{name}", value
            if isinstance(value, NamedKernel):
                found[id(value.op)] = f"{module}:{name}.op", value.op
    return found


def _fill_op(op: Elementwise, state: tuple[dict[str, Any], Any]) -> None:
    attributes, rule = state
    vars(op).update(attributes)
    if rule is not None:
        JVP_RULES[op] = rule


def _node(
    _: list[Node], op: Op, args: tuple[Node, ...], shape: Any, dtype: Any, attrs: dict[str, Any]
) -> Node:
    return make(op, args, shape, dtype, **attrs)


def _traced_model(trace: Trace) -> Model:
    model = Model()
    model._trace = trace
    return model


def _cached(function: Any) -> Any:
    return functools.cache(function)
