"""What the checks read of a fit."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pyxmc.results.diagnosis.declarations import sampled_variables
from pyxmc.results.problems import MAX_RHAT, least_ess, survey
from pyxmc.results.scalars import attrs_of, scalars_of, statistics_of, superchains_of, thinning
from pyxmc.results.summary import has_chains

if TYPE_CHECKING:
    import xarray as xr

FEWEST_DRAWS = 100  # over all chains, to say anything of the posterior's shape
_MOST_DRAWS = 2000
_MOST_CHAINS = 50
_MOST_SCALARS = 1000
_MOST_SUMMED = 2**21
_USUAL_MAX_TREE_DEPTH = 10


class Evidence:
    """The figures of every scalar, and a sample of bounded size in which to look at the posterior's shape."""

    def __init__(self, fit: xr.DataTree) -> None:
        self.scalars = scalars_of(fit)
        self.attrs = attrs_of(fit)
        self.statistics = _with_saturation(statistics_of(fit, self.scalars), self.attrs)
        self.chained = has_chains(fit, self.scalars)
        self.superchains = superchains_of(fit)
        self.figures = survey(self.scalars, self.superchains)
        self.declared = sampled_variables(str(self.attrs.get("model", "")), self.scalars.names)
        self.thinning = thinning(self.scalars.chains, self.scalars.draws, _MOST_DRAWS, _MOST_CHAINS)

    @cached_property
    def eligible(self) -> np.ndarray:
        """Which scalars may be continuous parameters. With no model, Deterministics cannot be told from them."""
        sampled = [
            values.dtype.kind == "f" and (self.declared is None or name in self.declared)
            for name, values in self.scalars.variables.items()
        ]
        return (
            np.array(sampled)[self.scalars.owners] & ~self.figures.constant & (self.figures.not_finite == 0)
        )

    @cached_property
    def unmixed(self) -> list[int]:
        """The eligible scalars that fail on R-hat or ESS, worst first."""
        if not self.chained:
            return []
        figures = self.figures
        rhat = figures.rhat if figures.nested_rhat is None else np.fmax(figures.rhat, figures.nested_rhat)
        failing = (rhat > MAX_RHAT) | (figures.ess < least_ess(self.scalars.chains))
        found = np.flatnonzero(failing & self.eligible)
        return found[np.lexsort((-rhat[found], figures.ess[found]))].tolist()

    @cached_property
    def examined(self) -> list[int]:
        """The scalars of `sample`. They are fewer than its draws, or some would be functions of the rest."""
        draws = self.scalars.values(0)[self.thinning].size
        most = (
            min(_MOST_SCALARS, draws // 2) if self.scalars.chains * self.scalars.draws >= FEWEST_DRAWS else 0
        )
        return self.scalars.fair_share(most, self.unmixed[: most // 2], self.eligible)

    @cached_property
    def sample(self) -> np.ndarray:
        """Thinned draws of the `examined`, as (scalar, chain, draw)."""
        return self.scalars.block(self.examined, self.thinning)

    @cached_property
    def deviations(self) -> np.ndarray:
        return within_chains(self.sample)

    @cached_property
    def sds(self) -> np.ndarray:
        return self.deviations.std(axis=1)

    @cached_property
    def prior_sds(self) -> np.ndarray:
        """Of the `examined`. NaN unless the prior is known to be a fixed normal."""
        return np.array(
            [(self.declared or {}).get(self.scalars.variable(at), np.nan) for at in self.examined]
        )

    @cached_property
    def rows(self) -> dict[str, np.ndarray]:
        """The rows of `sample` that each variable has."""
        owners = self.scalars.owners[self.examined]
        return {self.scalars.names[owner]: np.flatnonzero(owners == owner) for owner in np.unique(owners)}

    def has_fixed_total(self, name: str) -> bool:
        """Whether a constraint ties its elements: a simplex, a sum to zero (hard or soft), a unit vector."""
        values = self.scalars.variables[name][self.thinning]
        values = values[:, :: math.ceil(values.size / _MOST_SUMMED)]
        for axis in range(2, values.ndim):
            if values.shape[axis] < 2:
                continue
            # One vector stands for all.
            vector = np.moveaxis(values, axis, 2)
            vector = vector.reshape(*vector.shape[:3], -1)[..., -1].astype(float)
            total, length = vector.sum(axis=2), np.linalg.norm(vector, axis=2)
            centred = abs(total.mean()) < 0.15 * total.std() or abs(total).max() < 1e-5 * length.max()
            if centred and total.std() < 0.2 * vector.std(axis=(0, 1)).max():
                return True
            if any(np.ptp(fixed) < 1e-5 * abs(fixed).max() for fixed in (total, length)):
                return True
        return False


def _with_saturation(statistics: dict[str, np.ndarray], attrs: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Other libraries give a tree's depth, and do not always say whether it was cut short."""
    if "reached_max_treedepth" not in statistics and (depth := statistics.get("tree_depth")) is not None:
        limit = int(attrs.get("max_treedepth", attrs.get("max_depth", _USUAL_MAX_TREE_DEPTH)))
        statistics["reached_max_treedepth"] = (depth == limit) & (depth.max() == limit)
    return statistics


def spread(values: np.ndarray) -> np.ndarray:
    """The interquartile range along the last axis, in units of a normal's sd."""
    low, high = np.quantile(values, [0.25, 0.75], axis=-1)
    return (high - low) / 1.349


def within_chains(block: np.ndarray) -> np.ndarray:
    """Deviations (scalar, draw) from each chain's mean if it is long enough: chains in two modes lie on a line."""
    means = block.mean(axis=2 if block.shape[2] >= 20 else (1, 2), keepdims=True)
    return (block - means).reshape(len(block), -1)
