"""The widely applicable information criterion."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING

import numpy as np

from pyxmc.errors import DataError, PyxmcWarning
from pyxmc.results.tree import SAMPLE_DIMS

if TYPE_CHECKING:
    import xarray as xr

    from pyxmc.results.waic_result import WAIC

_LARGEST_VARIANCE = 0.4  # of one entry, for a WAIC to be trusted: Vehtari, Gelman and Gabry (2017)
_BLOCK_ELEMENTS = 1 << 20


def waic(fit: xr.DataTree, var_name: str | None = None) -> WAIC:
    """Estimate the expected log predictive density by WAIC. Higher is better.

    Parameters
    ----------
    fit
        A tree with a ``log_likelihood`` group, as `px.log_likelihood` returns.
    var_name
        The outcome, if that group has several.

    Returns
    -------
    arviz_stats.utils.ELPDData
        With ``elpd``, its standard error ``se``, the effective number of parameters ``p``, each entry's
        ``elpd_i``, and ``warning``, which says that `az.loo` should be used instead. `az.compare` takes these.

    Examples
    --------
    >>> with px.Model() as model:
    ...     y = px.Normal("y", px.Normal("mu", 0, 10), 1, observed=np.linspace(-1, 1, 20))
    >>> round(px.waic(px.log_likelihood(model, px.sample(model, seed=1))).elpd)
    -23
    """
    from pyxmc.results.waic_result import WAIC

    draws = _entries(fit, var_name).transpose(*SAMPLE_DIMS, ...)
    count = math.prod(draws.shape[:2])
    if count < 2:
        raise DataError(f"WAIC needs at least 2 draws of {draws.name!r}, but the fit has {count}.")
    template = draws.isel(dict.fromkeys(SAMPLE_DIMS, 0), drop=True)
    values = draws.values.reshape(count, template.size)
    mean, variance = np.empty(template.size), np.empty(template.size)
    for first in range(0, template.size, width := max(_BLOCK_ELEMENTS // count, 1)):
        block = values[:, (columns := slice(first, first + width))]
        if not (finite := np.isfinite(block).all(axis=0)).all():
            raise DataError(
                f"The log likelihood of {draws.name!r} is not finite at some draws of entry "
                f"{first + np.argmin(finite)}, so it has no WAIC. Check that the model can give that observation."
            )
        top = block.max(axis=0)
        mean[columns] = top + np.log(np.exp(block - top).mean(axis=0))
        variance[columns] = block.var(axis=0, ddof=1)
    if unreliable := np.count_nonzero(variance > _LARGEST_VARIANCE):
        warnings.warn(
            f"The log likelihood of {unreliable} of the {template.size} entries of {draws.name!r} has a variance "
            f"over {_LARGEST_VARIANCE}, so WAIC may be too high. Use az.loo.",
            PyxmcWarning,
            stacklevel=2,
        )
    pointwise = mean - variance
    return WAIC(
        elpd=float(pointwise.sum()),
        se=float(np.sqrt(pointwise.size * pointwise.var())),
        p=float(variance.sum()),
        n_samples=count,
        n_data_points=pointwise.size,
        scale="log",
        warning=bool(unreliable),
        good_k=None,  # type: ignore[arg-type]  # WAIC has no Pareto k
        elpd_i=template.copy(data=pointwise.reshape(template.shape)),
    )


def _entries(fit: xr.DataTree, var_name: str | None) -> xr.DataArray:
    if "log_likelihood" not in getattr(fit, "children", ()):
        raise DataError(
            "The fit has no log_likelihood group. Add it with fit = px.log_likelihood(model, fit)."
        )
    variables = fit["log_likelihood"].data_vars
    if var_name is None and len(variables) == 1:
        return next(iter(variables.values()))
    if var_name not in variables:
        raise DataError(f"var_name is {var_name!r}, but it must be one of {list(variables)}.")
    return variables[var_name]
