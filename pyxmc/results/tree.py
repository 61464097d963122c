"""Arrays and labels as a DataTree that follows ArviZ's schema."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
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
_GROUPS_WITH_ATTRS = frozenset({"posterior", "sample_stats"})

_MOST_KEPT_BYTES = 2**18  # of the labels of an outline that is kept for later fits

# Each variable's name, dims and shape.
type _Layout = tuple[tuple[str, tuple[str, ...], tuple[int, ...]], ...]


@dataclass(frozen=True)
class Labelled:
    """An array and the names of its own axes, which follow chain and draw in a group of draws."""

    values: np.ndarray
    dims: tuple[str | None, ...] = ()


@contextmanager
def importing_xarray(wanted: bool) -> Iterator[None]:
    """Import xarray, which takes half a second, while this thread is in LLVM or in machine code.

    Imports change the warning filters for a moment, so the block must give no warning that matters.
    """
    if not wanted or "xarray" in sys.modules:
        yield
        return
    thread = threading.Thread(target=_import_xarray, name="pyxmc imports")
    thread.start()
    try:
        yield
    finally:
        thread.join()


def _import_xarray() -> None:
    with suppress(Exception):  # `build_tree` will meet it again, and raise it in the caller's thread
        import xarray  # noqa: F401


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
        ``{variable}_dim_{axis}``, where named axes count too, and a dim that a variable repeats gains ``_bis``.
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
        group: _filled(xr.DataTree(_outline(group, variables, coords)), variables)
        for group, variables in groups.items()
        if variables
    }
    for group in _GROUPS_WITH_ATTRS.intersection(tree.children):
        tree.children[group].attrs = attrs
    return tree


def with_groups(tree: xr.DataTree, groups: Mapping[str, xr.Dataset]) -> xr.DataTree:
    """A tree with these groups in place of any of their names, but for empty ones. It shares its arrays."""
    import xarray as xr

    result = tree.copy(deep=False)
    kept = {name: child for name, child in result.children.items() if name not in groups}
    result.children = kept | {name: xr.DataTree(group) for name, group in groups.items() if group}
    return result


def dim_names(name: str, dims: Sequence[str | None]) -> tuple[str, ...]:
    """What a variable's own axes are called in a tree."""
    return _distinct(_named(name, dims))


def _named(name: str, dims: Sequence[str | None]) -> tuple[str, ...]:
    return tuple(dim or f"{name}_dim_{k}" for k, dim in enumerate(dims))


def _distinct(dims: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dim + "_bis" * dims[:axis].count(dim) for axis, dim in enumerate(dims))


def build_group(
    group: str,
    variables: Mapping[str, Labelled],
    coords: Mapping[str, np.ndarray],
    attrs: Mapping[str, str | int | float],
) -> xr.Dataset:
    """One group, as `build_tree` makes it."""
    dataset = _filled(_outline(group, variables, coords).copy(), variables)
    dataset.attrs = attrs
    return dataset


def _filled[T: (xr.Dataset, xr.DataTree)](copy: T, variables: Mapping[str, Labelled]) -> T:
    """A copy of an outline, given its arrays."""
    own = copy.variables
    for name, variable in variables.items():
        own[name].data = np.asarray(variable.values)
    return copy


def _outline(group: str, variables: Mapping[str, Labelled], coords: Mapping[str, np.ndarray]) -> xr.Dataset:
    """The group, with no memory behind its variables. Other fits may share it."""
    leading = () if group in DATA_GROUPS else SAMPLE_DIMS
    layout = tuple(
        (name, (*leading, *_named(name, x.dims)), np.shape(x.values)) for name, x in variables.items()
    )
    lengths = {dim: n for _, dims, shape in layout for dim, n in zip(dims, shape, strict=False)}
    labels = {dim: coords[dim] for dim in lengths if dim in coords}
    if all(isinstance(x, np.ndarray) and x.dtype.kind in "biufMmU" for x in labels.values()):
        size = sum(labels[dim].nbytes if dim in labels else 8 * n for dim, n in lengths.items())
        if size <= _MOST_KEPT_BYTES:
            return _kept_outline(group, layout, tuple((d, x.dtype, x.tobytes()) for d, x in labels.items()))
    return _new_outline(group, layout, labels)


@lru_cache(maxsize=16)
def _kept_outline(group: str, layout: _Layout, labels: tuple[tuple[str, np.dtype, bytes], ...]) -> xr.Dataset:
    """Indexing and aligning cost more than all else in a small fit's tree, and are the same for many fits."""
    return _new_outline(group, layout, {dim: np.frombuffer(content, dtype) for dim, dtype, content in labels})


def _new_outline(group: str, layout: _Layout, coords: Mapping[str, np.ndarray]) -> xr.Dataset:
    import xarray as xr

    variables = {}
    labels: dict[str, np.ndarray] = {}
    for name, given, shape in layout:
        if len(given) != len(shape):
            raise ModelError(f"{name!r} in {group} has shape {shape}, but its dims are {given}.")
        dims = _distinct(given)
        for dim, source, length in zip(dims, given, shape, strict=True):
            if dim not in labels:
                labels[dim] = coords[source] if source in coords else _numbers(length)
            if len(labels[dim]) != length:
                raise ModelError(
                    f"{name!r} in {group} has length {length} along {dim!r}, "
                    f"which has {len(labels[dim])} labels."
                )
        variables[name] = xr.Variable(dims, np.broadcast_to(0.0, shape), fastpath=True)
    if clashes := sorted(variables.keys() & labels.keys()):
        raise ModelError(f"{clashes[0]!r} names both a variable and a dim in {group}. Rename one of them.")
    return xr.Dataset(variables, xr.Coordinates(labels))


def _numbers(length: int) -> np.ndarray:
    numbers = np.arange(length)
    numbers.flags.writeable = False  # fits may share it
    return numbers
