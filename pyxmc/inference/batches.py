"""A compiled function of one position, evaluated at many."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pyxmc import graph
from pyxmc.backends import Backend
from pyxmc.graph import Node
from pyxmc.modelling.evaluation import AtPoints

_MOST_POINTS = 256
_MOST_ELEMENTS = 1 << 20  # in all the steps of one batch


class Batched:
    """Compiled for one size of batch, a power of two up to `most`. The `shared` inputs serve all points."""

    def __init__(
        self,
        backend: Backend,
        position: Node,
        outputs: Sequence[Node],
        shared: Sequence[Node] = (),
        most: int = _MOST_POINTS,
    ) -> None:
        fitting = _MOST_ELEMENTS // max(AtPoints(position, outputs).elements, 1)
        self._size = 1 << (max(1, min(fitting, most)).bit_length() - 1)
        self._shapes = [node.shape for node in outputs]
        stacked = graph.placeholder((self._size, position.size))
        batched = graph.batch(outputs, {position: stacked}, self._size)
        self._executable = backend.compile(graph.Function((stacked, *shared), tuple(batched)))
        self.evaluations = 0

    def __call__(self, points: np.ndarray, *shared: np.ndarray) -> list[np.ndarray]:
        """Each output, with a row for each point."""
        results = [np.empty((len(points), *shape)) for shape in self._shapes]
        for first in range(0, len(points), self._size):
            rows = points[first : first + self._size]
            full = rows if len(rows) == self._size else np.resize(rows, (self._size, rows.shape[1]))
            for result, values in zip(results, self._executable(full, *shared), strict=True):
                result[first : first + len(rows)] = values[: len(rows)]
        self.evaluations += len(points)
        return results
