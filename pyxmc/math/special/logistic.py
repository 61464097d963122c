"""The logistic function, its logarithm and its inverse."""

from __future__ import annotations

import numpy as np

from pyxmc.autodiff import composite
from pyxmc.graph import Elementwise, Node, ops, where
from pyxmc.math.special.definitions import from_scipy
from pyxmc.math.special.logarithms import arctanh_remainder, log1p_or_log
from pyxmc.math.special.signs import declare_nonnegative
from pyxmc.math.tensor import Value, apply


def _small(x: Node) -> Node:
    """One exponential serves `softplus` and `expit`, at both x and -x."""
    return ops.exp(-abs(x))


def _expit(x: Node) -> Node:
    e = _small(x)
    return where(x < 0, e, 1.0) * (1.0 / (1.0 + e))


def _softplus_parts(x: Node) -> tuple[Node, Node]:
    return where(x < 0, 0.0, x), _small(x)


def _logaddexp_parts(a: Node, b: Node) -> tuple[Node, Node]:
    return where(a < b, b, a), _small(_GAP(a, b))


def _plus_log1p(rest: Node, e: Node) -> Node:
    s = e / (2.0 + e)
    return rest + ops.multiply_add(2.0, s, arctanh_remainder(s))


def _logit(p: Node) -> Node:
    central = abs(p - 0.5) < 1 / 6
    ratio = where(central, 2.0 * p - 1.0, p) / (1.0 - p)
    return log1p_or_log(central, ratio, ratio)


EXPIT: Elementwise = composite("expit", from_scipy("expit"), _expit, lambda y, x: y * EXPIT(-x), bounded=True)
SOFTPLUS = composite(
    "softplus",
    lambda x: np.logaddexp(0.0, x),
    lambda x: _plus_log1p(*_softplus_parts(x)),
    lambda _, x: EXPIT(x),
)
LOGIT = composite("logit", from_scipy("logit"), _logit, lambda _, p: 1.0 / (p * (1.0 - p)))
# a - b, but zero for equal infinities. As an op it keeps its slope at ties, where a select would not.
_GAP = composite(
    "gap",
    lambda a, b: np.where(a == b, 0.0, a - b),
    lambda a, b: where(ops.equal(a, b), 0.0, a - b),
    lambda *_: 1.0,
    lambda *_: -1.0,
)
LOGADDEXP = composite(
    "logaddexp",
    np.logaddexp,
    lambda a, b: _plus_log1p(*_logaddexp_parts(a, b)),
    lambda _, a, b: EXPIT(_GAP(a, b)),
    lambda _, a, b: EXPIT(-_GAP(a, b)),
)
SOFTPLUS.log1p_form, LOGADDEXP.log1p_form = _softplus_parts, _logaddexp_parts
declare_nonnegative(EXPIT, SOFTPLUS)


def expit(x: Value) -> Value:
    """The logistic function, `1 / (1 + exp(-x))`. Also called `sigmoid` and `invlogit`.

    `log(expit(x))`, `log(1 - expit(x))` and `logit(expit(x))` are rewritten to forms that are right in the
    tails.

    Examples
    --------
    >>> px.math.expit([-np.inf, 0.0, np.inf])
    array([0. , 0.5, 1. ])
    """
    return apply(EXPIT, x)


def log_expit(x: Value) -> Value:
    """`log(expit(x))`, which is `-softplus(-x)`.

    Examples
    --------
    >>> print(px.math.log_expit(-1000.0))
    -1000.0
    """
    return apply(lambda x: -SOFTPLUS(-x), x)


def softplus(x: Value) -> Value:
    """`log(1 + exp(x))`. Also called `log1pexp`.

    Examples
    --------
    >>> print(px.math.softplus(1000.0))
    1000.0
    """
    return apply(SOFTPLUS, x)


def logit(p: Value) -> Value:
    """`log(p / (1 - p))`, the inverse of `expit`.

    Examples
    --------
    >>> px.math.logit([0.0, 0.5, 1.0])
    array([-inf,   0.,  inf])
    """
    return apply(LOGIT, p)


def logaddexp(a: Value, b: Value) -> Value:
    """`log(exp(a) + exp(b))`.

    Examples
    --------
    >>> print(f"{px.math.logaddexp(1000.0, 1000.0):.4f}")
    1000.6931
    """
    return apply(LOGADDEXP, a, b)
