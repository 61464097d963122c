"""NumPy references and partial derivatives of the special functions, ahead of their decompositions."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from pyxmc.autodiff import composite
from pyxmc.graph import ops, where
from pyxmc.math.tensor import apply


def _sp(name: str) -> Any:
    def call(*args: Any) -> Any:
        import scipy.special

        return getattr(scipy.special, name)(*args)

    return call


def _op(name: str, reference: Any, *partials: Any, decompose: Any = None, bounded: bool = False) -> Any:
    return composite(name, reference or _sp(name), decompose, *partials, bounded=bounded)


def _public(op: Any) -> Any:
    return lambda *args: apply(op, *args)


def _expit(x: Any) -> Any:
    e = ops.exp(-abs(x))
    return where(x < 0, e, 1.0) / (1.0 + e)


EXPIT = _op("expit", None, lambda y, x: y * EXPIT(-x), decompose=_expit, bounded=True)
SOFTPLUS = _op(
    "softplus",
    lambda x: np.logaddexp(0, x),
    lambda y, x: EXPIT(x),
    decompose=lambda x: where(x > 0, x, 0.0) + ops.log1p(ops.exp(-abs(x))),
)
LOGIT = _op("logit", None, lambda y, p: 1.0 / (p * (1.0 - p)), decompose=lambda p: ops.log(p) - ops.log1p(-p))
LOGADDEXP = _op(
    "logaddexp",
    np.logaddexp,
    lambda y, a, b: EXPIT(where(ops.equal(a, b), 0.0, a - b)),
    lambda y, a, b: EXPIT(where(ops.equal(a, b), 0.0, b - a)),
)
LOG1MEXP = _op(
    "log1mexp",
    lambda x: np.where(x > -0.693, np.log(-np.expm1(x)), np.log1p(-np.exp(x))),
    lambda y, x: -1.0 / ops.expm1(abs(x)),
)
XLOGY = _op("xlogy", None, lambda r, x, y: ops.log(y), lambda r, x, y: ops.scale(x, 1.0 / y))
XLOG1PY = _op("xlog1py", None, lambda r, x, y: ops.log1p(y), lambda r, x, y: ops.scale(x, 1.0 / (1.0 + y)))
LOG1PMX = _op(
    "log1pmx",
    lambda x: np.where(abs(x) < 0.1, -sum((-x) ** k / k for k in range(2, 20)), np.log1p(x) - x),
    lambda y, x: -x / (1.0 + x),
)


@functools.cache
def _polygamma(n: int) -> Any:
    return _op(f"polygamma{n}", lambda x: _sp("polygamma")(n, x), lambda y, x: _polygamma(n + 1)(x))


DIGAMMA = _polygamma(0)
GAMMALN = _op("gammaln", None, lambda y, x: DIGAMMA(x))
GAMMA = _op("gamma", None, lambda y, x: y * DIGAMMA(x))


def _stirling(x: Any) -> Any:
    r = 1 / (x * x)
    series = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r / 1188)))) / x
    return np.where(
        x > 15, series, _sp("gammaln")(x) - ((x - 0.5) * np.log(x) - x + 0.5 * math.log(2 * math.pi))
    )


def _log_poch(a: Any, n: Any) -> Any:
    large = (a - 0.5) * np.log1p(n / a) + n * (np.log(a + n) - 1) + _stirling(a + n) - _stirling(a)
    return np.where((a > 10) & (a + n > 10), large, _sp("gammaln")(a + n) - _sp("gammaln")(a))


STIRLING = _op("stirling_error", _stirling, lambda y, x: DIGAMMA(x) - ops.log(x) + 0.5 / x)
LOG_POCH = _op(
    "log_poch", _log_poch, lambda y, a, n: DIGAMMA(a + n) - DIGAMMA(a), lambda y, a, n: DIGAMMA(a + n)
)
BETALN = _op(
    "betaln",
    lambda a, b: _sp("gammaln")(np.minimum(a, b)) - _log_poch(np.maximum(a, b), np.minimum(a, b)),
    lambda y, a, b: DIGAMMA(a) - DIGAMMA(a + b),
    lambda y, a, b: DIGAMMA(b) - DIGAMMA(a + b),
)
_C, _R = 2 / math.sqrt(math.pi), math.sqrt(2 * math.pi)
ERF = _op("erf", None, lambda y, x: _C * ops.exp(-x * x))
ERFC = _op("erfc", None, lambda y, x: -_C * ops.exp(-x * x))
ERFCX = _op("erfcx", None, lambda y, x: 2.0 * x * y - _C)
NDTR = _op("ndtr", None, lambda y, x: ops.exp(-0.5 * x * x) / _R)
LOG_NDTR = _op("log_ndtr", None, lambda y, x: (2 / _R) / ERFCX(-x * math.sqrt(0.5)))
NDTRI = _op("ndtri", None, lambda y, p: _R * ops.exp(0.5 * y * y))
ERFINV = _op("erfinv", None, lambda y, p: ops.exp(y * y) / _C)
I0E = _op("i0e", None, lambda y, x: I1E(x) - ops.copysign(y, x))
I1E = _op("i1e", None, lambda y, x: I0E(x) - y / x - abs(y))


def _logged(name: str, other: str) -> Any:
    return lambda *args: np.where(
        _sp(name)(*args) < 0.5, np.log(_sp(name)(*args)), np.log1p(-_sp(other)(*args))
    )


def _shape(name: str, other: str, k: int, count: int) -> Any:
    def slope(*args: Any) -> Any:
        at = [_logged(name, other)(*args[:k], args[k] * (1 + h), *args[k + 1 :]) for h in (1e-5, -1e-5)]
        return np.nan_to_num((at[0] - at[1]) / (2e-5 * args[k]))

    op = ops.Elementwise(f"{name}_slope", slope, (ops.FLOAT,) * count)
    return lambda y, *args: op(*args)


def _gd(y: Any, a: Any, x: Any) -> Any:
    return ops.exp(XLOGY(a - 1.0, x) - x - GAMMALN(a) - y)


def _bd(y: Any, a: Any, b: Any, x: Any) -> Any:
    return ops.exp(XLOGY(a - 1.0, x) + XLOG1PY(b - 1.0, -x) - BETALN(a, b) - y)


_G, _B = ("gammainc", "gammaincc"), ("betainc", "betaincc")
LP = _op("log_gammainc", _logged(*_G), _shape(*_G, 0, 2), _gd)
LQ = _op("log_gammaincc", _logged(*_G[::-1]), _shape(*_G[::-1], 0, 2), lambda *v: -_gd(*v))
LI = _op("log_betainc", _logged(*_B), _shape(*_B, 0, 3), _shape(*_B, 1, 3), _bd)
LJ = _op(
    "log_betaincc", _logged(*_B[::-1]), _shape(*_B[::-1], 0, 3), _shape(*_B[::-1], 1, 3), lambda *v: -_bd(*v)
)

expit = sigmoid = invlogit = _public(EXPIT)
softplus = log1pexp = _public(SOFTPLUS)
log_expit = _public(lambda x: -SOFTPLUS(-x))
logit, logaddexp, log1mexp, xlogy, xlog1py, log1pmx = map(
    _public, (LOGIT, LOGADDEXP, LOG1MEXP, XLOGY, XLOG1PY, LOG1PMX)
)
logdiffexp = _public(lambda a, b: a + LOG1MEXP(where(ops.equal(b, -math.inf), b, b - a)))
gammaln, gamma, digamma, betaln, log_poch, stirling_error = map(
    _public, (GAMMALN, GAMMA, DIGAMMA, BETALN, LOG_POCH, STIRLING)
)
erf, erfc, erfcx, ndtr, log_ndtr, ndtri, erfinv = map(
    _public, (ERF, ERFC, ERFCX, NDTR, LOG_NDTR, NDTRI, ERFINV)
)
invprobit, probit = ndtr, ndtri
i0e, i1e = _public(I0E), _public(I1E)
i0, i1 = _public(lambda x: I0E(x) * ops.exp(abs(x))), _public(lambda x: I1E(x) * ops.exp(abs(x)))
log_i0 = _public(lambda x: ops.log(I0E(x)) + abs(x))
log_gammainc, log_gammaincc, log_betainc, log_betaincc = map(_public, (LP, LQ, LI, LJ))
gammainc, gammaincc = _public(lambda a, x: ops.exp(LP(a, x))), _public(lambda a, x: ops.exp(LQ(a, x)))
betainc = _public(lambda a, b, x: ops.exp(LI(a, b, x)))


def polygamma(n: int, x: Any) -> Any:
    return apply(_polygamma(n), x)
