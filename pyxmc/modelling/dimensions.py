"""A model's named dims, with their lengths and labels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from pyxmc.distributions.registration import Dims
from pyxmc.errors import DataError, ModelError
from pyxmc.graph import Shape
from pyxmc.modelling.frames import library_of, unlisted
from pyxmc.modelling.labels import as_labels, axis_labels, keys, listed, require_same_order

type DimNames = tuple[str | None, ...]


def as_dim_names(dims: Dims) -> DimNames | None:
    if dims is None:
        return None
    names = tuple(dims) if isinstance(dims, list | tuple) else (dims,)
    if not all(name is None or isinstance(name, str) for name in names):
        raise ModelError(f"dims= takes a name or a tuple of names, not {dims!r}. For a length, use shape=.")
    return tuple(None if name is None else str(name) for name in names)


class Dimensions:
    """A dim that is first met on an array of known shape has a length but no labels."""

    def __init__(self) -> None:
        self.lengths: dict[str, int] = {}
        self.labels: dict[str, np.ndarray] = {}

    def declare(self, name: str, values: Any) -> np.ndarray:
        labels = as_labels(values)
        if labels.ndim != 1:
            raise ModelError(f"A dim takes a sequence of labels, such as range(8), not shape {labels.shape}.")
        listing = keys(labels)
        if len(set(listing)) != len(listing):
            last = {label: row for row, label in enumerate(listing)}
            row, label = next((row, label) for row, label in enumerate(listing) if last[label] != row)
            raise DataError(
                f"The label {label!r} is in rows {row} and {last[label]}. Use px.index for groups."
            )
        if name in self.labels and (earlier := keys(self.labels[name])) != listing:
            raise ModelError(f"The dim has the labels {listed(earlier)} already, not {listed(listing)}.")
        if self.lengths.setdefault(name, len(labels)) != len(labels):
            raise ModelError(f"The dim has length {self.lengths[name]} already, not {len(labels)}.")
        labels.flags.writeable = False
        return self.labels.setdefault(name, labels)

    def shape_of(self, dims: DimNames, known: Shape) -> Shape:
        """The shape with these dims. The last axes of `known` give the lengths that the dims do not."""
        fallback = [None] * (len(dims) - len(known)) + list(known[max(len(known) - len(dims), 0) :])
        shape = []
        for dim, other in zip(dims, fallback, strict=True):
            if (length := self.lengths.get(dim or "", other)) is None:
                raise ModelError(
                    f"The length of the dim {dim!r} is unknown. Use px.coord or px.index, or give "
                    f"shape=. The dims so far are {list(self.lengths)}."
                )
            shape.append(length)
        return tuple(shape)

    def bind(self, dims: DimNames | None, shape: Shape) -> DimNames:
        """Check an array's shape against its dims, and learn the lengths of new ones."""
        if dims is None:
            return (None,) * len(shape)
        if len(dims) != len(shape):
            raise ModelError(f"Its shape is {shape}, but dims={dims} names {len(dims)} axes.")
        for dim, length in zip(dims, shape, strict=True):
            if dim is not None and self.lengths.setdefault(dim, length) != length:
                raise ModelError(f"Its shape is {shape}, but the dim {dim!r} has length {self.lengths[dim]}.")
        return dims

    def adopt(self, value: Any, dims: DimNames | None, is_free: Callable[[str], bool]) -> DimNames | None:
        """The dims of a labelled value, which gives its labels to those that are new.

        An xarray object names its own, where that clashes with nothing. Row numbers are not taken as labels.
        """
        own = dims is None and library_of(value) == "xarray"
        names = list(value.dims if own else dims or ())
        labelled = axis_labels(value) if names else []
        for axis, (dim, labels) in enumerate(zip(names, labelled, strict=False)):
            listing = [] if labels is None else keys(labels)
            usable = labels is not None and isinstance(dim, str) and is_free(dim)
            tells_apart = len(set(listing)) == len(listing) and (own or listing != list(range(len(listing))))
            if usable and tells_apart and dim not in self.lengths:
                self.declare(str(dim), labels)
            if own and not (usable and dim in self.labels and keys(self.labels[dim]) == listing):
                names[axis] = None
        return tuple(names) if own else dims

    def require_order(self, what: str, value: Any, dims: DimNames) -> None:
        """Refuse a labelled value, or one in a list, that would be paired with these dims in the wrong order."""
        for item in unlisted(value) if any(dims) else ():
            self._require_item_order(what, item, dims)

    def _require_item_order(self, what: str, value: Any, dims: DimNames) -> None:
        if not (labelled := axis_labels(value)):
            return
        named, last = getattr(value, "dims", ()), dims[-len(labelled) :]
        if len(named) == len(last) and set(named) == set(last) and named != last:
            raise DataError(f"The dims of {what} are {named}, not {last}. Transpose it, or use px.data.")
        for own, dim in zip(reversed(labelled), reversed(dims), strict=False):
            if own is not None and dim is not None and dim in self.labels:
                require_same_order(what, own, dim, self.labels[dim])
