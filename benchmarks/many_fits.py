"""Whether memory grows over 1,000 fits in one process. Needs Linux."""

import argparse
import gc
import multiprocessing
import os
import tempfile
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import numpy as np

import pyxmc as px
from benchmarks.process_memory import resident_bytes

REPORTS = 5


@px.model
def counts(group: np.ndarray, count: np.ndarray, prior_scale: float) -> None:
    scale = px.HalfNormal("scale", prior_scale)
    effect = px.Normal("effect", 0, scale, shape=4)
    px.Poisson("count", log_mu=effect[group], observed=count)


def simulated(seed: int, rows: int = 30, prior_scale: float = 1.0) -> px.Model:
    rng = np.random.default_rng(seed)
    return counts(rng.integers(4, size=rows), rng.poisson(2, rows), prior_scale)


_the_one = cache(simulated)

CASES: dict[str, Callable[[int], px.Model]] = {
    "same": lambda number: _the_one(0),
    "data": simulated,
    # The prior's scale is a literal, so each of these is compiled.
    "models": lambda number: simulated(number, 10 + number % 20, 1 + number / 1000),
}


def measure(case: str, fits: int, backend: str) -> list[tuple[int, int, int, int]]:
    """The fits so far, the resident bytes, Python's objects and the threads, after each fifth of the fits."""
    warnings.simplefilter("ignore", px.ConvergenceWarning)
    rows = []
    with tempfile.TemporaryDirectory() as os.environ["PYXMC_CACHE_DIR"]:
        for number in range(1, fits + 1):
            model = CASES[case](number)
            px.sample(model, 50, tune=50, chains=2, cores=2, seed=number, backend=backend, progress=False)
            if number % (fits // REPORTS) == 0:
                gc.collect()
                rows.append((number, resident_bytes(), len(gc.get_objects()), threading.active_count()))
    return rows


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=CASES, help="one model, new data, or new models")
    parser.add_argument("--backend", default="native")
    parser.add_argument("--fits", type=int, default=1000)
    options = parser.parse_args(arguments)
    if options.fits < REPORTS:
        parser.error(f"--fits must be at least {REPORTS}")
    print(f"{'case':<8}{'fits':>6}{'MB':>9}{'ratio':>8}{'objects':>10}{'threads':>9}")
    for case in options.case or CASES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            rows = process.submit(measure, case, options.fits, options.backend).result()
        for fits, resident, objects, threads in rows:
            ratio = resident / rows[0][1]
            print(
                f"{case:<8}{fits:>6}{resident / 1e6:>9.1f}{ratio:>8.3f}{objects:>10}{threads:>9}", flush=True
            )


if __name__ == "__main__":
    main()
