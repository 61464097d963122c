"""Running steps over many draws, a tile of draws at a time.

The tiles depend on the model's shapes alone, and each step has its own random stream in each tile. So neither
the number of threads nor what else is asked for changes a draw.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from pyxmc import graph
from pyxmc.backends import Backend
from pyxmc.backends.protocol import Executable
from pyxmc.graph import Node
from pyxmc.inference.options import available_cores
from pyxmc.modelling.blame import Line, blame

_TILE_ELEMENTS = 1 << 17  # in a tile's largest array, which then stays in the cache
_ARRAYS_OF_A_THREAD = 8
_LEAST_WORKSPACE = 1 << 25  # bytes
_STREAM = 0x70726564  # keeps these random numbers apart from others that are made from the same seed


@dataclass(frozen=True, eq=False)
class Tile:
    """Some of the draws, and the values known for them so far, each with the draws first."""

    number: int
    rows: np.ndarray
    seed: int
    values: dict[Node, np.ndarray] = field(default_factory=dict)

    def first(self, node: Node) -> np.ndarray:
        """A value at the first draw. A variable that was summed out has none, and is taken as 0."""
        return graph.as_array(self.values[node][0]) if node in self.values else np.zeros(node.shape)

    def generator(self, name: str) -> np.random.Generator:
        key = (_STREAM, self.number, *name.encode())
        return np.random.Generator(np.random.SFC64(np.random.SeedSequence(self.seed, spawn_key=key)))


@dataclass(frozen=True, eq=False)
class Step:
    """How a placeholder gets its values, from those of the nodes that it needs."""

    name: str
    line: Line
    node: Node
    make: Callable[[Tile], np.ndarray]
    needs: Sequence[Node] = ()
    check: Node | None = None  # the one of them that only says whether the others are valid


def needed_steps(outputs: Iterable[Node], makers: Mapping[Node, Callable[[], Step]]) -> list[Step]:
    """The steps that the outputs depend on. `makers` has one for each placeholder, each after its parents."""
    seen = set(graph.topological_order(outputs))
    steps = []
    for node in reversed(list(makers)):
        if node in seen:
            steps.append(makers[node]())
            seen.update(graph.topological_order(steps[-1].needs, seen))
    return steps[::-1]


def largest_array(nodes: Iterable[Node]) -> int:
    """The most elements that a step on the way to these nodes has, for one draw."""
    return max([1, *(node.size for node in graph.topological_order(nodes) if not node.constant)])


def tile_size(count: int, largest: int) -> int:
    """The draws in each of the fewest tiles that hold them all."""
    return math.ceil(count / math.ceil(count / max(_TILE_ELEMENTS // largest, 1)))


class Program:
    """Steps and outputs, compiled for tiles of `count` draws in all."""

    def __init__(self, steps: Sequence[Step], outputs: Sequence[Node], count: int, largest: int) -> None:
        self._steps, self._outputs, self._count, self._largest = steps, outputs, count, largest
        self._varying_outputs = {node for node in outputs if not node.constant}
        self._size = tile_size(count, largest)
        self._tiles = math.ceil(count / self._size)

    def run(self, results: Sequence[np.ndarray], backend: Backend, seed: int) -> None:
        """Fill an array for each output."""
        known: set[Node] = set()
        stages = []
        for step in self._steps:
            stages.append(self._stage(step.needs, known, backend))
            known.add(step.node)
        last = self._stage(self._outputs, known, backend)

        def run_tile(number: int) -> None:
            first = number * self._size
            # The last tile repeats its last draw, so that one shape serves for all.
            tile = Tile(number, np.minimum(np.arange(first, first + self._size), self._count - 1), seed)
            with np.errstate(all="ignore"):
                for stage, step in zip(stages, self._steps, strict=True):
                    with blame(step.name, step.line):
                        stage(tile)
                        tile.values[step.node] = step.make(tile)
                last(tile)
            for result, node in zip(results, self._outputs, strict=True):
                result[first : first + self._size] = tile.values[node][: self._count - first]
            tile.values.clear()  # or a cycle of references would hold them until the next collection

        run_tile(0)
        workspace = max(sum(result.nbytes for result in results) // 2, _LEAST_WORKSPACE)
        threads = min(available_cores(), workspace // (8 * _ARRAYS_OF_A_THREAD * self._size * self._largest))
        if threads < 2 or self._tiles < 3 or backend.name not in ("numpy", "native"):
            for number in range(1, self._tiles):
                run_tile(number)
            return
        pool = ThreadPoolExecutor(threads, "pyxmc prediction")
        try:
            list(pool.map(run_tile, range(1, self._tiles)))
        finally:
            pool.shutdown(cancel_futures=True)

    def _stage(self, needs: Sequence[Node], known: set[Node], backend: Backend) -> Callable[[Tile], None]:
        """What adds these nodes to a tile's values, with any outputs on the way to them."""
        order = graph.topological_order(needs, known)
        needed = set(needs)
        outputs = [node for node in order if node in needed or node in self._varying_outputs]
        inputs = list(dict.fromkeys(arg for node in order for arg in node.args if arg in known))
        known.update(outputs)
        if not outputs:
            return lambda tile: None
        stacked = {node: graph.placeholder((self._size, *node.shape), node.dtype) for node in inputs}
        batched = graph.batch(outputs, stacked, self._size)
        function: Executable = backend.compile(graph.Function(tuple(stacked.values()), tuple(batched)))

        def stage(tile: Tile) -> None:
            values = function(*(graph.as_array(tile.values[node]) for node in inputs))
            tile.values.update(zip(outputs, values, strict=True))

        return stage
