"""The native value and gradient of a logistic regression, beside hand-written NumPy."""

import argparse
import math
import re
import statistics
import timeit
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import pyxmc as px
from benchmarks.logistic import COLUMNS, PRIOR_SD, logistic, simulate
from pyxmc.backends.native.machine_code import assembly, host_processor

ROWS = 3000

type ValueAndGradient = Callable[[np.ndarray], tuple[float, np.ndarray]]

_PRIOR_CONSTANT = -COLUMNS * math.log(PRIOR_SD * math.sqrt(2 * math.pi))
# Arithmetic on doubles, as x86 spells it: the suffix is "pd" if packed and "sd" if scalar.
_ARITHMETIC = re.compile(r"^\s*v?(?:add|sub|mul|div|sqrt|min|max|fn?m(?:add|sub)\d+)([ps])d\s", re.MULTILINE)


def plain_numpy(design: np.ndarray, outcome: np.ndarray) -> ValueAndGradient:
    """The textbook formulas."""

    def evaluate(beta: np.ndarray) -> tuple[float, np.ndarray]:
        eta = design @ beta
        prior = _PRIOR_CONSTANT - 0.5 * (beta @ beta) / PRIOR_SD**2
        value = outcome @ eta - np.logaddexp(0, eta).sum() + prior
        return value, (outcome - 1 / (1 + np.exp(-eta))) @ design - beta / PRIOR_SD**2

    return evaluate


def tuned_numpy(design: np.ndarray, outcome: np.ndarray) -> ValueAndGradient:
    """One exp and one log a row, no overflow, no arrays of rows allocated, and data-only work done before.

    With e = exp(-|η|) and r = 1 / (1 + e), a row's log likelihood is (y - ½) η - ½ |η| + log r, and its slope
    is (y - ½) - sign(η) (r - ½).
    """
    columns = np.ascontiguousarray(design.T)
    linear = columns @ (outcome - 0.5)
    eta, work, logs = np.empty((3, len(design)))
    ones = np.ones(len(design))  # a BLAS dot product is quicker than `sum`

    def evaluate(beta: np.ndarray) -> tuple[float, np.ndarray]:
        np.dot(beta, columns, out=eta)
        value = 0.5 * np.negative(np.abs(eta, out=work), out=work).dot(ones)
        np.reciprocal(np.add(np.exp(work, out=work), 1.0, out=work), out=work)
        value += np.log(work, out=logs).dot(ones)
        np.copysign(np.subtract(work, 0.5, out=work), eta, out=work)
        shrinkage = beta / PRIOR_SD**2
        value += linear.dot(beta) - 0.5 * shrinkage.dot(beta) + _PRIOR_CONSTANT
        return value, linear - columns.dot(work) - shrinkage

    return evaluate


def require_agreement(contenders: Mapping[str, ValueAndGradient], points: Sequence[np.ndarray]) -> None:
    first, *others = contenders
    for point in points:
        expected = np.hstack(contenders[first](point))
        for name in others:
            found = np.hstack(contenders[name](point))
            np.testing.assert_allclose(found, expected, 1e-11, 1e-10, err_msg=f"{name} differs from {first}")


def median_seconds(calls: Mapping[str, Callable[[], object]], rounds: int, number: int) -> dict[str, float]:
    """The calls take turns, so that a change in the machine's load meets them all."""
    times = [[timeit.timeit(call, number=number) / number for call in calls.values()] for _ in range(rounds)]
    return dict(zip(calls, map(statistics.median, zip(*times, strict=True)), strict=True))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="too few repeats to trust the times")
    rounds, number = (3, 5) if parser.parse_args(arguments).quick else (41, 300)

    data = simulate(ROWS)
    density = px.compile(logistic(*data), backend="native", rewrites=False)
    contenders: dict[str, ValueAndGradient] = {
        "pyxmc native": density.logp_and_grad,
        "tuned NumPy": tuned_numpy(*data),
        "plain NumPy": plain_numpy(*data),
    }
    beta = np.linspace(-0.7, 0.7, COLUMNS)
    with threadpool_limits(1, "blas"):
        require_agreement(contenders, [beta, -10 * beta])
        seconds = median_seconds({name: partial(f, beta) for name, f in contenders.items()}, rounds, number)

    processor = host_processor()
    print(f"Logistic regression, {ROWS} x {COLUMNS}, on {processor.name}: medians of {rounds} rounds")
    for name, time in seconds.items():
        print(f"{name:<14}{time * 1e6:8.1f} us{time / seconds['pyxmc native']:8.2f} x")
    if processor.triple.startswith("x86"):
        kinds = _ARITHMETIC.findall(assembly(density.source(), processor))
        counts = f"{kinds.count('p')} packed, {kinds.count('s')} scalar"
        print(f"f64 arithmetic instructions: {counts} ({processor.width} lanes)")
    else:
        print("Vector instructions are counted only on x86.")


if __name__ == "__main__":
    main()
