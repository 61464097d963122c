"""Logarithms of differences and products that would cancel, or be 0 times infinity, as they are written."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pyxmc.autodiff import composite
from pyxmc.graph import Node, evaluate, identity_of, ops, where
from pyxmc.math.special import coefficients
from pyxmc.math.special.definitions import interpreted, polynomial
from pyxmc.math.tensor import Value, apply


def log1p_or_log(near_one: Node, offset: Node, value: Node) -> Node:
    """`log1p(offset)` where `near_one`, else `log(value)`, for one logarithm. `offset` is in [-1/2, 1]."""
    rounded = 1.0 + offset
    return ops.log(where(near_one, rounded, value)) + where(near_one, offset - (rounded - 1.0), 0.0)


def arctanh_remainder(s: Node) -> Node:
    """2 (arctanh(s) - s) for |s| <= 1/3. With s = x / (2 + x), 2 arctanh(s) is log1p(x)."""
    square = s * s
    return s * square * polynomial(square, coefficients.ARCTANH)


def _log1pmx(x: Node) -> Node:
    s = x / (2.0 + x)
    far = ops.log(1.0 + ops.minimum(x, 1e300)) - x
    return where((x > -0.5) & (x < 1.0), arctanh_remainder(s) - x * s, far)


def _log1pmx_slope(_: Node, x: Node) -> Node:
    return where(x > 1.0, 1.0 / (1.0 + x) - 1.0, -x / (1.0 + x))


def _log1mexp(x: Node) -> Node:
    return log1p_or_log(x < -math.log(2), -ops.exp(x), -ops.expm1(x))


def _log1mexp_reference(x: Any) -> Any:
    return np.where(x < -math.log(2), np.log1p(-np.exp(x)), np.log(-np.expm1(x)))


def _weighted(weight: Node, logarithm: Node, argument: Node) -> Node:
    return where(ops.equal(weight, 0.0) & ~ops.is_nan(argument), 0.0, weight * logarithm)


LOG1PMX = composite("log1pmx", interpreted(_log1pmx), _log1pmx, _log1pmx_slope)
LOG1MEXP = composite("log1mexp", _log1mexp_reference, _log1mexp, lambda _, x: -ops.exp(x) / abs(ops.expm1(x)))
# The logarithm stays outside the op, where the identities of `log` and the hoisting of data can reach it.
_WEIGHTED = composite(
    "weighted_logarithm",
    lambda weight, logarithm, argument: np.where(
        (weight == 0) & ~np.isnan(argument), 0.0, weight * logarithm
    ),
    _weighted,
    lambda _, weight, logarithm, argument: logarithm,
    lambda _, weight, logarithm, argument: weight,
    None,
)


@identity_of(_WEIGHTED)
def _plain_product(weight: Node, logarithm: Node, argument: Node) -> Node | None:
    """Where data rule out 0 times infinity, a product, whose scalar factor can then leave a sum over rows."""
    if weight.constant and not logarithm.constant and evaluate([weight])[0].all():
        return weight * logarithm
    if logarithm.constant and not weight.constant and np.isfinite(evaluate([logarithm])[0]).all():
        return weight * logarithm
    return None


def log1pmx(x: Value) -> Value:
    """`log1p(x) - x`, accurate near zero.

    Examples
    --------
    >>> print(f"{px.math.log1pmx(1e-20):.3g}")
    -5e-41
    """
    return apply(LOG1PMX, x)


def log1mexp(x: Value) -> Value:
    """`log(1 - exp(x))` for `x <= 0`, and NaN for positive `x`.

    Examples
    --------
    >>> print(f"{px.math.log1mexp(-1e-20):.4f}")
    -46.0517
    """
    return apply(LOG1MEXP, x)


def logdiffexp(a: Value, b: Value) -> Value:
    """`log(exp(a) - exp(b))` for `a >= b`, and NaN otherwise.

    Examples
    --------
    >>> print(f"{px.math.logdiffexp(1000.0, 999.0):.4f}")
    999.5413
    """
    return apply(lambda a, b: a + LOG1MEXP(where(ops.equal(b, -math.inf), -math.inf, b - a)), a, b)


def xlogy(x: Value, y: Value) -> Value:
    """`x * log(y)`. Where `x` is zero it is zero unless `y` is NaN, and so is its derivative in `y`.

    Examples
    --------
    >>> px.math.xlogy([0.0, 2.0], [0.0, np.e])
    array([0., 2.])
    """
    return apply(lambda x, y: _WEIGHTED(x, ops.log(y), y), x, y)


def xlog1py(x: Value, y: Value) -> Value:
    """`x * log1p(y)`. Where `x` is zero it is zero unless `y` is NaN, and so is its derivative in `y`.

    Examples
    --------
    >>> px.math.xlog1py([0.0, 2.0], [-1.0, 1e-20])
    array([0.e+00, 2.e-20])
    """
    return apply(lambda x, y: _WEIGHTED(x, ops.log1p(y), y), x, y)
