"""The base class of distributions, and the contract that a subclass meets.

A subclass declares

`arguments`
    A dict from each argument's name to its constraint. The constraint's `event_rank` says how many last axes
    are not batch axes: `simplex` has 1, `array(real, 1)` is any vector. `Component(k)` declares a wrapped
    distribution, or a list of them. `_parameters` may set `self.arguments` where they vary by call.
`support`
    A constraint. Make it a property if it depends on arguments: `interval(self.lower, self.upper)`. Its
    `event_rank` is the distribution's. An `integer_interval` with constant bounds can be marginalised.
`observable`
    Optional. A narrower constraint for observations, where some values in the support can explain no data.
`has_atoms`
    True if the support is continuous but some points have mass, so that it cannot be a parameter.
`why_not_parameter`
    Any other reason why it cannot be one, as the end of a sentence.
`location_scale`
    Optional, and not inherited. The names of the arguments that shift and scale the unconstrained value, which
    lets warm-up non-centre it.

and writes

`_parameters(self, <the public signature>) -> dict`
    Takes what the user passed, unconverted, and returns the arguments by name. Each becomes an attribute:
    a Tensor, constant or not; None if it was left out or None. They are checked in the order returned, so
    return `tau` before the `sigma` made from it. Plain settings may be set on `self`; a Tensor may not, so
    derive others in properties. No argument may be named `dist`, `shape` or `support`. Without this method,
    the signature is the names in `arguments`.
`_logp(self, x) -> Tensor`
    The formula, for valid arguments and `x` in the support, with the event axes summed. `x` and the
    arguments are not broadcast, and the result need not be. Write it as a sum of terms.
`_logcdf(self, x)`, `_logccdf(self, x)`
    Optional, for scalar events. `x` is in the support and below its upper end; if discrete, it is whole.
`_draw(self, rng, size) -> ndarray`
    Draws of shape `size + event_shape`. Here the attributes are NumPy arrays whose batch axes broadcast to
    `size`, and a wrapped distribution has constant arguments, so its public methods give NumPy too. Draw
    from it with `component.draw_batch(rng, size)`. Never assume that `size` is the declared batch shape: it
    may have more leading axes, as may the attributes.
`_typical(self) -> Tensor`
    A median or mean that broadcasts to `shape`, where sampling starts. Optional.
`_conditions(self) -> dict`
    Optional checks that join several arguments: `{"lower < upper": self.lower < self.upper}`. Each
    broadcasts to the batch shape.
`_event_shape(self) -> Shape | None`
    For events with axes. None means that it comes from `shape=`, `dims=`, `observed=` or the value given to
    `logp`; the other methods then find it in `self.event_shape`. The default is the last axes of the first
    argument with the support's event rank.
`read_observations(self, values) -> ndarray`
    Optional. The data as the density should see them, given an f64 array of the variable's shape.
`_named(self, name, value, model)`
    Optional. What the named form returns; it may call `model.add_deterministic(name, value)`.

A wrapper calls its components' public methods, which give a Tensor for a Tensor: `logp`, `logcdf`, `logccdf`,
`typical()`, and `with_shape(shape)` to settle a component's shape.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from types import MethodType
from typing import Any, Self

import numpy as np

from pyxmc import graph
from pyxmc.distributions import arguments as checks
from pyxmc.distributions.arguments import as_shape, broadcasts_to, without_last
from pyxmc.distributions.constraints import Constraint, Interval
from pyxmc.distributions.formulas.tails import from_smaller
from pyxmc.distributions.parametrised import Parametrised
from pyxmc.distributions.registration import NOT_OBSERVED, Declaration, Dims, Registry, current_registry
from pyxmc.errors import ModelError
from pyxmc.graph import Node, Shape, ops
from pyxmc.math.tensor import Tensor, Value, apply, to_node


@lru_cache(maxsize=256)
def _without_self(method: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(MethodType(method, object()))


class Distribution(Parametrised):
    """A probability distribution. `Name("x", ...)` adds a variable to a model; `Name.dist(...)` does not.

    Examples
    --------
    >>> class Rayleigh(px.Distribution):
    ...     arguments = {"sigma": px.constraints.positive}
    ...     support = px.constraints.positive
    ...
    ...     def _logp(self, x):
    ...         return px.math.log(x / self.sigma**2) - 0.5 * (x / self.sigma) ** 2
    >>> Rayleigh.dist(1).logp([-1, 1]).tolist()
    [-inf, -0.5]
    """

    support: Any
    has_atoms: bool = False
    why_not_parameter: str | None = None
    location_scale: tuple[str, str] | None = None
    _event: Shape | None

    def __new__(
        cls,
        name: str,
        *args: Any,
        shape: Any = None,
        dims: Dims = None,
        observed: Value = NOT_OBSERVED,
        initval: Value = None,
        constraint: Constraint | None = None,
        **kwargs: Any,
    ) -> Any:
        unnamed = f" For a distribution without a name, use {cls.__name__}.dist(...)."
        if not isinstance(name, str):
            raise ModelError(f"The first argument of {cls.__name__} is a name, not {name!r}.{unnamed}")
        model = current_registry(f"{cls.__name__}({name!r})", unnamed)
        with model.blame(name):
            distribution = cls.dist(*args, **kwargs)
            given = {f"argument {k}": value for k, value in enumerate(args, 1)} | kwargs
            declaration = Declaration(shape, dims, observed, initval, constraint, given)
            value = model.add_variable(name, distribution, declaration)
        return distribution._named(name, value, model)

    @classmethod
    def dist(cls, /, *args: Any, shape: Any = None, **kwargs: Any) -> Self:
        """The distribution alone, in no model."""
        self = object.__new__(cls)
        checks.check_call(cls.__name__, self._signature(), args, kwargs)
        returned = self._parameters(*args, **kwargs)
        self.__dict__.update(dict.fromkeys(self.arguments))
        self._set({name: self._accept(name, value) for name, value in returned.items() if value is not None})
        batches = {
            name: without_last(part.shape if isinstance(part, Tensor) else part.batch_shape, rank)
            for name, part, rank in self._parts()
        }
        self.batch_shape = checks.common_batch(cls.__name__, batches)
        self._event = self._event_shape()
        self._check_conditions(self._conditions())
        return self if shape is None else self.with_shape(as_shape(shape))

    def _signature(self) -> inspect.Signature:
        if (method := type(self)._parameters) is not Distribution._parameters:
            return _without_self(method)
        return inspect.Signature(
            [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in self.arguments]
        )

    # What a subclass writes.

    def _parameters(self, *args: Any, **kwargs: Any) -> Mapping[str, Any]:
        return self._signature().bind(*args, **kwargs).arguments

    def _logp(self, x: Tensor) -> Value:
        raise ModelError(f"{type(self).__name__} has no log density.")

    def _logcdf(self, x: Tensor) -> Value:
        raise ModelError(f"{type(self).__name__} has no log CDF.")

    def _logccdf(self, x: Tensor) -> Value:
        below = to_node(self._logcdf(x))
        return Tensor(
            ops.select(below > -math.log(2), ops.log(-ops.expm1(below)), ops.log1p(-ops.exp(below)))
        )

    def _draw(self, rng: np.random.Generator, size: Shape) -> Any:
        raise ModelError(f"{type(self).__name__} cannot be drawn from.")

    def _typical(self) -> Value:
        return None

    def _conditions(self) -> Mapping[str, Value]:
        return {}

    def _event_shape(self) -> Shape | None:
        if (rank := self.event_rank) == 0:
            return ()
        parts = (part for _, part, own in self._parts() if isinstance(part, Tensor) and own == rank)
        return next((part.shape[-rank:] for part in parts), None)

    def _named(self, name: str, value: Tensor, model: Registry) -> Any:
        return value

    def read_observations(self, values: np.ndarray) -> np.ndarray:
        return values

    # Shapes.

    @property
    def event_rank(self) -> int:
        return int(self.support.event_rank)

    @property
    def has_shape(self) -> bool:
        """Whether the event's shape is settled."""
        return self._event is not None

    @property
    def event_shape(self) -> Shape:
        if self._event is None:
            raise ModelError(f"{type(self).__name__} needs shape=, dims= or observed= to know its length.")
        return self._event

    @property
    def shape(self) -> Shape:
        return self.batch_shape + self.event_shape

    def with_shape(self, shape: Shape) -> Self:
        """The same distribution, broadcast to a shape that includes the event's."""
        batch = without_last(shape, self.event_rank)
        event = shape[len(batch) :]
        if len(event) != self.event_rank:
            raise ModelError(
                f"{type(self).__name__} needs {self.event_rank} or more axes, not shape {shape}."
            )
        if self._event not in (None, event) or not broadcasts_to(self.batch_shape, batch):
            own = self.batch_shape + (event if self._event is None else self._event)
            raise ModelError(
                f"The arguments of {type(self).__name__} give shape {own}, which is not {shape}."
            )
        other = self.__copy__()
        other.batch_shape, other._event = batch, event
        return other

    # Densities and draws.

    def logp(self, x: Value) -> Value:
        """The log density or mass of each event in `x`; -inf off the support."""
        return apply(self.log_density, x)

    def logcdf(self, x: Value) -> Value:
        """The logarithm of P(X <= x)."""
        return apply(lambda node: self._tail(node, self._logcdf, -math.inf, 0.0), x)

    def logccdf(self, x: Value) -> Value:
        """The logarithm of P(X > x)."""
        return apply(lambda node: self._tail(node, self._logccdf, 0.0, -math.inf), x)

    def draw(self, size: Any = (), *, seed: Any = None) -> Any:
        """Independent draws, of shape `size + self.shape`. `seed` may be a NumPy Generator."""
        size = as_shape(() if size is None else size)
        try:
            rng = np.random.default_rng(seed)
        except (TypeError, ValueError):
            raise ModelError(
                f"seed takes a whole number from 0, or a NumPy Generator, not {seed!r}."
            ) from None
        return self.draw_batch(rng, size + self.batch_shape)[()]

    def draw_batch(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        """Draws of shape `size + event_shape`, for a `size` to which the batch shape broadcasts."""
        if self.symbolic_arguments():
            raise ModelError(
                f"{type(self).__name__} has symbolic arguments, so it cannot be drawn from here."
            )
        shape = (*size, *self.event_shape)
        tensors = {name: value.node for name, value in self.values.items() if isinstance(value, Tensor)}
        plain = self.__copy__()
        plain.__dict__.update(zip(tensors, graph.evaluate(list(tensors.values())), strict=True))
        draws = np.asarray(plain._draw(rng, tuple(size)))
        if draws.shape != shape:
            raise ModelError(f"{type(self).__name__} drew shape {draws.shape} when asked for {shape}.")
        return draws.astype(np.int64 if self.support.discrete else np.float64, copy=False)

    @property
    def observable(self) -> Any:
        """The support, less any end at which the density is zero or infinite, where data cannot lie."""
        return self.support

    @property
    def can_draw(self) -> bool:
        """Whether it has draws, and so is known to be normalised. A subclass may know better."""
        components = (part for _, part, _ in self._parts() if isinstance(part, Distribution))
        return type(self)._draw is not Distribution._draw and all(part.can_draw for part in components)

    @property
    def has_density(self) -> bool:
        """Whether it has `logp`. A truncation can be drawn from with the CDF alone."""
        components = (part for _, part, _ in self._parts() if isinstance(part, Distribution))
        return type(self)._logp is not Distribution._logp and all(part.has_density for part in components)

    def typical(self) -> Tensor | None:
        """A central point, of this distribution's shape, or None if it names none."""
        point = self._typical()
        if point is None:
            return None
        return Tensor(graph.broadcast(graph.cast(to_node(point), graph.FLOAT), self.shape))

    def log_density(self, x: Node, in_support: bool = False) -> Node:
        """`logp` on a node. With `in_support` the caller vouches for the value, which is then not checked."""
        x, rank = graph.cast(x, graph.FLOAT), self.event_rank
        batch = without_last(x.shape, rank)
        event = x.shape[len(batch) :]
        if len(event) != rank or self._event not in (None, event):
            wanted = f"{rank} axes" if self._event is None else f"shape {self._event}"
            raise ModelError(f"An event of {type(self).__name__} has {wanted}, but the value has {x.shape}.")
        shape = graph.broadcast_shapes(batch, self.batch_shape)
        settled = self if self.has_shape else self.with_shape(shape + event)
        valid = settled.valid() if in_support else settled.valid() & settled.support.check(x)
        return graph.broadcast(ops.select(valid, to_node(settled._logp(Tensor(x))), -math.inf), shape)

    def valid(self) -> Node:
        """Whether the symbolic arguments are valid. The constant ones were checked at the start."""
        valid = graph.literal(True)
        for name, value in self.values.items():
            constraint = self.arguments[name]
            if isinstance(constraint, Constraint) and not value.node.constant:
                valid &= constraint.quick_check(value.node)
        for condition in map(to_node, self._conditions().values()):
            valid = valid if condition.constant else valid & condition
        return valid

    def _tail(self, x: Node, formula: Callable[[Tensor], Value], before: float, after: float) -> Node:
        support = self.support
        if not isinstance(support, Interval):
            raise ModelError(f"{type(self).__name__} has no CDF, since its values are not scalars.")
        x = ops.floor(x) if support.discrete else graph.cast(x, graph.FLOAT)
        below = x < support.lower if support.closed[0] else x <= support.lower
        value = ops.select(x >= support.upper, after, ops.select(below, before, to_node(formula(Tensor(x)))))
        shape = graph.broadcast_shapes(x.shape, self.batch_shape)
        return graph.broadcast(ops.select(self.valid(), value, -math.inf), shape)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of shape {self.shape if self.has_shape else '(not yet known)'}>"


class WithTails(Distribution):
    """A distribution that works out both log tails, each of which is accurate only where it is the smaller."""

    def _tails(self, x: Tensor) -> tuple[Value, Value]:
        raise NotImplementedError

    def _logcdf(self, x: Tensor) -> Value:
        return from_smaller(*self._tails(x))

    def _logccdf(self, x: Tensor) -> Value:
        return from_smaller(*reversed(self._tails(x)))
