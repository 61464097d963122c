"""Reading a fit: its draws, matched to a model's latents by name and by label, and its constants."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pyxmc.errors import DataError, ModelError
from pyxmc.graph import Shape
from pyxmc.inference.options import require_whole
from pyxmc.modelling.dimensions import DimNames
from pyxmc.modelling.labels import as_labels, keys, listed, positions
from pyxmc.results.tree import SAMPLE_DIMS, dim_names

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False)
class Axis:
    """An axis of a latent. `places` has the position in the fit of each of the model's elements, or -1."""

    dim: str
    places: np.ndarray
    labels: np.ndarray
    fitted_labels: np.ndarray

    @property
    def new(self) -> np.ndarray:
        return self.places < 0

    @property
    def is_whole(self) -> bool:
        """Whether the model has all of the fit's elements."""
        return np.count_nonzero(~self.new) == len(self.fitted_labels)

    @property
    def is_unchanged(self) -> bool:
        return np.array_equal(self.places, np.arange(len(self.fitted_labels)))


@dataclass(frozen=True, eq=False)
class Match:
    """A latent's draws in a fit, as (chain, draw, ...), and where the model's elements are among them."""

    draws: np.ndarray
    axes: tuple[Axis, ...]
    attrs: Mapping[str, Any]

    @property
    def has_new(self) -> bool:
        return any(axis.new.any() for axis in self.axes)

    def known(self, count: int | None = None) -> np.ndarray:
        """Whether the fit has each element, or each block of the axes after the first `count`."""
        known = np.asarray(True)
        for axis in self.axes[:count]:
            known = known[..., None] & ~axis.new
        return known

    def at(self, rows: np.ndarray, count: int | None = None) -> np.ndarray:
        """Some draws, with the first `count` axes in the model's order. New elements hold any values."""
        values = self.draws[np.divmod(rows, self.draws.shape[1])]
        for number, axis in enumerate(self.axes[:count], 1):
            if not axis.is_unchanged:
                values = values.take(axis.places, number)
        return values


class Fitted:
    """A fit, with every `thin`-th of its draws."""

    def __init__(self, fit: xr.DataTree, thin: int) -> None:
        import xarray as xr

        if not isinstance(fit, xr.DataTree) or "posterior" not in fit.children:
            found = f"the groups {list(fit.children)}" if isinstance(fit, xr.DataTree) else type(fit).__name__
            raise DataError(f"Expected a fit, as px.sample returns, with a posterior group, but got {found}.")
        posterior = fit["posterior"].to_dataset()
        if not all(posterior.sizes.get(dim) for dim in SAMPLE_DIMS):
            raise DataError(
                f"The fit's posterior needs draws along 'chain' and 'draw', but has {dict(posterior.sizes)}. "
                "Select with lists, as in fit.sel(chain=[0])."
            )
        require_whole("thin", thin, 1, posterior.sizes["draw"])
        self.tree, self._posterior = fit, posterior.isel(draw=slice(None, None, thin))
        self.sample_coords = {dim: self._posterior[dim].values for dim in SAMPLE_DIMS}

    def __contains__(self, name: str) -> bool:
        return name in self._posterior.data_vars

    def group(self, name: str) -> Mapping[Any, xr.DataArray]:
        return self.tree[name].data_vars if name in self.tree.children else {}

    def labels(self, dim: str) -> np.ndarray | None:
        """The labels that a dim had in the fit, if something there has that dim."""
        for name in ("observed_data", "constant_data", "posterior"):
            if name in self.tree.children and dim in self.tree[name].coords:
                return as_labels(self.tree[name][dim].values)
        return None

    def match(self, name: str, dims: DimNames, shape: Shape, coords: Mapping[str, np.ndarray]) -> Match:
        array, names = self._posterior[name], dim_names(name, dims)
        if set(array.dims) != {*SAMPLE_DIMS, *names}:
            raise ModelError(
                f"Its dims are {(*SAMPLE_DIMS, *names)}, but in the fit they are {array.dims}. Use the model "
                "that was fitted."
            )
        array = array.transpose(*SAMPLE_DIMS, *names)
        axes = []
        for dim, own, length in zip(dims, names, shape, strict=True):
            fitted = as_labels(array[own].values)
            if dim in coords:
                axes.append(
                    Axis(dim or own, places_among(coords[dim or own], fitted), coords[dim or own], fitted)
                )
            elif dim is not None and set(keys(fitted)) != set(range(len(fitted))):
                raise ModelError(
                    f"The fit has the labels {listed(keys(fitted))} for {dim!r}, but this model has none to match "
                    "them by. Declare them with px.coord, or pass labelled data."
                )
            elif length == len(fitted):
                numbers = np.arange(length)  # which the fit may hold in another order
                places = positions(numbers, fitted)
                axes.append(Axis(own, places if (places >= 0).all() else numbers, numbers, fitted))
            else:
                raise ModelError(
                    f"Its shape is {shape}, but in the fit it is {array.shape[2:]}, and there are no labels to "
                    f"match its elements by. Give it dims= with labels, or draw it anew with resample=[{name!r}]."
                )
        return Match(array.values, tuple(axes), array.attrs)


def places_among(labels: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """`positions`, for objects of any class too, which a saved fit holds as text."""
    if labels.dtype == object and fitted.dtype.kind == "U":
        labels = np.array([str(label) for label in keys(labels)], str)
    return positions(labels, fitted)


def is_in_order(places: np.ndarray) -> bool:
    return np.array_equal(places, np.arange(len(places)))
