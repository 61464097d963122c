"""Copies of an array with some elements replaced, added to, inserted or removed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.errors import ModelError
from pyxmc.graph import Node
from pyxmc.math.axes import axis_or_flat, checked_by_numpy, positions
from pyxmc.math.indexing import index, scatter_add
from pyxmc.math.shapes import concatenate
from pyxmc.math.tensor import Tensor, Value, is_symbolic, rearrange, to_node, value_of, with_one_dtype


@dataclass(frozen=True, eq=False)
class At:
    """`x.at[key]`, which makes a changed copy of `x`, as in JAX.

    Examples
    --------
    >>> px.jit(lambda x: x.at[0].set(0).at[1:].add(1))(np.ones(3))
    array([0., 2., 2.])
    """

    array: Node
    key: Any = ...

    def __getitem__(self, key: Any) -> At:
        if self.key is not ...:
            raise ModelError("`x.at` takes all its indices at once. Write x.at[i, j], not x.at[i][j].")
        return At(self.array, key)

    def add(self, values: Value) -> Tensor:
        """The array with `values` added to the chosen elements. Repeats accumulate."""
        return Tensor(self.array + self._spread(self._chosen(), to_node(values)))

    def set(self, values: Value) -> Tensor:
        """The array with `values` in place of the chosen elements, none of which may be chosen twice."""
        chosen, given = self._chosen(), to_node(values)
        times = self._spread(chosen, graph.literal(1.0))
        if times.constant and (repeated := np.argwhere(value_of(times) > 1)).size:
            raise ModelError(f"The element {repeated[0].tolist()} is set twice. To sum, use .at[...].add.")
        spread = self._spread(chosen, given)
        if times.constant:
            dtype = with_one_dtype([self.array, given])[0].dtype
            return Tensor(graph.cast(graph.where(times > 0.0, spread, self.array), dtype))
        # With a bad index `times` is NaN, which a product passes on to both gradients.
        poison = graph.where(times <= 1.0, 1.0, np.nan)
        return Tensor((graph.where(times > 0.0, 0.0, self.array) + spread) * poison)

    def _chosen(self) -> Tensor:
        """The flat position of each chosen element."""
        flat = positions(graph.reshape(self.array, (self.array.size,)), 0)
        return Tensor(index(graph.reshape(flat, self.array.shape), self.key))

    def _spread(self, chosen: Tensor, values: Node) -> Node:
        flat = scatter_add(np.zeros(self.array.size), chosen, Tensor(graph.cast(values, graph.FLOAT)))
        return graph.reshape(flat.node, self.array.shape)


def append(arr: Value, values: Value, axis: int | None = None) -> Value:
    """`values` joined to the end of the array along an axis, or both flattened."""
    return concatenate([arr, values], axis)


def _plain(where: Any, function: str) -> Any:
    if is_symbolic(where):
        raise ModelError(f"{function} needs plain positions, since they decide the shape of the result.")
    return where


def insert(arr: Value, obj: Any, values: Value, axis: int | None = None) -> Value:
    """The array with `values` put before the positions `obj`, along an axis or in the flattened array."""

    def inserted(*parts: Node) -> Node:
        x, new = with_one_dtype(parts)
        old_places, new_places = np.split(np.arange(x.size + new.size), [x.size])
        with checked_by_numpy("insert"):
            places = np.insert(
                old_places.reshape(x.shape), _plain(obj, "insert"), new_places.reshape(new.shape), axis
            )
        return index(graph.concatenate(*(axis_or_flat(part, None)[0] for part in (x, new)), axis=0), places)

    return rearrange(inserted, arr, values)


def delete(arr: Value, obj: Any, axis: int | None = None) -> Value:
    """The array without the positions `obj`, along an axis or in the flattened array."""

    def remaining(x: Node) -> Node:
        x, along = axis_or_flat(x, axis)
        with checked_by_numpy("delete"):
            kept = np.delete(np.arange(x.shape[along]), _plain(obj, "delete"))
        return index(x, (*[slice(None)] * along, kept))

    return rearrange(remaining, arr)
