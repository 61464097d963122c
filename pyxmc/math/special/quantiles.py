"""The inverses of the error function and of the normal distribution function."""

from __future__ import annotations

import math

from pyxmc.autodiff import composite
from pyxmc.graph import Node, ops, where
from pyxmc.math.special import coefficients
from pyxmc.math.special.definitions import from_scipy, polynomial
from pyxmc.math.tensor import Value, apply


def _inverse(y: Node, one_minus_square: Node) -> Node:
    """erfinv(y). In the tails y has rounded to ±1, and 1 - y² holds the digits."""
    w = -ops.log(one_minus_square)
    centre = y * polynomial(w - coefficients.ERFINV_TAIL_FROM / 2, coefficients.ERFINV_CENTRE)
    variable = ops.log(ops.minimum(w, 745.0)) - coefficients.ERFINV_TAIL_CENTRE
    tail = ops.copysign(ops.sqrt(w) * polynomial(variable, coefficients.ERFINV_TAIL), y)
    return where(w < coefficients.ERFINV_TAIL_FROM, centre, tail)


_ERFINV = composite(
    "erfinv",
    from_scipy("erfinv"),
    lambda y: _inverse(y, (1.0 - y) * (1.0 + y)),
    lambda x, _: 0.5 * math.sqrt(math.pi) * ops.exp(x * x),
)
_NDTRI = composite(
    "ndtri",
    from_scipy("ndtri"),
    lambda p: math.sqrt(2) * _inverse(2.0 * p - 1.0, 4.0 * p * (1.0 - p)),
    lambda x, _: math.sqrt(2 * math.pi) * ops.exp(0.5 * x * x),
)


def erfinv(y: Value) -> Value:
    """The inverse of `erf`.

    Examples
    --------
    >>> print(f"{px.math.erfinv(0.5):.6f}")
    0.476936
    """
    return apply(_ERFINV, y)


def ndtri(p: Value) -> Value:
    """The inverse of `ndtr`: the quantiles of the standard normal. Also called `probit`.

    Examples
    --------
    >>> print(f"{px.math.ndtri(0.975):.4f}")
    1.9600
    """
    return apply(_NDTRI, p)
