"""`px.stream`."""

from __future__ import annotations

import math
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

from pyxmc.api.runs.driver import Driver
from pyxmc.api.sampling import request_of
from pyxmc.inference.options import require_whole
from pyxmc.modelling import Model

if TYPE_CHECKING:
    import xarray as xr

_FEWEST_FITS = 10
_SECONDS_BETWEEN_FITS = 2.0


def stream(
    model: Model, draws: int = 1000, *, every: int | None = None, **options: Any
) -> Generator[xr.DataTree, None, None]:
    """Sample, and yield the fit so far. The last fit is the one that `px.sample` returns.

    The chains wait while you hold a fit, and stop when you leave the loop. Only the last fit is checked for
    convergence. The others share its memory, so they are read-only.

    Parameters
    ----------
    model, draws, **options
        As for `px.sample`, but `progress` is False by default.
    every
        How many more draws of each chain a fit has than the one before. By default a tenth of them, or as many
        as a few seconds give if that is fewer.

    Examples
    --------
    >>> with px.Model() as model:
    ...     mu = px.Normal("mu", 0, 1)
    >>> [fit.posterior.sizes["draw"] for fit in px.stream(model, every=400, seed=1)]
    [400, 800, 1000]
    """
    if every is not None:
        every = require_whole("every", every, 1)
    driver = Driver(request_of(model, draws, {"progress": False} | options), streams=True)
    if every is None:
        return _fits(driver, math.ceil(driver.options.kept / _FEWEST_FITS), _SECONDS_BETWEEN_FITS)
    return _fits(driver, every, math.inf)


def _fits(driver: Driver, draws: int, seconds: float) -> Generator[xr.DataTree, None, None]:
    with driver:
        while not driver.over:
            yield driver.advance(draws, seconds)
