"""`px.Model` and `@px.model`."""

from __future__ import annotations

import functools
import inspect
import pickle
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from types import TracebackType
from typing import Any, Self

import numpy as np

from pyxmc.distributions.registration import active_registry
from pyxmc.errors import ModelError
from pyxmc.math.tensor import plain_result_watcher, plain_value_watcher
from pyxmc.modelling.blame import blame, locate
from pyxmc.modelling.description import describe, describe_in_html
from pyxmc.modelling.operators import deferring_operators
from pyxmc.modelling.snapshots import leaves, snapshot
from pyxmc.modelling.trace import Trace

_DECORATED = "_pyxmc_function"
_SIGNATURE = "_pyxmc_signature"


@dataclass(frozen=True, eq=False)
class Call:
    """A model function, as decorated, and copies of its arguments."""

    decorated: Callable[..., Model]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def function(self) -> Callable[..., Any]:
        return getattr(self.decorated, _DECORATED)

    def named_arguments(self) -> dict[str, Any]:
        bound = getattr(self.decorated, _SIGNATURE).bind(*self.args, **self.kwargs)
        return dict(leaf for name, value in bound.arguments.items() for leaf in leaves(name, value))

    def run(self, trace: Trace) -> None:
        """Run the function into a trace. It gets its own copies, which it may change."""
        call = Call(self.decorated, snapshot(self.args), snapshot(self.kwargs))
        with _recording(trace):
            try:
                self.function(*call.args, **call.kwargs)
            except Exception as error:
                locate(error)
                raise
        aligned = {*map(id, trace.aligned)}
        for name, value in call.named_arguments().items():
            trace.row_indexes.notice_argument(name, value, aligned)
        trace.aligned.clear()


@contextmanager
def _recording(trace: Trace) -> Iterator[None]:
    registry, watcher = active_registry.set(trace), plain_value_watcher.set(trace.row_indexes.notice)
    results = plain_result_watcher.set(trace.row_indexes.labelled.pass_on)
    try:
        with deferring_operators():
            yield
    finally:
        active_registry.reset(registry)
        plain_value_watcher.reset(watcher)
        plain_result_watcher.reset(results)


class Model:
    """A Bayesian model. Declare its variables under `with`, or make one with `@px.model`.

    Parameters
    ----------
    coords
        The labels of some dims.

    Examples
    --------
    >>> with px.Model(coords={"school": ["A", "B"]}) as schools:
    ...     effect = px.Normal("effect", 0, 10, dims="school")
    ...     y = px.Normal("y", effect, 2, observed=[3.0, -1.0])
    >>> schools
    Model
      effect[school=2] ~ Normal(mu=0, sigma=10)
      y[2] ~ Normal(mu=effect, sigma=2), observed
    """

    def __init__(self, coords: Mapping[str, Any] | None = None) -> None:
        self.call: Call | None = None
        self._trace: Trace | None = Trace()
        self._lock = threading.RLock()
        self._entered: list[AbstractContextManager[None]] = []
        self._extended = False
        for name, labels in (coords or {}).items():
            with blame(name):
                self.trace.add_dim(name, labels)

    @property
    def trace(self) -> Trace:
        """What the model declares. A model function is run when this is first asked for."""
        with self._lock:
            if self._trace is None:
                assert self.call is not None
                self.call.run(trace := Trace())
                self._trace = trace
            return self._trace

    @property
    def name(self) -> str | None:
        """The name of the model's function, if it has one."""
        return None if self.call is None else getattr(self.call.function, "__name__", None)

    @property
    def arguments(self) -> dict[str, Any]:
        """What the model's function was called with, by name."""
        return {} if self.call is None else self.call.named_arguments()

    @property
    def coords(self) -> dict[str, np.ndarray]:
        """The labels of each dim that has them."""
        return dict(self.trace.dimensions.labels)

    def trace_with(self, stored: Mapping[str, np.ndarray]) -> Trace:
        """What the model declares when `px.frozen` gives the values that a fit has stored."""
        trace = self._trace
        for name, item in {} if trace is None else trace.frozen.items():
            if name in stored and np.array_equal(item.values, stored[name], equal_nan=True):
                continue
            if self.call is None or self._extended:
                raise ModelError(
                    f"The frozen value {name!r} is not the fit's, and a model built under `with` cannot be "
                    "traced again with that. Write it as a function under @px.model."
                )
            trace = None
        if trace is None:
            assert self.call is not None
            self.call.run(trace := Trace(stored))
        return trace

    def __enter__(self) -> Self:
        self._entered.append(_recording(self.trace))
        self._entered[-1].__enter__()
        self._extended = True
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._entered.pop().__exit__(None, None, None)
        if error is not None:
            locate(error)

    def __repr__(self) -> str:
        return "\n  ".join([self._title, *describe(self.trace, self.arguments)])

    def _repr_html_(self) -> str:
        return describe_in_html(self._title, self.trace, self.arguments)

    @property
    def _title(self) -> str:
        return f"Model {self.name}" if self.name else "Model"

    def __reduce__(self) -> tuple[Any, ...]:
        if self.call is None or self._extended:
            raise pickle.PicklingError(
                "A model built under `with` cannot be pickled. Write it as a function under @px.model."
            )
        # Pickle finds a function by its name, which is the plain one's after `other = px.model(function)`.
        function = self.call.function
        named = getattr(sys.modules.get(function.__module__), self.name or "", None)
        chosen = function if named is function else self.call.decorated
        return _restore, (chosen, self.call.args, self.call.kwargs)


def require_model(model: Any) -> None:
    if not isinstance(model, Model):
        advice = " Call the model function with its data first." if callable(model) else ""
        raise ModelError(f"Expected a px.Model but got a {type(model).__name__}.{advice}")


def _restore(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Model:
    result = Model()
    result.call = Call(function if is_model_function(function) else model(function), args, kwargs)
    result._trace = None
    return result


def model[**P](function: Callable[P, Any]) -> Callable[P, Model]:
    """Make a function that declares variables return a `Model`.

    The arguments are copied at the call, and the function runs when the model is first used.

    Examples
    --------
    >>> @px.model
    ... def line(x, y=None):
    ...     slope = px.Normal("slope", 0, 1)
    ...     px.Normal("y", slope * x, 1, observed=y)
    >>> line(np.arange(3.0), [0.1, 0.9, 2.2])
    Model line
      slope ~ Normal(mu=0, sigma=1)
      y[3] ~ Normal(mu=slope * x, sigma=1), observed
    """
    signature = inspect.signature(function)

    @functools.wraps(function)
    def decorated(*args: P.args, **kwargs: P.kwargs) -> Model:
        if active_registry.get() is not None:
            raise ModelError(
                f"{decorated.__name__} makes a model of its own, so its variables would be left out of this "
                "one. Make a part of a model a plain function, without @px.model."
            )
        try:
            signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{decorated.__name__}{signature}: {error}") from None
        return _restore(decorated, snapshot(args), snapshot(kwargs))

    setattr(decorated, _DECORATED, function)
    setattr(decorated, _SIGNATURE, signature)
    return decorated


def is_model_function(value: object) -> bool:
    """Whether `@px.model` made it."""
    return hasattr(value, _DECORATED)
