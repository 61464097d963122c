"""`px.sample`."""

from __future__ import annotations

import inspect
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from pyxmc.api.runs.driver import Driver
from pyxmc.api.runs.request import Init, Request
from pyxmc.backends import Backend
from pyxmc.modelling import Model

if TYPE_CHECKING:
    import xarray as xr


def sample(
    model: Model,
    draws: int = 1000,
    *,
    tune: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    seed: int | None = None,
    backend: str | Backend | None = None,
    sampler: str = "nuts",
    metric: str = "auto",
    target_accept: float | None = None,
    max_treedepth: int = 10,
    n_steps: int | None = None,
    init: Init = None,
    var_names: Iterable[str] | None = None,
    thin: int = 1,
    rewrites: bool = True,
    device: int | str | None = None,
    layout: str | None = None,
    max_memory: int | float | str | None = None,
    progress: bool = True,
    checkpoint: str | os.PathLike[str] | None = None,
    executor: Any = None,
) -> xr.DataTree:
    """Draw from a model's posterior with NUTS or HMC.

    Ctrl-C returns the draws so far, with a warning. Before the first draw it raises KeyboardInterrupt as usual.

    Parameters
    ----------
    model
        The model, with its data.
    draws, thin
        Each chain makes `draws` draws after warm-up and keeps ``draws // thin`` of them.
    tune
        Draws of warm-up. By default it lasts until it has settled.
    chains, cores
        How many chains, and how many threads may run on the CPU (by default, all cores).
    seed
        From 0 to 2**63 - 1. The draws do not depend on `cores`. By default a new one, kept in the attrs.
    backend
        "numpy", "native", "vulkan", "auto" or a backend object. By default PYXMC_BACKEND, else "auto",
        which takes a GPU only where a count of operations says that it will win.
    sampler, n_steps
        "nuts"; or "hmc", with the number of leapfrog steps in a draw.
    metric
        "diag", "low_rank", "dense", or "auto" to choose by predicted cost.
    target_accept
        The mean acceptance statistic that warm-up aims for. By default 0.8, raised if there are divergences.
    max_treedepth
        A draw of NUTS takes fewer than ``2**max_treedepth`` gradients.
    init
        Starting values by name, for all chains or as a list with an entry for each; "pathfinder"; or an
        earlier fit, whose last draws, metric and step size are the start.
    var_names
        The variables to keep. By default all.
    rewrites
        Whether the model may be rewritten into a faster one with the same posterior.
    device, layout
        For Vulkan: the device's index or part of its name; and "thread", "workgroup" or "staged".
    max_memory
        Bytes, or a string such as "2GB", for the result and the work of making it. By default the machine's
        memory. A run that would not fit is refused before it starts.
    progress
        Whether a run that lasts shows a progress bar.
    checkpoint
        A file to which the run is saved every few seconds. If it exists, the same call goes on from it, and
        gives the draws of an unbroken run. One of another model, data or settings is refused.
    executor
        A Dask ``Client`` or a ``concurrent.futures`` executor. One task warms up, and then batches of chains
        are dealt out. The draws are those of a local run.

    Returns
    -------
    xarray.DataTree
        ArviZ's groups ``posterior``, ``sample_stats``, ``observed_data`` and ``constant_data``.

    Examples
    --------
    >>> with px.Model() as model:
    ...     mu = px.Normal("mu", 0, 10)
    ...     y = px.Normal("y", mu, 1, observed=[4.2, 5.1, 5.7])
    >>> fit = px.sample(model, seed=1)
    >>> fit.posterior["mu"].shape, round(float(fit.posterior["mu"].mean()))
    ((4, 1000), 5)
    """
    with Driver(Request(**locals())) as driver:
        return driver.advance()


def request_of(model: Any, draws: int, options: dict[str, Any]) -> Request:
    """What `sample` would make of these arguments."""
    bound = inspect.signature(sample).bind(model, draws, **options)
    bound.apply_defaults()
    return Request(**bound.arguments)
