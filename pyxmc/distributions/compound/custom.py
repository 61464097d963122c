"""A distribution made from a user's functions."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.distributions import constraints
from pyxmc.distributions.arguments import broadcasts_to, common_batch, first_failure, shown, without_last
from pyxmc.distributions.base import Distribution
from pyxmc.errors import ModelError
from pyxmc.graph import Shape
from pyxmc.math.tensor import Tensor, Value, as_tensor

type UserFunction = Callable[..., Any] | None

_AXES = r"\((?:\w+(?:,\w+)*)?\)"


def _parse(signature: str, count: int) -> tuple[list[list[str]], list[str]]:
    """The names of the axes of each parameter and of the value, from NumPy's notation."""
    text = signature.replace(" ", "")
    groups = [re.findall(r"\w+", group) for group in re.findall(_AXES, text)]
    if not re.fullmatch(f"({_AXES}(,{_AXES})*)?->{_AXES}", text) or len(groups) != count + 1:
        raise ModelError(
            f"CustomDist's signature {signature!r} must name the axes of its {count} parameters and of its "
            "value, as '(n),()->(n)' does for a vector and a scalar that give a vector."
        )
    return groups[:-1], groups[-1]


class CustomDist(Distribution):
    """A distribution given by functions, which are written with `px.math` except for `random`.

    Parameters
    ----------
    *dist_params
        The values that the functions are passed.
    logp, logcdf, logccdf
        Each is `f(value, *dist_params)`, and gives one result for each value; it does not sum them.
    random
        `random(*dist_params, rng=, size=)` gives NumPy draws of shape `size`, then the value's own axes. The
        parameters may have gained leading axes, and broadcast against `size`.
    support
        A constraint, such as `px.constraints.positive`. The default is all reals, or all whole numbers for
        an integer `dtype`.
    support_point
        `support_point(None, size, *dist_params)` gives a point where sampling starts.
    signature, ndims_params, ndim_supp
        For parameters or values that are not scalars: their axes as in `"(n),()->(n)"`, or else their ranks.

    Examples
    --------
    >>> waiting = px.CustomDist.dist(
    ...     2.0, logp=lambda x, rate: px.math.log(rate) - rate * x, support=px.constraints.positive
    ... )
    >>> waiting.logp([-1, 1]).round(4).tolist()
    [-inf, -1.3069]
    """

    def _parameters(
        self,
        *dist_params: Value,
        dist: None = None,
        random: UserFunction = None,
        logp: UserFunction = None,
        logcdf: UserFunction = None,
        logccdf: UserFunction = None,
        support: constraints.Constraint | None = None,
        support_point: UserFunction = None,
        ndim_supp: int | None = None,
        ndims_params: Sequence[int] | None = None,
        signature: str | None = None,
        dtype: Any = "floatX",
    ) -> Mapping[str, Value]:
        if dist is not None:
            raise ModelError("CustomDist does not derive a density from dist=. Give it logp= and random=.")
        self._functions = {"random": random, "logp": logp, "logcdf": logcdf, "logccdf": logccdf}
        self._support_point = support_point
        parameters = {f"parameter {k}": as_tensor(value) for k, value in enumerate(dist_params, 1)}
        self._given_event: Shape | None = None
        if signature is not None:
            ndims_params, ndim_supp = self._read_signature(signature, list(parameters.values()))
        ranks = [0] * len(parameters) if ndims_params is None else list(ndims_params)
        if len(ranks) != len(parameters):
            raise ModelError(f"CustomDist has {len(parameters)} parameters but ndims_params = {ranks}.")
        self.arguments = {
            name: constraints.array(constraints.extended_real, rank)
            for name, rank in zip(parameters, ranks, strict=True)
        }
        self._require_broadcasting(parameters)
        if support is None:
            whole = dtype != "floatX" and np.dtype(dtype).kind in "biu"
            support = constraints.integer if whole else constraints.real
        elif not isinstance(support, constraints.Constraint):
            raise ModelError(
                f"CustomDist's support takes one of px.constraints, such as positive, not {support!r}."
            )
        self.support = constraints.array(support, max((ndim_supp or 0) - support.event_rank, 0))
        return parameters

    def _read_signature(self, signature: str, parameters: Sequence[Tensor]) -> tuple[list[int], int]:
        inputs, output = _parse(signature, len(parameters))
        lengths: dict[str, int] = {}
        for names, parameter in zip(inputs, parameters, strict=True):
            for name, length in zip(reversed(names), reversed(parameter.shape), strict=False):
                if lengths.setdefault(name, length) != length:
                    raise ModelError(f"CustomDist's axis {name} has lengths {lengths[name]} and {length}.")
        if all(name in lengths for name in output):
            self._given_event = tuple(lengths[name] for name in output)
        return [len(names) for names in inputs], len(output)

    def _require_broadcasting(self, parameters: Mapping[str, Tensor]) -> None:
        batches = {k: without_last(p.shape, self.arguments[k].event_rank) for k, p in parameters.items()}
        try:
            common_batch("CustomDist", batches)
        except ModelError as error:
            raise ModelError(f"{error} Declare vectors and matrices with signature=.") from None

    def _event_shape(self) -> Shape | None:
        return (self._given_event or None) if self.event_rank else ()

    @property
    def can_draw(self) -> bool:
        return self._functions["random"] is not None

    @property
    def has_density(self) -> bool:
        return self._functions["logp"] is not None

    def _call(self, name: str, *first: Value, **keywords: Any) -> Any:
        if (function := self._functions[name]) is None:
            raise ModelError(f"This needs the CustomDist's {name}, which was not given. Pass {name}=.")
        return function(*first, *(getattr(self, parameter) for parameter in self.arguments), **keywords)

    def _for_each_value(self, name: str, x: Tensor) -> Tensor:
        result, values = as_tensor(self._call(name, x)), without_last(x.shape, self.event_rank)
        wanted = graph.broadcast_shapes(values, self.batch_shape)
        # A sum over the values, if it were broadcast back over them, would count each many times.
        if not broadcasts_to(result.shape, wanted) or not broadcasts_to(values, result.shape):
            raise ModelError(
                f"CustomDist's {name} gave shape {result.shape}, not {wanted}. It must give one result for "
                "each value, without summing them. If a value is a vector, say so with ndim_supp=1."
            )
        return result

    def _logp(self, x: Tensor) -> Value:
        return self._for_each_value("logp", x)

    def _logcdf(self, x: Tensor) -> Value:
        return self._for_each_value("logcdf", x)

    def _logccdf(self, x: Tensor) -> Value:
        return (
            super()._logccdf(x) if self._functions["logccdf"] is None else self._for_each_value("logccdf", x)
        )

    def _draw(self, rng: np.random.Generator, size: Shape) -> Any:
        draws = np.asarray(self._call("random", rng=rng, size=size))
        if self.support.discrete and draws.dtype.kind == "f":
            whole = constraints.integer.contains(draws)
            if not whole.all():
                raise ModelError(
                    f"This CustomDist is discrete, but its random gave {shown(draws[first_failure(whole)])}. "
                    "Return whole numbers, or give it a continuous support."
                )
        return draws

    def _typical(self) -> Value:
        if self._support_point is None:
            return None
        return self._support_point(None, self.batch_shape, *self.values.values())
