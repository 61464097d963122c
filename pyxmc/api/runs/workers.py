"""Tasks on a Dask `Client` or a `concurrent.futures` executor. A task is pure, so it may be run again."""

from __future__ import annotations

import functools
import pickle
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle

from pyxmc.api.runs.relaying import Heard, hearing_warnings
from pyxmc.api.runs.shipping import pack, unpack
from pyxmc.errors import SamplingError, WorkerLostError
from pyxmc.inference.options import available_cores

SECONDS_BETWEEN_LOOKS = 0.1  # at Ctrl-C and the progress bar, while tasks run


@dataclass(frozen=True)
class Reply:
    value: Any
    error: Exception | None
    warnings: Heard


def attempt(function: Callable[..., Any], *args: Any) -> Reply:
    with hearing_warnings() as heard:
        try:
            return Reply(function(*args), None, heard)
        except Exception as error:
            return Reply(None, error, heard)


class Workers:
    def __init__(self, executor: Any) -> None:
        if isinstance(executor, type) or not callable(getattr(executor, "submit", None)):
            raise SamplingError(
                f"executor must be a Dask Client or a concurrent.futures executor, but it is {executor!r}."
            )
        self._client = executor if hasattr(executor, "get_executor") else None
        self._executor = executor.get_executor(pure=False) if self._client else executor
        self._shares_memory = isinstance(executor, ThreadPoolExecutor)

    def count(self) -> int:
        """How many tasks can run at once, as far as the executor tells."""
        threads = sum(self._client.nthreads().values()) if self._client else 0
        return threads or getattr(self._executor, "_max_workers", None) or available_cores()

    def share(self, job: Any) -> Any:
        """What stands for a job in several tasks. Dask then moves it once, and can make it again if it is lost."""
        if self._shares_memory:
            return job
        return self._client.submit(bytes, pack(job), pure=False) if self._client else pack(job)

    def submit(self, function: Callable[..., Any], shared: Any, *args: Any) -> Future[Any]:
        """Call `function(job, *args)`. If the executor refuses, the future has failed."""
        try:
            if self._shares_memory:
                return self._executor.submit(attempt, function, shared, *args)
            return self._executor.submit(_attempt_elsewhere, function, shared, *args)
        except Exception as error:
            future: Future[Any] = Future()
            future.set_exception(error)
            return future


def reply_of(future: Future[Any]) -> Reply:
    try:
        reply = future.result()
        return pickle.loads(reply) if isinstance(reply, bytes) else reply
    except Exception as error:
        lost = WorkerLostError(f"The executor could not finish a task: {type(error).__name__}: {error}")
        lost.__cause__ = error
        return Reply(None, lost, [])


_unpacked = functools.lru_cache(maxsize=1)(unpack)  # a run's tasks follow one another, and share its gradient


def _attempt_elsewhere(function: Callable[..., Any], parcel: bytes, *args: Any) -> bytes:
    """The reply is pickled here, since one that a pool of processes cannot load would break the whole pool."""
    reply = attempt(lambda: function(_unpacked(parcel), *args))
    if (error := reply.error) is not None:
        note = "On the worker:\n" + "".join(traceback.format_tb(error.__traceback__)).rstrip()
        try:
            error = pickle.loads(cloudpickle.dumps(error))
        except Exception:
            error = SamplingError(f"{type(error).__name__}: {error}")
        error.add_note(note)
        reply = replace(reply, error=error)
    return cloudpickle.dumps(reply)
