"""The scalars of a fit's group, laid end to end, and their names."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pyxmc.errors import DataError

if TYPE_CHECKING:
    import xarray as xr

type Labels = Mapping[str, Sequence[np.ndarray | None]]
type Thinning = tuple[slice, slice]  # of chains and of draws


class Scalars:
    """Numbers the elements of some variables in order. Each variable's draws are (chain, draw, ...)."""

    def __init__(self, variables: Mapping[str, np.ndarray], labels: Labels) -> None:
        self.variables = {name: np.asarray(values) for name, values in variables.items() if np.size(values)}
        self.labels = labels
        self.names = list(self.variables)
        self.arrays = list(self.variables.values())
        self.chains, self.draws = self.arrays[0].shape[:2] if self.arrays else (0, 0)
        self.sizes = np.array([math.prod(values.shape[2:]) for values in self.arrays], int)
        self.starts = np.cumsum(self.sizes) - self.sizes

    def __len__(self) -> int:
        return int(self.sizes.sum())

    @cached_property
    def owners(self) -> np.ndarray:
        """For each scalar, the position of its variable in `names`."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def variable(self, scalar: int) -> str:
        return self.names[self.owners[scalar]]

    def variables_of(self, scalars: Iterable[int]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(self.variable, scalars)))

    def values(self, scalar: int) -> np.ndarray:
        """Its draws, as a view (chain, draw)."""
        return self.variables[self.variable(scalar)][:, :, *self._index(scalar)]

    def block(self, scalars: Sequence[int], where: Thinning = (slice(None), slice(None))) -> np.ndarray:
        """Their draws in f64, as (scalar, chain, draw)."""
        block = np.empty((len(scalars), *self.values(0)[where].shape))
        for row, scalar in enumerate(scalars):
            block[row] = self.values(scalar)[where]
        return block

    def name(self, scalar: int) -> str:
        """Such as `theta[Choate]`."""
        name, index = self.variable(scalar), self._index(scalar)
        axes = self.labels.get(name) or [None] * len(index)
        parts = [_label(i if labels is None else labels[i]) for i, labels in zip(index, axes, strict=True)]
        return f"{name}[{', '.join(parts)}]" if parts else name

    def leaders(self, badness: np.ndarray) -> list[int]:
        """The worst scalar of each variable, worst first. NaN marks those with nothing wrong."""
        marked = np.flatnonzero(~np.isnan(badness))
        order = marked[np.argsort(-badness[marked], kind="stable")]
        return order[np.sort(np.unique(self.owners[order], return_index=True)[1])].tolist()

    def in_turns(self, first: Sequence[int] = ()) -> np.ndarray:
        """All the scalars: `first`, then the first element of each variable, the second of each, and so on."""
        turn = np.arange(len(self)) - self.starts[self.owners]
        urgent = list(dict.fromkeys(first))
        turn[urgent] = np.arange(-len(urgent), 0)
        return np.argsort(turn, kind="stable")

    def fair_share(self, most: int, first: Sequence[int] = (), among: np.ndarray | None = None) -> list[int]:
        """The leading `most` of `in_turns` that the mask `among` allows, in the fit's order."""
        order = self.in_turns(first)
        return np.sort((order if among is None else order[among[order]])[:most]).tolist()

    def _index(self, scalar: int) -> tuple[Any, ...]:
        owner = self.owners[scalar]
        return np.unravel_index(scalar - self.starts[owner], self.arrays[owner].shape[2:])


def thinning(chains: int, draws: int, total: int, most_chains: int) -> Thinning:
    """Evenly spaced draws, at most `total`. Only chains too short to give so many exceed `most_chains`."""
    chain_step = math.ceil(chains / max(most_chains, total // draws))
    draw_step = math.ceil(draws / max(1, total // math.ceil(chains / chain_step)))
    return slice(None, None, chain_step), slice(None, None, draw_step)


def spaced(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` positions, from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def evenly(mask: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the flat positions where `mask` holds."""
    positions = np.flatnonzero(mask)
    return positions[spaced(len(positions), most)]


def _label(label: Any) -> str:
    if isinstance(label, np.datetime64):
        return str(np.datetime_as_string(label, unit="auto"))
    return label.decode(errors="replace") if isinstance(label, bytes) else str(label)


def group_of(fit: Any, group: str) -> xr.Dataset | None:
    """A group of a DataTree, or of the InferenceData of an older ArviZ. None if the fit lacks it."""
    if hasattr(fit, "children"):
        return fit[group].to_dataset() if group in fit.children else None
    if callable(getattr(fit, "groups", None)):
        return fit[group] if group in fit.groups() else None
    raise DataError(
        f"A fit is an xarray.DataTree, as px.sample and px.load return, but this is a {type(fit).__name__}."
    )


def attrs_of(fit: Any) -> dict[str, Any]:
    """Other libraries put their attrs on the groups, and not on the root."""
    groups = [group_of(fit, "sample_stats"), group_of(fit, "posterior"), fit]
    return {key: value for group in groups for key, value in getattr(group, "attrs", {}).items()}


def draws_in(dataset: xr.Dataset | None) -> dict[str, xr.Variable]:
    """The variables that are draws of real numbers, with chain and draw first."""
    if dataset is None:
        return {}
    # Not as DataArrays, each of which takes a pass over all the variables to make.
    arrays = {str(name): dataset.variables[name] for name in dataset.data_vars}
    return {
        name: array.transpose("chain", "draw", ...)
        for name, array in arrays.items()
        if {"chain", "draw"} <= set(array.dims) and array.dtype.kind in "biuf"
    }


def scalars_of(fit: Any, group: str = "posterior", var_names: Iterable[str] | None = None) -> Scalars:
    """The scalars of a group, which must have some."""
    if (dataset := group_of(fit, group)) is None:
        raise DataError(f"The fit has no group {group!r}. Pass the whole of what px.sample returned.")
    arrays = draws_in(dataset)
    if var_names is not None:
        names = [var_names] if isinstance(var_names, str) else list(var_names)
        if unknown := [name for name in names if name not in arrays]:
            raise DataError(f"The {group} has no variable {unknown[0]!r}. It has {', '.join(arrays)}.")
        arrays = {name: arrays[name] for name in names}
    coords = {dim: dataset.variables[dim].values for dim in dataset.dims if dim in dataset.variables}
    labels = {name: [coords.get(dim) for dim in array.dims[2:]] for name, array in arrays.items()}
    scalars = Scalars({name: array.values for name, array in arrays.items()}, labels)
    if not len(scalars):
        raise DataError(f"The {group} has no draws: no variable with numbers along the dims chain and draw.")
    return scalars


def statistics_of(fit: Any, scalars: Scalars) -> dict[str, np.ndarray]:
    """The sampler's statistics that have one number for each draw of the posterior."""
    arrays = draws_in(group_of(fit, "sample_stats"))
    return {name: x.values for name, x in arrays.items() if x.shape == (scalars.chains, scalars.draws)}


def superchains_of(fit: Any) -> int | None:
    """How many groups of chains shared a start, if they did and the fit still has them all, in order."""
    attrs, posterior = attrs_of(fit), group_of(fit, "posterior")
    if posterior is None or "superchains" not in attrs:
        return None
    superchains, chains = int(attrs["superchains"]), posterior.sizes.get("chain", 0)
    whole = chains == attrs.get("chains", chains) and np.array_equal(posterior["chain"], np.arange(chains))
    return superchains if whole and 2 <= superchains <= chains // 2 else None
