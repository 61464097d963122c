"""The layout of a kernel's records. Every field is stored as f64, which holds its integers exactly."""

from __future__ import annotations

import math
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np

from pyxmc.loops import ir
from pyxmc.loops.language import Word
from pyxmc.loops.storage import aligned_zeros

_SCALAR_TYPES = {float: ir.F64, int: ir.INT, Word: ir.WORD, bool: ir.BOOL}
_PYTHON_TYPES: dict[ir.Type, Callable[[Any], Any]] = {
    ir.F64: np.float64,
    ir.INT: int,
    ir.WORD: int,
    ir.BOOL: bool,
}


@dataclass(frozen=True)
class Field:
    type: ir.Type
    axes: tuple[str, ...] = ()

    @property
    def python_type(self) -> Callable[[Any], Any]:
        return _PYTHON_TYPES[self.type]


@cache
def fields_of(record: type) -> dict[str, Field]:
    """Scalars first, then vectors, then matrices. An array is `Annotated[np.ndarray, *names of its axes]`."""
    fields = {
        name: Field(_SCALAR_TYPES[hint]) if hint in _SCALAR_TYPES else Field(ir.F64, hint.__metadata__)
        for name, hint in typing.get_type_hints(record, include_extras=True).items()
    }
    return dict(sorted(fields.items(), key=lambda item: len(item[1].axes)))


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def offsets_of(record: type, sizes: Mapping[str, int], multiple: int = 1) -> tuple[Mapping[str, int], int]:
    """Where each field starts, and the record's size. Arrays start at a multiple of `multiple`."""
    return _offsets(record, tuple(sizes.items()), multiple)


@lru_cache(maxsize=32)
def _offsets(record: type, axes: tuple[tuple[str, int], ...], multiple: int) -> tuple[Mapping[str, int], int]:
    sizes, offsets, end = dict(axes), {}, 0
    for name, field in fields_of(record).items():
        offsets[name] = round_up(end, multiple) if field.axes else end
        end = offsets[name] + math.prod(sizes[axis] for axis in field.axes)
    return offsets, round_up(end, multiple)


class HostRecords:
    """Some records in one array, a row each. The axis "dim" is padded to `multiple`."""

    def __init__(self, record: type, sizes: Mapping[str, int], count: int, multiple: int = 1) -> None:
        self.fields = fields_of(record)
        self.sizes = {**sizes, "dim": round_up(sizes["dim"], multiple)}
        self.offsets, size = offsets_of(record, self.sizes, multiple)
        self.memory = aligned_zeros((count, size))
        self._true_sizes = sizes
        self._views: dict[str, np.ndarray] = {}

    def field(self, name: str) -> np.ndarray:
        """A view of one field of every record, without its padding."""
        if name not in self._views:
            axes, start = self.fields[name].axes, self.offsets[name]
            shape = [self.sizes[axis] for axis in axes]
            padded = self.memory[:, start : start + math.prod(shape)].reshape(len(self.memory), *shape)
            self._views[name] = padded[(slice(None), *(slice(self._true_sizes[axis]) for axis in axes))]
        return self._views[name]
