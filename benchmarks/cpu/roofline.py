"""How near the logistic gradient comes to the limits of one core."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import pyxmc as px
from benchmarks.cpu import cases, core_limits
from benchmarks.cpu.contenders import CONTENDERS
from benchmarks.cpu.results import Results, Roofline
from benchmarks.cpu.settings import Settings
from benchmarks.cpu.worker import Worker, environment

SHAPES = ((100_000, 32), (3000, 8))


def measure(results: Results, settings: Settings) -> Iterator[str]:
    with (
        tempfile.TemporaryDirectory(prefix="pyxmc-benchmark-") as folder,
        Worker(environment(CONTENDERS["pyxmc"], Path(folder)), _time, results.invocation, settings) as worker,
    ):
        results.rooflines = next(worker)
    for figure in results.rooflines:
        yield f"gradient, {figure.rows} x {figure.columns}: {1e6 * figure.seconds:.1f} us"


def _time(invocation: int, settings: Settings) -> Iterator[list[Roofline]]:
    shapes, seconds = (SHAPES[1:], 0.05) if settings.small else (SHAPES, 1.0)
    yield [_roofline(invocation, rows, columns, seconds) for rows, columns in shapes]


def _roofline(invocation: int, rows: int, columns: int, seconds: float) -> Roofline:
    case = cases.logistic(rows, columns)
    density = px.compile(case.model(), backend="native", rewrites=False)
    point = np.linspace(-0.3, 0.3, density.dim)
    gradient = statistics.median(core_limits.round_seconds(lambda: density.logp_and_grad(point), seconds))
    size = sum(array.nbytes for array in case.data().values())
    reading, multiplying = core_limits.bytes_per_second(size, seconds), core_limits.flops_per_second(seconds)
    return Roofline(invocation, rows, columns, gradient, size, reading, multiplying)
