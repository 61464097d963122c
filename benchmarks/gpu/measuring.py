"""One contender on one row, in a process of its own with empty compile caches."""

import importlib
import signal
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from benchmarks.cpu.worker import OverTime, Worker, WorkerError
from benchmarks.gpu.rows import Row

CONTENDERS: dict[str, tuple[str, dict[str, Any]]] = {
    "vulkan": ("pyxmc", {"backend": "vulkan"}),
    "numpyro": ("numpyro", {}),
    "native": ("pyxmc", {"backend": "native", "cores": 4}),
}
_CACHES = ("PYXMC_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH", "MESA_SHADER_CACHE_DIR", "CUDA_CACHE_PATH")
_JAX = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "JAX_ENABLE_COMPILATION_CACHE": "false"}


def measure(
    row: Row, contender: str, seeds: int, limit: float, settings: Mapping[str, Any]
) -> dict[str, Any]:
    """The compile time and the runs, as far as they got in `limit` seconds, and the reason if they stopped."""
    found: dict[str, Any] = {"row": asdict(row), "runs": []}
    with tempfile.TemporaryDirectory() as folder:
        variables = _JAX | dict.fromkeys(_CACHES, folder)
        with Worker(variables, _compile_then_sample, row, contender, seeds, limit, settings) as worker:
            try:
                found["compile_seconds"] = next(worker)
                for _ in range(seeds):
                    found["runs"].append(next(worker))
            except WorkerError as error:
                found["failure"] = f"over {limit:.0f} s" if isinstance(error, OverTime) else str(error)
    return found


def _compile_then_sample(
    row: Row, contender: str, seeds: int, limit: float, settings: Mapping[str, Any]
) -> Iterator[Any]:
    signal.setitimer(signal.ITIMER_REAL, limit)
    library, options = CONTENDERS[contender]
    module = importlib.import_module(f"benchmarks.gpu.with_{library}")
    sample, seconds = module.prepare(row, **options, **settings)
    yield seconds
    for seed in range(1, seeds + 1):
        yield asdict(sample(seed))
