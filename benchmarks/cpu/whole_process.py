"""Eight schools, from the start of Python to a DataTree, with empty caches."""

import compileall
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyxmc as px
from benchmarks.cpu.contenders import CONTENDERS, STAN_PROGRAMS
from benchmarks.cpu.contenders.stopwatch import Stopwatch
from benchmarks.cpu.ratios import PROCESS_PEERS
from benchmarks.cpu.results import Results, Timing
from benchmarks.cpu.settings import LONG_SECONDS, Settings
from benchmarks.cpu.worker import OverTime, Worker, WorkerError, environment

SCRIPTS = Path(__file__).parent / "eight_schools"
# posteriordb's mean of mu, and about eight times the Monte Carlo error of one run.
MEAN, TOLERANCE = 4.41, 0.5


def measure(results: Results, names: Sequence[str], settings: Settings) -> Iterator[str]:
    libraries = list(dict.fromkeys(CONTENDERS[name].library for name in names))
    if not settings.small:
        for folder in (sysconfig.get_path("purelib"), *px.__path__):
            compileall.compile_dir(folder, quiet=2)
    timings = results.whole_process
    timings |= {library: Timing(results.invocation) for library in libraries}
    for _ in range(settings.seeds):
        for library in [library for library in libraries if _wants_another(library, timings, settings)]:
            timing = timings[library]
            with (
                tempfile.TemporaryDirectory(prefix="pyxmc-benchmark-") as folder,
                Worker(
                    environment(CONTENDERS[library], Path(folder)), _run, library, folder, settings
                ) as worker,
            ):
                try:
                    timing.seconds.append(next(worker))
                except WorkerError as error:
                    timing.stopped = settings.over_time if isinstance(error, OverTime) else f"error ({error})"
            yield f"whole process, {library}: {timing.stopped or f'{timing.seconds[-1]:.2f} s'}"


def _wants_another(library: str, timings: dict[str, Timing], settings: Settings) -> bool:
    timing = timings[library]
    peers = [time for name in PROCESS_PEERS if name in timings for time in timings[name].seconds]
    if timing.stopped or library == "pyxmc" or not (timing.seconds and peers):
        return not timing.stopped
    return timing.seconds[0] <= max(LONG_SECONDS, settings.far_behind * min(peers))


def _run(library: str, folder: str, settings: Settings) -> Iterator[float]:
    shutil.copy(STAN_PROGRAMS / "eight_schools_noncentered.stan", folder)
    variables = os.environ | {"PYTHONPATH": str(Path(px.__file__).parent.parent)}
    command = [sys.executable, str(SCRIPTS / f"with_{library}.py")]
    with Stopwatch(settings.limit) as watch:
        process = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(f"exit code {process.returncode}\n{process.stderr}")
    kind, mean = process.stdout.split()[-2:]
    if not (kind == "DataTree" and abs(float(mean) - MEAN) < TOLERANCE):
        raise RuntimeError(f"the script gave a {kind} in which the mean of mu is {mean}")
    yield watch.seconds
