"""Derive the polynomials of `pyxmc.math.special`: `python tools/fit_special_functions.py`.

Each is a Chebyshev series, computed with mpmath, cut where the rest is below the rounding of a double, and
written in powers of its variable.
"""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mpmath as mp  # type: ignore[import-untyped, unused-ignore]

type Real = Any

TARGET = Path(__file__).parents[1] / "pyxmc" / "math" / "special" / "coefficients.py"
DIGITS = 60
NODES = 64  # even, so that no node is at the middle of an interval, where some functions are 0 / 0

# Where one approximation hands over to the next, and the centres of the variables.
STIRLING_FROM = 2.5
ERF_BELOW = 0.5
ERFCX_PIVOT = 4.0
ERFINV_TAIL_FROM = 8.0
ERFINV_TAIL_CENTRE = 4.375
BESSEL_LARGE_FROM = 12.0


@dataclass(frozen=True)
class Fit:
    name: str
    meaning: str
    function: Callable[[Real], Real]
    low: Real
    high: Real
    tolerance: float = 1e-16  # relative to the smallest value on the interval


def polynomial(fit: Fit) -> list[float]:
    """The coefficients, lowest power first."""
    middle, radius = (mp.mpf(fit.high) + fit.low) / 2, (mp.mpf(fit.high) - fit.low) / 2
    angles = [mp.pi * (2 * j + 1) / (2 * NODES) for j in range(NODES)]
    values = [fit.function(middle + radius * mp.cos(angle)) for angle in angles]
    series = [2 * mp.fdot(values, [mp.cos(k * angle) for angle in angles]) / NODES for k in range(NODES)]
    series[0] /= 2
    allowance = fit.tolerance * min(map(abs, values))
    while (allowance := allowance - abs(series[-1])) > 0:
        series.pop()
    if len(series) > NODES - 8:
        raise ArithmeticError(f"The series for {fit.name} has not converged. Narrow its interval.")

    def times_variable(p: list[Real]) -> list[Real]:
        return [(lower - middle * same) / radius for lower, same in zip([0, *p[:-1]], p, strict=True)]

    current = [mp.mpf(k == 0) for k in range(len(series))]
    previous, total = times_variable(current), [mp.mpf(0)] * len(series)
    for weight in series:
        total = [t + weight * c for t, c in zip(total, current, strict=True)]
        following = [2 * c - p for c, p in zip(times_variable(current), previous, strict=True)]
        previous, current = current, following
    return [float(coefficient) for coefficient in total]


def digamma_root() -> Real:
    return mp.findroot(mp.digamma, 1.46) - 1


def stirling(s: Real) -> Real:
    x = 1 / mp.sqrt(s)
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


def stirling_slope(s: Real) -> Real:
    x = 1 / mp.sqrt(s)
    return (mp.digamma(x) - mp.log(x) + 0.5 / x) / s


def erfcx(t: Real) -> Real:
    x = ERFCX_PIVOT * (1 + t) / (1 - t)
    return (x + ERFCX_PIVOT) * mp.exp(x * x) * mp.erfc(x)


def erfcx_slope(t: Real) -> Real:
    x = ERFCX_PIVOT * (1 + t) / (1 - t)
    return (x + ERFCX_PIVOT) ** 2 * 2 * (x * mp.exp(x * x) * mp.erfc(x) - 1 / mp.sqrt(mp.pi))


def erfinv_centre(v: Real) -> Real:
    y = mp.sqrt(-mp.expm1(-v - ERFINV_TAIL_FROM / 2))
    return mp.erfinv(y) / y


def erfinv_tail(v: Real) -> Real:
    w = mp.exp(v + ERFINV_TAIL_CENTRE)
    log_complement = -w - mp.log1p(mp.sqrt(-mp.expm1(-w)))
    return mp.findroot(lambda x: mp.log(mp.erfc(x)) - log_complement, mp.sqrt(w)) / mp.sqrt(w)


def bessel(order: int) -> Callable[[Real], Real]:
    return lambda r: mp.besseli(order, 1 / r) * mp.exp(-1 / r) / mp.sqrt(r)


def fits() -> list[Fit]:
    root, stirling_end, bessel_end = digamma_root(), STIRLING_FROM**-2, 1 / BESSEL_LARGE_FROM
    pivoted = "in t = (x - ERFCX_PIVOT) / (x + ERFCX_PIVOT)"
    return [
        Fit(
            "ARCTANH",
            "2 (arctanh(s) - s) / s³, in s², for |s| <= 1/3",
            lambda v: 2 * (mp.atanh(mp.sqrt(v)) / mp.sqrt(v) - 1) / v,
            0,
            1 / 9,
            2e-15,  # it is a twenty-fifth of any sum that it is in
        ),
        Fit("SINE", "sin(π f) / (π f), in f², for |f| <= 1/2", lambda v: mp.sincpi(mp.sqrt(v)), 0, 0.25),
        Fit(
            "GAMMALN",
            "gammaln(2 + f) / f, for |f| <= 1/2",
            lambda f: mp.loggamma(2 + f) / f,
            -0.5,
            0.5,
            4e-16,
        ),
        Fit(
            "DIGAMMA",
            "(1 + f) digamma(1 + f) / (f - DIGAMMA_ROOT), for |f| <= 1/2",
            lambda f: (1 + f) * mp.digamma(1 + f) / (f - root),
            -0.5,
            0.5,
            4e-16,
        ),
        Fit("STIRLING", "x stirling_error(x), in 1 / x²", stirling, 0, stirling_end, 1e-15),
        Fit("STIRLING_SLOPE", "x² stirling_error'(x), in 1 / x²", stirling_slope, 0, stirling_end, 4e-15),
        Fit("ERF", "erf(x) / x, in x²", lambda v: mp.erf(mp.sqrt(v)) / mp.sqrt(v), 0, ERF_BELOW**2),
        Fit("ERFCX", f"(x + ERFCX_PIVOT) erfcx(x), {pivoted}", erfcx, -1, 1, 4e-16),
        Fit("ERFCX_SLOPE", f"(x + ERFCX_PIVOT)² erfcx'(x), {pivoted}", erfcx_slope, -1, 1, 4e-16),
        Fit(
            "ERFINV_CENTRE",
            "erfinv(y) / y, in w - ERFINV_TAIL_FROM / 2, where w = -log(1 - y²)",
            erfinv_centre,
            -ERFINV_TAIL_FROM / 2,
            ERFINV_TAIL_FROM / 2,
        ),
        Fit(
            "ERFINV_TAIL",
            "erfinv(y) / sqrt(w), in log(w) - ERFINV_TAIL_CENTRE, up to the w of the smallest double",
            erfinv_tail,
            mp.log(ERFINV_TAIL_FROM) - ERFINV_TAIL_CENTRE,
            mp.log(745) - ERFINV_TAIL_CENTRE,
            4e-16,
        ),
        Fit("I0_LARGE", "sqrt(x) i0e(x), in 1 / x", bessel(0), 0, bessel_end, 1e-17),
        Fit("I1_LARGE", "sqrt(x) i1e(x), in 1 / x", bessel(1), 0, bessel_end, 1e-17),
    ]


def source() -> str:
    """The text of the module of coefficients."""
    lines = [
        '"""Polynomials, lowest power first. Written by tools/fit_special_functions.py; do not edit."""',
        "",
        f"{STIRLING_FROM = }",
        f"{ERF_BELOW = }",
        f"{ERFCX_PIVOT = }",
        f"{ERFINV_TAIL_FROM = }",
        f"{ERFINV_TAIL_CENTRE = }",
        f"{BESSEL_LARGE_FROM = }",
    ]
    with mp.workdps(DIGITS):
        root = digamma_root()
        lines += [
            "# The f at which digamma(1 + f) is zero, as the sum of two doubles.",
            f"DIGAMMA_ROOT = ({float(root)!r}, {float(root - float(root))!r})",
            "",
            "# fmt: off",
        ]
        for fit in fits():
            numbers = " ".join(f"{coefficient!r}," for coefficient in polynomial(fit))
            rows = textwrap.wrap(numbers, 104, break_on_hyphens=False)
            lines += [f"# {fit.meaning}", f"{fit.name} = (", *(f"    {row}" for row in rows), ")"]
    return "\n".join([*lines, "# fmt: on", ""])


if __name__ == "__main__":
    TARGET.write_text(source(), encoding="utf-8")
