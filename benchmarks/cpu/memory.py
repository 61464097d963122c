"""Our peak memory on a large logistic regression."""

import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import pyxmc as px
from benchmarks.cpu import cases
from benchmarks.cpu.contenders import CHAINS, CONTENDERS
from benchmarks.cpu.contenders.with_pyxmc import import_everything
from benchmarks.cpu.results import Memory, Results
from benchmarks.cpu.settings import Settings
from benchmarks.cpu.worker import Worker, environment
from benchmarks.process_memory import peak_bytes, resident_bytes

COLUMNS = 20


def measure(results: Results, settings: Settings) -> Iterator[str]:
    rows = 10_000 if settings.small else 1_000_000
    with (
        tempfile.TemporaryDirectory(prefix="pyxmc-benchmark-") as folder,
        Worker(environment(CONTENDERS["pyxmc"], Path(folder)), _sample, rows, settings.cores) as worker,
    ):
        data, peak = next(worker)
    results.memory = [Memory(results.invocation, rows, COLUMNS, data, peak)]
    yield f"memory: {peak / data:.2f} times the data"


def _sample(rows: int, cores: int) -> Iterator[tuple[int, int]]:
    """The bytes of data, and the peak beyond the imports. That includes the user's arrays, and compiling."""
    import_everything()
    warnings.simplefilter("ignore", px.ConvergenceWarning)
    imports = resident_bytes()
    case = cases.logistic(rows, COLUMNS)
    px.sample(case.model(), 20, tune=40, max_treedepth=3, chains=CHAINS, cores=cores, seed=1, progress=False)
    yield sum(array.nbytes for array in case.data().values()), peak_bytes() - imports
