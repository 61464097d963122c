"""Turning stretches of the trace into the result, a tile of chains and draws at a time.

A tile stays in the cache from the trace to the result, so each number of the result is written once. Tiles do not
depend on the number of threads.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from pyxmc.inference.nuts import NUTS, STATISTICS
from pyxmc.modelling.evaluation import AtPoints
from pyxmc.modelling.row_function import RowFunction

_TILE_BYTES = 2**24  # with smaller ones, threads mostly wait for each other between calls of NumPy
_TILE_BYTES_WITH_LOOPS = 2**26  # Python runs each step of a loop, once for each tile
_SMALL_MODEL, _MANY_POINTS = 200, 1000  # elements of all the steps for one point, and points in a tile
_STATISTICS_BYTES = sum(np.dtype(dtype).itemsize for dtype in STATISTICS.values())

# Turns points and their log densities from the sampler's coordinates into the model's, in place.
type Restore = Callable[[np.ndarray, np.ndarray], None]


def result_bytes(outputs: AtPoints) -> int:
    """Of one point."""
    return _STATISTICS_BYTES + 8 * sum(math.prod(shape) for shape in outputs.shapes)


def working_bytes(outputs: AtPoints) -> int:
    """Of one point: its row, the copies that undo centring, and every step on the way to the outputs."""
    return 8 * (NUTS.trace_prefix + 3 * outputs.dim + outputs.elements)


def tile_points(outputs: AtPoints) -> int:
    return max(1, (_TILE_BYTES_WITH_LOOPS if outputs.has_loops else _TILE_BYTES) // working_bytes(outputs))


class Collector:
    """`values` and `statistics` are (chain, draw, ...), and are complete once `wait` has returned."""

    def __init__(
        self, outputs: AtPoints, shape: tuple[int, int], restore: Restore | None, points: int, threads: int
    ) -> None:
        self.values = [np.empty(shape + own) for own in outputs.shapes]
        self.statistics: dict[str, np.ndarray] = {
            name: np.empty(shape, dtype) for name, dtype in STATISTICS.items()
        }
        self._outputs, self._restore, self._points, self._threads = outputs, restore, points, threads
        self._pool: ThreadPoolExecutor | None = None
        self._row_functions: dict[int, RowFunction] = {}
        self._pending: list[Future[None]] = []

    def store(self, first: int, rows: np.ndarray, background: bool = False) -> None:
        """Store the draws from `first` on. In the `background`, `rows` is read until the next `store` or `wait`."""
        self.wait()
        chains, draws, _ = rows.shape
        if not draws:
            return
        tiles = itertools.product(_cut(chains, max(1, self._points // draws)), _cut(draws, self._points))
        tasks = []
        for some, span in tiles:
            tile, place = rows[some, span], (some, slice(first + span.start, first + span.stop))
            tasks.append((tile, place, self._function_of(tile.shape[0] * tile.shape[1])))
        if not background and min(self._threads, len(tasks)) == 1:
            for task in tasks:
                self._store_tile(*task)
            return
        self._pool = self._pool or ThreadPoolExecutor(self._threads, "pyxmc")
        self._pending = [self._pool.submit(self._store_tile, *task) for task in tasks]
        if not background:
            self.wait()

    def wait(self) -> None:
        while self._pending:
            self._pending.pop().result()

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)

    def _function_of(self, count: int) -> Callable[[np.ndarray], list[np.ndarray]]:
        """With the points first, NumPy would reduce the few elements of a small model one point at a time."""
        outputs = self._outputs
        if (
            count < _MANY_POINTS
            or outputs.has_loops
            or outputs.elements > _SMALL_MODEL
            or not outputs.reduces
        ):
            return outputs.for_count(count)
        if count not in self._row_functions:
            self._row_functions[count] = RowFunction([outputs.position], [], outputs.nodes, count)
        function = self._row_functions[count]
        return lambda points: function([points], [])

    def _store_tile(
        self, tile: np.ndarray, place: tuple[slice, slice], evaluate: Callable[[np.ndarray], list[np.ndarray]]
    ) -> None:
        if tile.strides[0] < tile.strides[1]:  # a device keeps a chain's rows far apart
            tile = np.ascontiguousarray(tile)
        for column, values in enumerate(self.statistics.values()):
            values[place] = tile[:, :, column]
        points = tile[:, :, NUTS.trace_prefix :].copy()
        if self._restore is not None:
            self._restore(points, self.statistics["lp"][place])
        for values, found in zip(self.values, evaluate(points.reshape(-1, points.shape[2])), strict=True):
            values[place] = found.reshape(points.shape[:2] + values.shape[2:])


def _cut(count: int, most: int) -> list[slice]:
    """As few slices as may be, of at most two lengths, since each length needs a function of its own."""
    pieces = -(-count // most)
    return [slice(count * piece // pieces, count * (piece + 1) // pieces) for piece in range(pieces)]
