"""Nodes without arguments: placeholders, literals and data."""

from __future__ import annotations

import hashlib
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from pyxmc.errors import DataError, ModelError
from pyxmc.graph.node import BOOL, FLOAT, DType, Node, Op, Shape, intern
from pyxmc.graph.sealed import LARGE, in_memory_order, seal


class Payload:
    """The read-only array of a data node, and the facts about it that the compiler asks for."""

    def __init__(self, array: np.ndarray, masks: bool = False) -> None:
        array.flags.writeable = False
        self.array = array
        self.masks = masks  # its zeros may stand for untaken branches, and so must win over NaN in `scale`

    @cached_property
    def finite(self) -> bool:
        return bool(np.isfinite(self.array).all())

    @cached_property
    def index_limit(self) -> float:
        """The length of the shortest axis that the values can index; infinite if they are not indices."""
        array = self.array
        if array.size == 0:
            return 0
        return float(array.max()) + 1 if array.min() >= 0 and (array == np.floor(array)).all() else np.inf


def placeholder(shape: Shape = (), dtype: DType = FLOAT, name: str = "") -> Node:
    """A new unknown, different from every other. Its name is only for error messages."""
    node = Node(PLACEHOLDER, (), tuple(shape), dtype, {"name": name})
    node.constant = False
    return node


def placeholder_like(node: Node) -> Node:
    return placeholder(node.shape, node.dtype)


def literal(value: float | bool) -> Node:
    """A scalar that is written into the generated code."""
    if isinstance(value, _BOOLEANS):
        return _TRUE if value else _FALSE
    return _number(float(value).hex())


@lru_cache(maxsize=1024)  # the same few numbers would otherwise be made and freed again and again
def _number(spelling: str) -> Node:
    return intern((LITERAL, spelling), LITERAL, (), (), FLOAT, {"value": np.float64(float.fromhex(spelling))})


def data(values: Any, *, copy: bool = True, masks: bool = False) -> Node:
    """An array that compiled code reads from a buffer. It is copied, so later changes to it do no harm."""
    array = private_array(values, copy=copy)
    digest = _digest(array)
    dtype = BOOL if array.dtype == bool else FLOAT
    return intern(
        (DATA, array.shape, dtype, digest, masks),
        DATA,
        (),
        array.shape,
        dtype,
        {"payload": Payload(array, masks)},
    )


def _digest(array: np.ndarray) -> bytes:
    if array.size < LARGE:
        return hashlib.sha256(array.data).digest()
    columns, digest = in_memory_order(array), hashlib.sha256()
    for position in [()] if columns.flags.c_contiguous else np.ndindex(columns.shape[:-1]):
        digest.update(columns[position].data)
    return digest.digest()


def private_array(values: Any, *, copy: bool = True) -> np.ndarray:
    """`as_array`, beyond the reach of later changes to the values: sealed if it is large, else row-major."""
    array = as_array(values)
    return seal(array) if array.size >= LARGE else np.array(array, order="C", copy=True if copy else None)


def as_array(values: Any) -> np.ndarray:
    """Plain numbers as an f64 or boolean array. What is masked, and None or NA among numbers, becomes NaN."""
    if isinstance(values, np.ma.MaskedArray):
        if not np.ma.is_masked(values):
            return as_array(np.ma.getdata(values))
        return as_array(np.ma.filled(values.astype(object if values.dtype == object else np.float64), np.nan))
    try:
        array = np.asarray(_unmasked(values))
        if array.dtype.kind in "biuf":
            return array if array.dtype == bool else array.astype(np.float64, copy=False)
        if array.dtype.kind == "O" and values is not None and not any(isinstance(x, str) for x in array.flat):
            cells = [np.nan if x is None or type(x).__name__ == "NAType" else x for x in array.flat]
            # As 0 and 1, a mask would be taken for indices.
            is_mask = cells and all(isinstance(x, _BOOLEANS) for x in cells)
            return np.array(cells, object).reshape(array.shape).astype(bool if is_mask else np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"Expected real numbers but got a {type(values).__name__}: {error}") from error
    shown = repr(values) if array.ndim == 0 else f"an array that starts with {array.flat[:3].tolist()}"
    raise DataError(f"Expected real numbers but got {shown}. For labels, use px.index.")


def _unmasked(values: Any) -> Any:
    """NumPy drops the masks of the arrays in a list."""
    if may_hold_arrays(values):
        return [_unmasked(item) for item in values]
    return as_array(values) if isinstance(values, np.ma.MaskedArray) else values


def masked_cells(values: Any) -> np.ndarray | np.bool_:
    """Where an array, or a list of arrays, is masked. It may be a single False."""
    if not may_hold_arrays(values):
        return np.ma.getmask(values) if isinstance(values, np.ma.MaskedArray) else np.False_
    masks = [masked_cells(item) for item in values]
    return np.array(np.broadcast_arrays(*masks)) if any(mask.any() for mask in masks) else np.False_


def may_hold_arrays(values: Any) -> bool:
    """Whether it is a list or tuple of more than scalars. A long one has few types, so this is quick."""
    return isinstance(values, list | tuple) and any(
        issubclass(kind, list | tuple) or (hasattr(kind, "shape") and not issubclass(kind, np.generic))
        for kind in {*map(type, values)}
    )


def as_node(value: Any) -> Node:
    """Python numbers become literals. NumPy values become data, so that new values compile nothing."""
    kind = type(value)
    if kind is Node:
        return value
    if kind is float or kind is int or kind is bool:
        return literal(value)
    return data(value)


def is_literal(node: Node, value: float | bool) -> bool:
    return node.op is LITERAL and bool(node.attrs["value"] == value)


def is_ordinary_literal(node: Node) -> bool:
    """Whether it is a literal other than zero, infinity and NaN."""
    return node.op is LITERAL and 0 < abs(float(node.attrs["value"])) < np.inf


def raise_unbound(name: str) -> None:
    raise ModelError(
        f"The symbolic value {name or '(unnamed)'!r} has no value here. "
        "It belongs to another model, or it escaped from the function that it was given to."
    )


PLACEHOLDER = Op("placeholder", raise_unbound, placeholder)
LITERAL = Op("literal", lambda value: value, literal)
DATA = Op("data", lambda payload: payload.array, lambda payload: data(payload.array, masks=payload.masks))
_BOOLEANS = (bool, np.bool_)
_FALSE, _TRUE = (Node(LITERAL, (), (), BOOL, {"value": np.bool_(value)}) for value in (False, True))
