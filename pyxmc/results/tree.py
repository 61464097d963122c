"""Arrays and labels as a DataTree that follows ArviZ's schema."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from pyxmc.errors import ModelError
from pyxmc.version import __version__

if TYPE_CHECKING:
    import xarray as xr

SAMPLE_DIMS = ("chain", "draw")
DATA_GROUPS = frozenset({"observed_data", "constant_data", "predictions_constant_data"})
GROUPS_WITH_ATTRS = frozenset({"posterior", "sample_stats"})


@dataclass(frozen=True)
class Labelled:
    """An array and the names of its own axes, which follow chain and draw in a group of draws."""

    values: np.ndarray
    dims: tuple[str | None, ...] = ()


def build_tree(
    groups: Mapping[str, Mapping[str, Labelled]],
    coords: Mapping[str, np.ndarray],
    attrs: Mapping[str, str | int | float],
) -> xr.DataTree:
    """Join arrays into a DataTree without copying them.

    Parameters
    ----------
    groups
        The variables of each group. Empty groups are left out. An axis with no name is called
        ``{variable}_dim_{axis}``, and a dim that a variable repeats gains ``_bis``.
    coords
        Labels by dim. A dim that has none is numbered from 0.
    attrs
        Put on the root, ``posterior`` and ``sample_stats``.

    Examples
    --------
    >>> from pyxmc.results import Labelled, build_tree
    >>> theta = Labelled(np.zeros((4, 100, 2)), ("school",))
    >>> tree = build_tree({"posterior": {"theta": theta}}, {"school": np.array(["A", "B"])}, {"seed": 1})
    >>> tree.posterior["theta"].dims
    ('chain', 'draw', 'school')
    """
    import xarray as xr

    # No creation time, so that two fits of one seed differ only in their timings.
    attrs = {"inference_library": "pyxmc", "inference_library_version": __version__, **attrs}
    tree = xr.DataTree()
    tree.attrs = attrs
    # Assigning the children saves the copy and second alignment that the constructor and from_dict make.
    tree.children = {
        group: xr.DataTree(_dataset(group, variables, coords, attrs if group in GROUPS_WITH_ATTRS else {}))
        for group, variables in groups.items()
        if variables
    }
    return tree


def _dataset(
    group: str,
    variables: Mapping[str, Labelled],
    coords: Mapping[str, np.ndarray],
    attrs: Mapping[str, str | int | float],
) -> xr.Dataset:
    import xarray as xr

    leading = () if group in DATA_GROUPS else SAMPLE_DIMS
    arrays = {}
    axes: dict[str, xr.Coordinates] = {}
    for name, variable in variables.items():
        values = np.asarray(variable.values)
        given = (*leading, *(dim or f"{name}_dim_{axis}" for axis, dim in enumerate(variable.dims)))
        if len(given) != values.ndim:
            raise ModelError(f"{name!r} in {group} has shape {values.shape}, but its dims are {given}.")
        dims = tuple(dim + "_bis" * given[:axis].count(dim) for axis, dim in enumerate(given))
        for dim, source, length in zip(dims, given, values.shape, strict=True):
            if dim not in axes:
                axes[dim] = (
                    xr.Coordinates({dim: coords[source]}) if source in coords else _numbered(dim, length)
                )
            if (labels := axes[dim].variables[dim].size) != length:
                raise ModelError(
                    f"{name!r} in {group} has length {length} along {dim!r}, which has {labels} labels."
                )
        arrays[name] = xr.Variable(dims, values, fastpath=True)
    if clashes := sorted(arrays.keys() & axes.keys()):
        raise ModelError(f"{clashes[0]!r} names both a variable and a dim in {group}. Rename one of them.")
    labelled = {dim: axis.variables[dim].copy(deep=False) for dim, axis in axes.items()}
    indexes = {dim: axis.xindexes[dim] for dim, axis in axes.items()}
    return xr.Dataset(arrays, xr.Coordinates(labelled, indexes), attrs)


@lru_cache(maxsize=32)
def _numbered(dim: str, length: int) -> xr.Coordinates:
    """Making an index costs more than all else in a small fit's tree. Indexes cannot change, so fits may share them."""
    import xarray as xr

    numbers = np.arange(length)
    numbers.flags.writeable = False
    return xr.Coordinates({dim: numbers})
