"""A DataTree as NetCDF-4, and the table of contents that holds what NetCDF would lose of it.

Other programs read the NetCDF alone. `read` takes only the arrays from it, so that no convention of theirs, such as
an attr called "units", can change what comes back.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from pyxmc.errors import DataError
from pyxmc.results.storage import arrays, values
from pyxmc.results.storage.shielding import shielded
from pyxmc.results.storage.trailer import REMEDY

if TYPE_CHECKING:
    import xarray as xr

_NOT_A_COORD = "_nc4_non_coord_"  # NetCDF's prefix for a variable that has a dim's name, and other dims

# Attrs that HDF5 keeps for itself, or by which a reader would change the numbers.
_RESERVED_ATTR = re.compile(
    r"_.*|CLASS|NAME|(DIMENSION|REFERENCE)_LIST|add_offset|scale_factor|missing_value|coordinates|dtype", re.S
)


def write(fit: xr.DataTree, path: Path, marks: Mapping[str, int]) -> dict[str, Any]:
    """Write the tree, with further attrs on its root, and return its table of contents."""
    import h5netcdf

    tree = fit.copy()  # a group that is saved alone becomes a root, with the coords that it inherited
    names = _stored_names(
        name for node in tree.subtree for name in (*node.children, *node.variables, *node.dims)
    )
    with shielded(path) as file, h5netcdf.File(file, "w") as root:
        contents = _write_group(tree, root, names)
        root.attrs.update(marks)
    return {"name": tree.name, **contents}


def _stored_names(given: Iterable[Hashable]) -> dict[Hashable, str]:
    """Each name as it is, but for the few that HDF5 cannot hold."""
    names = {name: arrays.storable_text(name).replace("/", "_").replace(_NOT_A_COORD, "") for name in given}
    for name, stored in names.items():
        if stored != name or stored in ("", "."):
            while stored in names.values():
                stored = f"_{stored}"
            names[name] = stored
    return names


def _write_group(node: xr.DataTree, group: Any, names: Mapping[Hashable, str]) -> dict[str, Any]:
    import pandas as pd

    dataset = node.to_dataset(inherit=False)
    group.dimensions = {names[dim]: size for dim, size in dataset.sizes.items()}
    variables = [
        _write_variable(name, variable, f"{name!r} in {node.path}", group, names)
        for name, variable in dataset.variables.items()
    ]
    # Readers split this list at spaces, so they take a coord with one in its name for a variable.
    others = [names[name] for name in dataset.coords if name not in dataset.dims and " " not in names[name]]
    group.attrs.update(_netcdf_attrs(dataset.attrs) | ({"coordinates": " ".join(others)} if others else {}))
    stacked = {
        name: list(index.names)
        for name, index in dataset.indexes.items()
        if name in dataset.dims and isinstance(index, pd.MultiIndex)
    }
    return {
        "described": values.encode((list(dataset.coords), stacked, dataset.attrs), f"The group {node.path}"),
        "variables": variables,
        "children": {
            name: {"stored": names[name], **_write_group(child, group.create_group(names[name]), names)}
            for name, child in node.children.items()
        },
    }


def _write_variable(
    name: Hashable, variable: xr.Variable, what: str, group: Any, names: Mapping[Hashable, str]
) -> dict[str, Any]:
    import h5py

    data = variable.values if isinstance(variable.dtype, np.dtype) else variable.data
    stored, decoding, way_back = arrays.pack(data, what)
    dtype = h5py.string_dtype() if stored.dtype == object else stored.dtype
    written = group.create_variable(names[name], [names[dim] for dim in variable.dims], dtype, data=stored)
    written.attrs.update(_netcdf_attrs(variable.attrs) | decoding)
    described = values.encode((name, variable.dims, variable.attrs), what)
    return {"stored": names[name], "described": described, **way_back}


def _netcdf_attrs(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    named = {arrays.storable_text(name)[:256]: value for name, value in attrs.items()}
    return {
        name: _netcdf_attr(value)
        for name, value in named.items()
        if name and not _RESERVED_ATTR.fullmatch(name)
    }


def _netcdf_attr(value: Any) -> Any:
    """Numbers, strings, or else the value as text."""
    is_row = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1)
    items = list(value) if is_row else [value]
    if is_row and items and all(isinstance(item, str) for item in items):
        return [*map(arrays.storable_text, items)]
    if items and all(isinstance(item, int | float | np.number | np.bool_) for item in items):
        array = np.asarray(value)
        if array.dtype.kind in "biuf":
            return array.astype(np.int8) if array.dtype == bool else array
    return arrays.storable_text(value)


def read(file: BinaryIO, contents: dict[str, Any]) -> xr.DataTree:
    """The tree that `write` was given."""
    import h5py

    with h5py.File(file, "r") as root:
        tree = _read_group(root, contents)
    tree.name = contents["name"]
    return tree


def _read_group(group: Any, contents: dict[str, Any]) -> xr.DataTree:
    import pandas as pd
    import xarray as xr

    coords, stacked, attrs = values.decode(contents["described"])
    variables = {}
    for entry in contents["variables"]:
        name, dims, own_attrs = values.decode(entry["described"])
        if name not in stacked:
            data = arrays.unpack(group.get(_NOT_A_COORD + entry["stored"], group[entry["stored"]]), entry)
            if isinstance(data, np.ndarray):  # the fast path does not look for dates in an array of objects
                variables[name] = xr.Variable(dims, data, own_attrs, fastpath=True)
            else:
                variables[name] = xr.Variable(dims, pd.Index(data) if dims == (name,) else data, own_attrs)
    dataset = xr.Dataset(variables, attrs=attrs).set_coords([name for name in coords if name not in stacked])
    children = {
        name: _read_group(group[child["stored"]], child) for name, child in contents["children"].items()
    }
    return xr.DataTree(dataset.set_index(stacked) if stacked else dataset, children)


def read_plain(file: BinaryIO) -> xr.DataTree:
    """The tree as ArviZ would open it, in memory."""
    import xarray as xr

    file.seek(0)
    try:
        with xr.open_datatree(file, engine="h5netcdf", phony_dims="sort") as tree:
            return tree.load().copy()  # the copy holds on to no file
    except Exception as error:  # what HDF5 and its readers raise for a damaged file is of almost any type
        raise DataError(
            f"it is damaged, or is not a fit ({type(error).__name__}: {error}). {REMEDY}"
        ) from error
