"""What ten times the rows, parameters, draws, chains, variables or steps of a Python loop cost. Needs Linux.

Each figure is of one whole `px.sample` call, with tracing and a cold compile, in a process of its own.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import pyxmc as px
from benchmarks.logistic import logistic, simulate
from benchmarks.process_memory import peak_bytes, resident_bytes

CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}
# Shallow trees keep the number of gradients about the same at every size.
SHORT = {"draws": 50, "tune": 50, "chains": 2, "max_treedepth": 4}


@px.model
def effects(y: np.ndarray) -> None:
    scale = px.HalfNormal("scale", 1)
    px.StudentT("y", 4, px.Normal("effect", 0, scale, shape=len(y)), 1, observed=y)


@px.model
def a_variable_each(y: np.ndarray) -> None:
    scale = px.HalfNormal("scale", 1)
    for number, value in enumerate(y):
        px.Normal(f"y{number}", px.Normal(f"effect{number}", 0, scale), 1, observed=value)


@px.model
def python_loop(y: np.ndarray) -> None:
    weight, level, levels = px.Beta("weight", 2, 2), 0.0, []
    for value in y:
        levels.append(level)
        level = level + weight * (value - level)
    px.Normal("y", px.math.stack(levels), 1, observed=y)


def _noise(size: int) -> np.ndarray:
    return np.random.default_rng(size).normal(0, 2, size)


@dataclass(frozen=True)
class Axis:
    smallest: int
    call: Callable[[int], tuple[px.Model, dict[str, Any]]]  # the arguments of `px.sample` at a size


AXES = {
    "rows": Axis(10_000, lambda n: (logistic(*simulate(n)), SHORT)),
    "parameters": Axis(1_000, lambda n: (effects(_noise(n)), SHORT)),
    "draws": Axis(2_000, lambda n: (effects(_noise(20)), SHORT | {"draws": n})),
    "chains": Axis(20, lambda n: (effects(_noise(20)), SHORT | {"chains": n})),
    "variables": Axis(10, lambda n: (a_variable_each(_noise(n)), SHORT)),
    "steps": Axis(100, lambda n: (python_loop(_noise(n)), SHORT)),
}


class Cost(NamedTuple):
    seconds: float
    seconds_a_gradient: float  # the whole call's, shared among its gradients
    megabytes: float  # at the peak, with the data, beyond what a tiny fit left


def measure(axis: str, size: int, backend: str, clock: str, cores: int | None) -> Cost:
    warnings.simplefilter("ignore", px.PyxmcWarning)
    common: dict[str, Any] = {"seed": 1, "backend": backend, "cores": cores, "progress": False}
    # Drivers keep compiled shaders on disk too.
    os.environ.update({"MESA_SHADER_CACHE_DISABLE": "true", "__GL_SHADER_DISK_CACHE": "0"})
    with tempfile.TemporaryDirectory() as os.environ["PYXMC_CACHE_DIR"]:
        px.sample(python_loop(_noise(3)), 10, tune=10, **common)  # for the imports and the device
        before = resident_bytes()
        model, settings = AXES[axis].call(size)
        start = CLOCKS[clock]()
        fit = px.sample(model, **settings, **common)
        seconds = CLOCKS[clock]() - start
    return Cost(seconds, seconds / fit.attrs["gradient_evaluations"], (peak_bytes() - before) / 1e6)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--axis", action="append", choices=AXES, help="by default, all")
    parser.add_argument("--backend", default="native")
    parser.add_argument("--sizes", type=int, default=3, help="how many, each ten times the last")
    parser.add_argument(
        "--clock", choices=CLOCKS, default="wall", help="cpu suits a busy machine, but no GPU"
    )
    parser.add_argument("--cores", type=int)
    options = parser.parse_args(arguments)

    print("Each ratio is to the line above.")
    print(f"{'':<12}{'size':>9}" + "".join(f"{name:>14}{'ratio':>7}" for name in ("s", "s a gradient", "MB")))
    for axis in options.axis or AXES:
        last: Cost | None = None
        for size in (AXES[axis].smallest * 10**power for power in range(options.sizes)):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                task = process.submit(measure, axis, size, options.backend, options.clock, options.cores)
            try:
                cost = task.result()
            except px.BackendError as error:
                print(f"{axis:<12}{size:>9}  refused: {error}")
                break
            ratios = [
                f"{new / old:.1f}" if old > 0 else ""
                for new, old in zip(cost, last or (0, 0, 0), strict=True)
            ]
            cells = "".join(f"{figure:>14.3g}{ratio:>7}" for figure, ratio in zip(cost, ratios, strict=True))
            print(f"{axis:<12}{size:>9}{cells}", flush=True)
            last = cost


if __name__ == "__main__":
    main()
