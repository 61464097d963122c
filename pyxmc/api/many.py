"""`px.sample_many`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pyxmc.api.progress import Bar
from pyxmc.api.runs.driver import Driver
from pyxmc.api.runs.relaying import repeat_warnings
from pyxmc.api.runs.request import Request
from pyxmc.api.runs.workers import Reply, Workers, attempt, cancel, reply_of
from pyxmc.api.sampling import request_of
from pyxmc.errors import CheckpointError, ModelError, SamplingError, WorkerLostError
from pyxmc.inference.options import checked_seed
from pyxmc.modelling import Model
from pyxmc.modelling.blame import warn

if TYPE_CHECKING:
    import xarray as xr


def sample_many(
    models: Iterable[Model],
    draws: int = 1000,
    *,
    seed: int | Sequence[int] | None = None,
    progress: bool = True,
    checkpoint: str | os.PathLike[str] | None = None,
    executor: Any = None,
    **options: Any,
) -> list[xr.DataTree | Exception]:
    """Sample each of several models, one after another or as a task each.

    Parameters
    ----------
    models
        The models, each with its data.
    draws, **options
        As for `px.sample`, for every model. With an executor, `cores` is 1 by default.
    seed
        One for each model; or one from which a seed for each is made, so that the fits are independent.
        A fit's own is in its attrs.
    progress
        Whether a bar counts the models.
    checkpoint
        A folder for a checkpoint of each model, which workers must be able to reach.
    executor
        A Dask ``Client`` or a ``concurrent.futures`` executor. It changes no draw.

    Returns
    -------
    list
        The fits, in the order of the models. Where a model failed, its exception stands in its place, and there is
        a warning. So it does for each model that Ctrl-C left without a fit.

    Examples
    --------
    >>> @px.model
    ... def mean(y):
    ...     px.Normal("y", px.Normal("mu", 0, 10), 1, observed=y)
    >>> fits = px.sample_many([mean([4.2, 5.1, 5.7]), mean([-2.1, -1.9])], seed=1)
    >>> [round(float(fit.posterior["mu"].mean())) for fit in fits]
    [5, -2]
    """
    if isinstance(models, Mapping) or not isinstance(models, Iterable):
        raise ModelError(f"sample_many takes a list of models, but got a {type(models).__name__}.")
    shared = request_of(None, draws, options | {"progress": False})
    requests = _requests(list(models), shared, seed, checkpoint)
    workers = None if executor is None else Workers(executor)
    replies: dict[int, Reply] = {}
    bar, total = Bar(), len(requests)

    def show() -> None:
        if progress:
            bar.show("Sampling models", total, lambda: len(replies))

    try:
        if workers is None:
            _in_turn(requests, replies, show)
        else:
            _on_workers(workers, requests, replies, show)
    except KeyboardInterrupt:
        if not replies:
            raise
    finally:
        bar.end(total if len(replies) == total else None)
    return _results(replies, total)


def _requests(
    models: list[Model], shared: Request, seed: Any, folder: str | os.PathLike[str] | None
) -> list[Request]:
    """A setting that is wrong for all is refused at once."""
    if isinstance(seed, list | tuple | range | np.ndarray):
        if len(seeds := list(seed)) != len(models):
            raise SamplingError(f"There are {len(models)} models, but seed has {len(seeds)} entries.")
    else:
        first = checked_seed(seed)
        states = (
            np.random.SeedSequence(first, spawn_key=(k,)).generate_state(1, np.uint64)
            for k in range(len(models))
        )
        # A checkpoint knows its seed. Without one, tasks must differ, or an executor may run one for all.
        stored = seed is None and folder is not None
        seeds = [None if stored else int(state[0]) >> 1 for state in states]
    if shared.var_names is not None and not isinstance(shared.var_names, str):
        shared = replace(shared, var_names=list(shared.var_names))
    requests = [replace(shared, model=model, seed=own) for model, own in zip(models, seeds, strict=True)]
    for request in requests:
        request.options()
    if folder is None:
        return requests
    try:
        (place := Path(folder).expanduser().absolute()).mkdir(exist_ok=True)
    except (OSError, TypeError) as error:
        raise CheckpointError(
            f"For sample_many, checkpoint must be a folder, but {folder!r} fails: {error}"
        ) from error
    return [replace(request, checkpoint=place / f"{k}.checkpoint") for k, request in enumerate(requests)]


def _fit(request: Request) -> xr.DataTree:
    with Driver(request) as driver:
        return driver.advance()


def _in_turn(requests: list[Request], replies: dict[int, Reply], show: Callable[[], None]) -> None:
    for k, request in enumerate(requests):
        reply = replies[k] = attempt(_fit, request)
        if reply.error is None and reply.value.attrs.get("interrupted"):
            return
        show()


def _on_workers(
    workers: Workers, requests: list[Request], replies: dict[int, Reply], show: Callable[[], None]
) -> None:
    waiting: dict[Future[Any], int] = {}
    try:
        for k, request in enumerate(requests):
            # A worker has an environment of its own.
            sent = replace(request, cores=request.cores or 1, backend=request.named_backend)
            try:
                waiting[workers.submit(_fit, workers.share(sent))] = k
            except (ModelError, WorkerLostError) as error:
                replies[k] = Reply(None, error, [])
        while waiting:
            for future in workers.finished(waiting):
                replies[waiting.pop(future)] = reply_of(future)
            show()
    finally:
        cancel(waiting)


def _results(replies: dict[int, Reply], total: int) -> list[xr.DataTree | Exception]:
    results: list[xr.DataTree | Exception] = []
    for k in range(total):
        if (reply := replies.get(k)) is None:
            results.append(SamplingError("Sampling was interrupted before this model had a fit."))
            continue
        repeat_warnings(reply.warnings, f"models[{k}]: ")
        if reply.error is not None:
            warn(
                f"models[{k}] failed, and its error is in its place. {type(reply.error).__name__}: {reply.error}"
            )
        results.append(reply.value if reply.error is None else reply.error)
    if len(replies) < total:
        warn(
            f"Sampling was interrupted, so {total - len(replies)} of the {total} models have an error and no fit."
        )
    return results
