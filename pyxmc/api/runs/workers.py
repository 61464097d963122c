"""Tasks on a Dask `Client` or a `concurrent.futures` executor. A task is pure, so it may be run again."""

from __future__ import annotations

import functools
import pickle
import threading
import traceback
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle

from pyxmc.api.runs.relaying import Heard, hearing_warnings
from pyxmc.api.runs.shipping import pack, unpack
from pyxmc.errors import SamplingError, WorkerLostError
from pyxmc.inference.options import available_cores

_SECONDS_BETWEEN_LOOKS = 0.1  # at Ctrl-C and the progress bar, while tasks run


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
    """It gives Dask's own futures. Those of `Client.get_executor` never end if their result cannot be fetched."""

    def __init__(self, executor: Any) -> None:
        if isinstance(executor, type) or not callable(getattr(executor, "submit", None)):
            raise SamplingError(
                f"executor must be a Dask Client or a concurrent.futures executor, but it is {executor!r}."
            )
        self._executor, self._is_dask = executor, hasattr(executor, "get_executor")
        if self._is_dask and executor.asynchronous:
            raise SamplingError(
                "Sampling waits for its tasks, so give a Dask Client with asynchronous=False."
            )
        # Dask would otherwise hash the arguments of each task.
        self._submit = functools.partial(executor.submit, pure=False) if self._is_dask else executor.submit
        self._shares_memory = isinstance(executor, ThreadPoolExecutor)
        self._news = threading.Event()

    def count(self) -> int:
        """How many tasks can run at once, as far as the executor tells."""
        threads = 0
        if self._is_dask:
            with suppress(Exception):  # the next task will say what is wrong
                threads = sum(self._executor.nthreads().values())
        return threads or getattr(self._executor, "_max_workers", None) or available_cores()

    def share(self, job: Any) -> Any:
        """What stands for a job in several tasks. Dask then moves it once, and can make it again if it is lost."""
        if self._shares_memory:
            return job
        parcel = pack(job)
        try:
            return self._submit(bytes, parcel) if self._is_dask else parcel
        except Exception as error:
            raise _lost(error) from error

    def submit(self, function: Callable[..., Any], shared: Any, *args: Any) -> Future[Any]:
        """Call `function(job, *args)`. If the executor refuses, the future has failed."""
        try:
            future = self._submit(
                attempt if self._shares_memory else _attempt_elsewhere, function, shared, *args
            )
            future.add_done_callback(lambda _: self._news.set())
        except Exception as error:
            future = Future()
            future.set_exception(error)
        return future

    def finished(self, futures: Collection[Future[Any]]) -> list[Future[Any]]:
        """Those that are done, after a short wait if none is.

        `concurrent.futures.wait` would never notice those that a pool has cancelled as it shut down.
        """
        self._news.clear()
        if not any(future.done() for future in futures):
            self._news.wait(_SECONDS_BETWEEN_LOOKS)
        return [future for future in futures if future.done()]


def cancel(futures: Iterable[Future[Any]]) -> None:
    """A task that has begun runs on."""
    for future in futures:
        with suppress(Exception):  # a Dask client that has closed raises
            future.cancel()


def reply_of(future: Future[Any]) -> Reply:
    try:
        reply = future.result()
        return pickle.loads(reply) if isinstance(reply, bytes) else reply
    except Exception as error:
        return Reply(None, _lost(error), [])


def _lost(error: Exception) -> WorkerLostError:
    lost = WorkerLostError(f"The executor could not finish a task: {type(error).__name__}: {error}")
    lost.__cause__ = error
    return lost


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
