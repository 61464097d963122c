"""The modified Bessel functions of the first kind, of orders 0 and 1."""

from __future__ import annotations

import math

import numpy as np

from pyxmc.autodiff import composite
from pyxmc.graph import Elementwise, Node, ops, where
from pyxmc.math.special import coefficients
from pyxmc.math.special.definitions import (
    Decomposition,
    differentiated,
    from_scipy,
    interpreted,
    mended,
    polynomial,
)
from pyxmc.math.tensor import Value, apply

_TERMS = 28  # of the power series: enough up to BESSEL_LARGE_FROM
_I1_SERIES = [0.5 / (math.factorial(k) * math.factorial(k + 1)) for k in range(_TERMS)]


def _is_large(x: Node) -> Node:
    return abs(x) > coefficients.BESSEL_LARGE_FROM


def _i0_minus_one(x: Node) -> Node:
    q = 0.25 * x * x
    return q * polynomial(q, [1 / math.factorial(k) ** 2 for k in range(1, _TERMS + 1)])


def _i0_part(x: Node) -> Node:
    """I0(x), and over exp(|x|) / sqrt(|x|) where x is large."""
    return where(_is_large(x), polynomial(1.0 / abs(x), coefficients.I0_LARGE), 1.0 + _i0_minus_one(x))


def _i1_part(x: Node) -> Node:
    """I1(x), and over exp(|x|) / sqrt(|x|) where x is large."""
    large = ops.copysign(polynomial(1.0 / abs(x), coefficients.I1_LARGE), x)
    return where(_is_large(x), large, x * polynomial(0.25 * x * x, _I1_SERIES))


def _scaled(part: Node, x: Node) -> Node:
    return part * where(_is_large(x), 1.0 / ops.sqrt(abs(x)), ops.exp(-abs(x)))


def _unscaled_op(name: str, part: Decomposition, slope: Decomposition) -> Elementwise:
    def decompose(x: Node) -> Node:
        size = ops.minimum(abs(x), 1000.0)  # it has overflowed by then
        return part(x) * where(_is_large(x), ops.exp(size) / ops.sqrt(size), 1.0)

    reference = mended(from_scipy(name), lambda _, x: np.isinf(x), decompose)  # SciPy gives NaN there
    return composite(name, reference, decompose, lambda _, x: slope(x))


def _i1_slope(x: Node) -> Node:
    series = [(2 * k + 1) * coefficient for k, coefficient in enumerate(_I1_SERIES)]
    return where(_is_large(x), _I0(x) * (1.0 - _RATIO(x) / x), polynomial(0.25 * x * x, series))


def _log_i0(x: Node) -> Node:
    large = abs(x) + ops.log(_I0E(ops.minimum(abs(x), 1e300)))
    return where(_is_large(x), large, ops.log1p(_i0_minus_one(x)))


# The textbook slopes of the scaled functions cancel for large x; those of the polynomials do not.
_I0E = differentiated("i0e", lambda x: _scaled(_i0_part(x), x), from_scipy("i0e"), bounded=True)
_I1E = differentiated("i1e", lambda x: _scaled(_i1_part(x), x), from_scipy("i1e"), bounded=True)
_I0: Elementwise = _unscaled_op("i0", _i0_part, lambda x: _I1(x))
_I1: Elementwise = _unscaled_op("i1", _i1_part, lambda x: _I1_SLOPE(x))
_I1_SLOPE: Elementwise = differentiated("i1_slope", _i1_slope)
_RATIO = differentiated("i1_over_i0", lambda x: _i1_part(x) / _i0_part(x), bounded=True)
_LOG_I0 = composite("log_i0", interpreted(_log_i0), _log_i0, lambda _, x: _RATIO(x))


def i0(x: Value) -> Value:
    """The modified Bessel function of order 0.

    Examples
    --------
    >>> print(f"{px.math.i0(1.0):.6f}")
    1.266066
    """
    return apply(_I0, x)


def i0e(x: Value) -> Value:
    """`exp(-abs(x)) * i0(x)`, which does not overflow.

    Examples
    --------
    >>> print(f"{px.math.i0e(1000.0):.6f}")
    0.012617
    """
    return apply(_I0E, x)


def i1(x: Value) -> Value:
    """The modified Bessel function of order 1.

    Examples
    --------
    >>> print(f"{px.math.i1(1.0):.6f}")
    0.565159
    """
    return apply(_I1, x)


def i1e(x: Value) -> Value:
    """`exp(-abs(x)) * i1(x)`, which does not overflow.

    Examples
    --------
    >>> print(f"{px.math.i1e(1000.0):.6f}")
    0.012611
    """
    return apply(_I1E, x)


def log_i0(x: Value) -> Value:
    """`log(i0(x))`, accurate for small and for large `x`.

    Examples
    --------
    >>> print(f"{px.math.log_i0(1000.0):.4f}")
    995.6273
    """
    return apply(_LOG_I0, x)
