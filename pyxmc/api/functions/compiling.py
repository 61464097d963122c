"""Compiling a function of arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.api.functions.hooks import Hook, apply_hooks, as_hooks, marking_tangents
from pyxmc.api.functions.tracing import Trace, name_of, trace, type_of
from pyxmc.backends.vulkan.array import DeviceArray
from pyxmc.errors import BackendError, ModelError
from pyxmc.graph.limits import check_graph
from pyxmc.math.containers import Structure, flatten
from pyxmc.math.tensor import is_symbolic, watched


@dataclass(frozen=True)
class _Compiled:
    executable: Any
    output_structure: Structure


class Jitted:
    """A function that is compiled when it first meets arguments of new shapes. See `jit`."""

    def __init__(self, function: Callable[..., Any], backend: Any, hooks: Iterable[Hook]) -> None:
        if not callable(function):
            raise ModelError(f"jit takes a function first, not {function!r}. Name a backend with backend=.")
        functools.update_wrapper(self, function, updated=())
        self._function, self._backend, self._hooks = function, backend, as_hooks(hooks)
        self._compiled: dict[Any, _Compiled] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        arrays, found = self._look_up(args, kwargs)
        if isinstance(found, Trace):
            return found.output_structure.fill(found.values(found.outputs))
        values = found.executable(*arrays)
        return found.output_structure.fill(
            v if isinstance(v, DeviceArray) else np.array(v)[()] for v in values
        )

    def source(self, *args: Any, **kwargs: Any) -> str:
        """The code that is generated for arguments like these."""
        _, found = self._look_up(args, kwargs)
        if isinstance(found, Trace):
            raise ModelError(
                f"{name_of(self._function)} has no source of its own while it uses symbolic values."
            )
        return found.executable.source()

    def _look_up(self, args: Any, kwargs: Any) -> tuple[list[Any], _Compiled | Trace]:
        """The arguments and their compiled code; or a trace to inline, if this call is part of another."""
        leaves, structure = flatten((args, kwargs))
        if is_symbolic(leaves):
            return [], self._trace(args, kwargs)
        arrays = [leaf if isinstance(leaf, DeviceArray) else graph.as_array(watched(leaf)) for leaf in leaves]
        devices = tuple(leaf.device if isinstance(leaf, DeviceArray) else None for leaf in leaves)
        key = (structure, devices, *map(type_of, arrays))
        if key not in self._compiled:
            traced = self._trace(args, kwargs)
            if not set(graph.placeholders(traced.outputs)) <= set(traced.inputs):
                return [], traced
            function = graph.Function(tuple(traced.inputs), tuple(traced.outputs))
            check_graph(function.order)
            self._compiled[key] = _Compiled(self._compile(function, devices), traced.output_structure)
        return arrays, self._compiled[key]

    def _compile(self, function: graph.Function, devices: Sequence[Any]) -> Any:
        """`devices` has the device of each argument, or None for one on the host."""
        from pyxmc.backends import get_backend

        if not any(devices):
            return get_backend(self._backend).compile(function)
        from pyxmc.backends.vulkan.backend import VulkanBackend

        index = next(filter(None, devices)).info.index
        backend = VulkanBackend(index) if self._backend in (None, "auto", "vulkan") else self._backend
        if not isinstance(backend, VulkanBackend) or any(d not in (None, backend.device) for d in devices):
            raise BackendError(
                f"{name_of(self._function)} was given an array on a device that it does not run on, or that has "
                "been lost. Use backend='vulkan' and one device, or copy the array to the host with np.asarray."
            )
        return backend.compile_resident(function, [device is not None for device in devices])

    def _trace(self, args: Any, kwargs: Any) -> Trace:
        @functools.wraps(self._function)
        def call(positional: Any, named: Any) -> Any:
            return self._function(*positional, **named)

        with marking_tangents(bool(self._hooks)):
            traced = trace(call, (args, kwargs))
        return replace(traced, outputs=apply_hooks(traced.outputs, self._hooks))


def jit(f: Callable[..., Any] | None = None, backend: Any = None, hooks: Iterable[Hook] = ()) -> Any:
    """Compile a function of arrays, or of tuples, lists and dicts of them. It is also a decorator.

    The function is traced and compiled once for each set of shapes. Arguments are cast to f64, or stay
    boolean; whatever else the function uses is fixed when it is traced. Called on symbolic values, it
    becomes part of the function or model that called it. Given a `DeviceArray`, it runs on that array's GPU and
    returns such arrays.

    Parameters
    ----------
    backend
        As for `sample`.
    hooks
        Rewrites, each of which is offered every `Operation`.

    Examples
    --------
    >>> length = px.jit(lambda x: np.sqrt(x @ x), backend="numpy")
    >>> length(np.array([3.0, 4.0]))
    np.float64(5.0)
    """
    return functools.partial(Jitted, backend=backend, hooks=hooks) if f is None else Jitted(f, backend, hooks)
