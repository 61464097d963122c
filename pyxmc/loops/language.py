"""The subset of Python in which a sampler's kernel is written. It runs as it stands, and it can be lowered.

Values are floats, ints, 32-bit words, booleans, and f64 vectors and matrices held in records. Statements are
assignments, `if`, `while`, and `for` over a `range`. A call is inlined, so a function may `return` only at its
end. Besides such functions a kernel may call the named kernels, the functions below, `float`, `int`, `np.dot`,
`np.where`, and each NumPy ufunc that is an op of the graph. `and`, `or` and `a if c else b` evaluate both sides.

Assign to a vector as `record.vector[:] = expression` or `record.matrix[row] = expression`.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

Word = Annotated[int, "word"]  # a record's field of 32 unsigned bits
Vector = Annotated[np.ndarray, "dim"]
# (point, gradient) -> the log density at the point. It fills in the gradient.
type Density = Callable[[np.ndarray, np.ndarray], float]

IMPORTED_AT = time.time()  # no later than any kernel, whose source is read only when it is first compiled
_MASK = 0xFFFFFFFF


@dataclass(frozen=True)
class Kernel:
    """A resumable computation, and the classes whose annotations declare its state.

    `run(chain, settings, trace, density, ticks)` calls `density` at most `ticks` times, always on the same two
    vectors of `chain`, and returns whether it has finished. A row of `trace` is `trace_prefix` floats and then a
    vector. Vectors may be padded with zeros, which the kernel must keep at zero.
    """

    run: Callable[..., bool]
    chain: type
    settings: type
    trace_prefix: int
    point: str  # the fields of `chain` that `density` is given
    gradient: str
    shared: tuple[str, ...] = ()  # the vectors of `settings` that a density with further inputs is given


def word(value: Any) -> Any:
    """The low 32 bits of an integer."""
    return value & _MASK


def multiply_high(a: Any, b: Any) -> Any:
    """The high word of the product of two words."""
    return ((a * b) >> 32) & _MASK


def positions(vector: np.ndarray) -> np.ndarray:
    """0, 1, ... for each element of a vector."""
    return np.arange(len(vector), dtype=np.int64)


def combine_rows(matrix: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """The sum of the first `count` rows, each times its weight. It must not be assigned to `weights`."""
    return weights[:count] @ matrix[:count]


def to_float(value: Any) -> Any:
    """An integer, or a vector of them, as floats."""
    return value * np.float64(1.0)
