"""Derive the polynomials and constants of the elementary functions, and write them into the package.

Run `python tools/elementary_coefficients.py`. With `--check` it only compares, and fails on a difference.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mpmath import mp  # type: ignore[import-untyped]

type Real = Any  # an mpmath number
type Curve = Callable[[Real], Real]

TARGET = Path(__file__).resolve().parent.parent / "pyxmc" / "loops" / "elementary" / "coefficients.py"
GRID_POINTS = 400
MAXIMUM_EXCHANGES = 30


@dataclass(frozen=True)
class Fit:
    """A polynomial for `function` on [low, high]. `weight` turns its error into that of the whole result."""

    name: str
    meaning: str
    function: Curve
    weight: Curve
    low: Real
    high: Real
    terms: int


def fits() -> list[Fit]:
    half_log_two = mp.log(2) / 2 * 1.0001
    log_limit = (3 - 2 * mp.sqrt(2)) ** 2 * 1.0001
    angle_limit = (mp.pi / 4) ** 2 * 1.0001
    return [
        Fit(
            "EXP",
            "exp(r) = 1 + r + r^2 P(r) for |r| <= log(2) / 2",
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: r**2 / mp.exp(r),
            -half_log_two,
            half_log_two,
            10,
        ),
        Fit(
            "EXPM1",
            "expm1(r) = r + r^2 P(r) for |r| <= log(2) / 2",
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: abs(r**2 / mp.expm1(r)),
            -half_log_two,
            half_log_two,
            11,
        ),
        Fit(
            "LOG",
            "2 artanh(s) = 2 s + s^3 P(s^2) for |s| <= 3 - 2 sqrt(2)",
            lambda z: (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z,
            lambda z: z / 2,
            0,
            log_limit,
            7,
        ),
        Fit(
            "LONG_LOG",
            "2 artanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2) for |s| <= 3 - 2 sqrt(2)",
            lambda z: (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2 - 2 * z / 3) / z**2,
            lambda z: z**2 / 2,
            0,
            log_limit,
            8,
        ),
        Fit(
            "SIN",
            "sin(r) = r + r^3 P(r^2) for |r| <= pi/4",
            lambda z: (mp.sinc(mp.sqrt(z)) - 1) / z,
            lambda z: z / mp.sinc(mp.sqrt(z)),
            0,
            angle_limit,
            6,
        ),
        Fit(
            "COS",
            "cos(r) = 1 - r^2 / 2 + r^4 P(r^2) for |r| <= pi/4",
            lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2,
            lambda z: z**2 / mp.cos(mp.sqrt(z)),
            0,
            angle_limit,
            6,
        ),
        Fit(
            "ARCTAN",
            "arctan(t) = t + t^3 P(t^2) for |t| <= tan(pi/8)",
            lambda z: (mp.atan(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
            lambda z: z,
            0,
            mp.tan(mp.pi / 8) ** 2 * 1.0001,
            11,
        ),
    ]


def constants() -> list[tuple[str, str, Sequence[float]]]:
    return [
        ("LOG_TWO", "log(2). A whole number below 2^11 times the first is exact", parts(mp.log(2), [42])),
        ("TWO_THIRDS", "2/3", parts(mp.mpf(2) / 3, [53])),
        ("QUARTER_PI", "pi/4. A whole number below 8 times the first is exact", parts(mp.pi / 4, [50])),
        (
            "HALF_PI",
            "pi/2. A whole number below 2^23 times any but the last is exact",
            parts(mp.pi / 2, [30, 30, 30]),
        ),
        ("TWO_OVER_PI", "2/pi in base 2^52, as far as the largest double needs", words_of_two_over_pi(23)),
    ]


def words_of_two_over_pi(count: int) -> list[float]:
    with mp.workprec(52 * count + 100):
        return [float(int(mp.ldexp(2 / mp.pi, 52 * (k + 1))) % 2**52) for k in range(count)]


def parts(value: Real, widths: Sequence[int]) -> list[float]:
    """Doubles that add up to `value`: one for each of these numbers of bits, and one for what is left."""
    found = []
    for width in [*widths, 53]:
        with mp.workprec(width):
            found.append(float(+value))
        value -= found[-1]
    return found


def solve(fit: Fit) -> tuple[list[float], Real]:
    """The minimax coefficients by Remez's exchange, lowest power first, and their error once rounded."""
    middle, radius = (fit.high + fit.low) / 2, (fit.high - fit.low) / 2
    grid = [middle - radius * mp.cospi(mp.mpf(2 * k + 1) / (2 * GRID_POINTS)) for k in range(GRID_POINTS)]
    points = [(x, fit.function(x), fit.weight(x)) for x in grid]

    def errors_of(coefficients: Sequence[Real]) -> list[Real]:
        return [w * (mp.fsum(c * x**k for k, c in enumerate(coefficients)) - y) for x, y, w in points]

    count = fit.terms + 1
    reference = [(2 * k + 1) * GRID_POINTS // (2 * count + 1) for k in range(count)]
    for _ in range(MAXIMUM_EXCHANGES):
        chosen = [points[position] for position in reference]
        rows = [[*(x**p for p in range(fit.terms)), (-1) ** k / w] for k, (x, _, w) in enumerate(chosen)]
        *solution, level = mp.lu_solve(mp.matrix(rows), mp.matrix([y for _, y, _ in chosen]))
        errors = errors_of(solution)
        if max(map(abs, errors)) <= 1.001 * abs(level):
            rounded = [float(coefficient) for coefficient in solution]
            return rounded, max(map(abs, errors_of(rounded)))
        reference = alternating_peaks(errors, count)
    raise ArithmeticError(f"The fit of {fit.name} did not settle in {MAXIMUM_EXCHANGES} exchanges.")


def alternating_peaks(errors: list[Real], count: int) -> list[int]:
    """The positions of `count` peaks of alternating sign, the highest among them."""
    peaks = [0]
    for position, error in enumerate(errors):
        if (error > 0) != (errors[peaks[-1]] > 0):
            peaks.append(position)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = position
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def table(name: str, comment: str, values: Sequence[float]) -> str:
    return f"# {comment}.\n{name} = (\n" + "".join(f"    {value!r},\n" for value in values) + ")\n"


def source() -> str:
    blocks = [
        '"""Written by tools/elementary_coefficients.py. Polynomials list their lowest power first."""\n'
    ]
    with mp.workprec(300):
        for fit in fits():
            coefficients, error = solve(fit)
            comment = f"{fit.meaning}; relative error 2^{float(mp.log(error, 2)):.1f}"
            blocks.append(table(fit.name, comment, coefficients))
        blocks += [table(*constant) for constant in constants()]
    return "\n".join(blocks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="compare with the file instead of writing it")
    check, text = parser.parse_args().check, source()
    if not check:
        TARGET.write_text(text)
    elif TARGET.read_text() != text:
        sys.exit(f"{TARGET} is not what this script writes. Run it without --check.")


if __name__ == "__main__":
    main()
