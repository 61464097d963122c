"""Nested R-hat (Margossian et al., arXiv:2110.13017), which compares superchains: groups of chains with one start.

Inside, draws are *blocks*: an array (scalar, chain, draw).
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pyxmc.errors import DataError
from pyxmc.results.diagnostics import blocks, dots
from pyxmc.results.ranks import normal_scores

if TYPE_CHECKING:
    import xarray as xr


class Variances(NamedTuple):
    """Of each scalar."""

    superchains: np.ndarray  # of their means
    chains: np.ndarray  # of their means, within a superchain
    draws: np.ndarray  # within a chain

    @property
    def rhat(self) -> np.ndarray:
        return np.sqrt(1 + self.superchains / (self.chains + self.draws))


def nested_rhat(fit: xr.DataTree) -> xr.Dataset:
    """Nested R-hat of each variable of a fit with many chains.

    Unlike R-hat, it is near 1 for chains that have forgotten their starts, however few draws each has. It is
    the larger of the figures for the draws' ranks and for the ranks of their distances from the median.

    Parameters
    ----------
    fit
        From `px.sample`. Its attr ``superchains`` counts the groups of successive chains that shared a start.

    Returns
    -------
    xarray.Dataset
        The posterior's variables without ``chain`` and ``draw``. NaN for a constant, or where a draw is NaN.

    Examples
    --------
    >>> with px.Model() as model:
    ...     mu = px.Normal("mu", 0, 1)
    >>> fit = px.sample(model, draws=50, chains=256, seed=1, progress=False)
    >>> fit.attrs["superchains"], bool(px.nested_rhat(fit)["mu"] < 1.01)
    (16, True)
    """
    if "posterior" not in getattr(fit, "children", ()) or "superchains" not in fit.attrs:
        raise DataError("nested_rhat needs a whole fit from px.sample, with its attr 'superchains'.")
    posterior, superchains = fit["posterior"].to_dataset(), int(fit.attrs["superchains"])
    chains = posterior.sizes["chain"]
    if not np.array_equal(posterior["chain"], np.arange(chains)) or chains != fit.attrs.get("chains", chains):
        raise DataError("nested_rhat needs all of a fit's chains, in order, to know which shared a start.")
    if not 2 <= superchains <= chains // 2:
        raise DataError(
            f"The {chains} chains of this fit did not share their starts in groups, so it has no nested R-hat. "
            "Use az.rhat, or sample more chains."
        )

    def of_variable(draws: xr.DataArray) -> xr.DataArray:
        values = draws.transpose("chain", "draw", ...).values
        rhats = np.empty(math.prod(values.shape[2:]))
        for place, block in blocks([values]):
            rhats[place] = nested_figures(block, superchains)
        return draws.isel(chain=0, draw=0, drop=True).copy(data=rhats.reshape(values.shape[2:]))

    with np.errstate(all="ignore"):
        return posterior.map(of_variable, keep_attrs=False)


def nested_figures(block: np.ndarray, superchains: int) -> np.ndarray:
    """The nested R-hat of each scalar."""
    figures = np.fmax(*(nested_variances(scores, superchains).rhat for scores in both_scores(block)))
    return np.where(block.min(axis=(1, 2)) < block.max(axis=(1, 2)), figures, np.nan)


def both_scores(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Normal scores of the draws, which show locations, and of the folded draws, which show scales."""
    return normal_scores(block), normal_scores(np.abs(block - np.median(block, axis=(1, 2), keepdims=True)))


def superchain_of_each(chains: int, superchains: int) -> np.ndarray:
    """The number of each chain's superchain. Their sizes differ by one at most."""
    return np.arange(chains) * superchains // chains


def nested_variances(block: np.ndarray, superchains: int) -> Variances:
    _, chains, draws = block.shape
    sizes = np.bincount(superchain_of_each(chains, superchains))
    # NumPy's own reductions are slow along a short axis.
    means = block @ np.full(draws, 1 / draws, block.dtype)
    within = (block - means[:, :, None]).reshape(len(block), -1)
    group_means = np.add.reduceat(means, np.cumsum(sizes) - sizes, axis=1) / sizes
    deviations = means - np.repeat(group_means, sizes, axis=1)
    return Variances(
        group_means.var(axis=1, ddof=1),
        dots(deviations, deviations) / (chains - superchains),
        dots(within, within) / (chains * max(1, draws - 1)),
    )
