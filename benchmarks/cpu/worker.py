"""A process of its own for each measurement, so that no library meets another's threads, memory or caches."""

import importlib
import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self
from unittest import mock

from benchmarks.cpu.contenders import CONTENDERS, Contender, Job


class WorkerError(Exception):
    """The task raised an exception, or its process died."""


class OverTime(WorkerError):
    """A `Stopwatch` in the task passed its limit."""


def environment(contender: Contender, folder: Path) -> dict[str, str]:
    """The variables that put every compile cache in `folder`."""
    caches = {
        "PYXMC_BACKEND": "auto",
        "PYXMC_CACHE_DIR": str(folder / "pyxmc"),
        "NUMBA_CACHE_DIR": str(folder / "numba"),
        "PYTENSOR_FLAGS": f"base_compiledir={folder / 'pytensor'}",
        "JAX_ENABLE_COMPILATION_CACHE": "false",
        "JAX_PLATFORMS": "cpu",
    }
    # Chains already fill the cores, and a peer is slower if BLAS starts threads too. We must see to that ourselves.
    threads = dict.fromkeys(["OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    return caches if contender.ours else caches | threads


class Worker:
    """Runs the generator `task(*arguments)`, one step for each `next`. Between steps its process is idle."""

    def __init__(
        self, variables: Mapping[str, str], task: Callable[..., Iterator[Any]], *arguments: Any
    ) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, other_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(other_end, task, arguments))
        with mock.patch.dict(os.environ, variables):
            self._process.start()
        other_end.close()

    def __next__(self) -> Any:
        try:
            self._connection.send(None)
            answer = self._connection.recv()
        except (EOFError, OSError):
            self._process.join()
            code = self._process.exitcode
            self.close()
            raise OverTime if code == -signal.SIGALRM else WorkerError(f"exit code {code}") from None
        if isinstance(answer, WorkerError):
            self.close()
            raise answer
        return answer

    def close(self) -> None:
        """End the process and those that it started, such as CmdStan's chains."""
        if self._connection.closed:
            return
        assert self._process.pid is not None
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.join()
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def compile_then_sample(name: str, job: Job, seeds: range) -> Iterator[Any]:
    """A task that yields a contender's compile time, and then the `Draws` of each seed."""
    contender = CONTENDERS[name]
    module = importlib.import_module(f"benchmarks.cpu.contenders.with_{contender.library}")
    sample, seconds = module.prepare(job, **contender.options)
    yield seconds
    yield from map(sample, seeds)


def _serve(connection: Connection, task: Callable[..., Iterator[Any]], arguments: tuple[Any, ...]) -> None:
    os.setpgid(0, 0)
    steps = task(*arguments)
    with suppress(EOFError):
        while True:
            connection.recv()
            try:
                connection.send(next(steps))
            except Exception as error:
                traceback.print_exc()
                connection.send(WorkerError(f"{type(error).__name__}: {error}".splitlines()[0]))
