"""Emits the loops that a schedule asks for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from pyxmc import graph
from pyxmc.graph import Function, Node, control, linalg
from pyxmc.graph.reductions import LOG_PRODUCT
from pyxmc.loops import control_flow, factorisations, indices, ir
from pyxmc.loops.builder import Builder
from pyxmc.loops.elements import COMBINERS, Elements
from pyxmc.loops.indices import Index, Position
from pyxmc.loops.ir import Value
from pyxmc.loops.prepare import python_calls
from pyxmc.loops.scalars import type_of
from pyxmc.loops.schedule import Kind, Schedule, Task
from pyxmc.loops.storage import Array, DataPool, Source

_UNROLLED_BESIDE_A_LOOP = 8  # elements of the other axes that one iteration handles without a loop
_UNROLLED_WORK = 400  # instructions, for all of those


@dataclass
class Lowering:
    """Lowers one prepared function, and the bodies of its loops, into a builder.

    `cooperative` says that the threads of a workgroup share each parallel loop. `on_cpu` says that one thread
    runs the code, with its loops on vector lanes. `in_place` is for the `DataPool`.
    """

    b: Builder
    function: Function
    cooperative: bool
    on_cpu: bool = False
    in_place: Mapping[Node, ir.Region] | None = None
    pool: DataPool = field(init=False)
    calls: list[Node] = field(init=False)

    def __post_init__(self) -> None:
        self.pool = DataPool(self.function, self.in_place)
        self.calls = python_calls(self.function)

    def run(self, inputs: Sequence[Array], outputs: Sequence[Array], form: Function | None = None) -> None:
        """`form` is an equal function, with the same inputs and data, to emit in its place."""
        nodes = self.function.inputs
        sources = [array.source(self.b, type_of(node)) for array, node in zip(inputs, nodes, strict=True)]
        self.emit(form or self.function, sources, outputs)

    def emit(self, function: Function, inputs: Sequence[Source], outputs: Sequence[Array]) -> None:
        _Emitter(self, function, inputs, outputs).emit()

    def fill(self, array: Array, source: Source) -> None:
        """Write every element of an array."""
        x = graph.placeholder(array.shape)
        self.emit(Function((x,), (x,)), [source], [array])


class _Emitter:
    def __init__(
        self, lowering: Lowering, function: Function, inputs: Sequence[Source], outputs: Sequence[Array]
    ) -> None:
        self.lowering, self.b = lowering, lowering.b
        self.schedule = Schedule(function.outputs, accumulates=lowering.on_cpu)
        sources = dict(zip(function.inputs, inputs, strict=True))
        self.elements = Elements(self.b, lowering.pool, sources, self.schedule)
        self.arrays: dict[Node | int, Array] = dict(enumerate(outputs))
        self.scalars: dict[Node | int, Value] = {}
        self.results: dict[Node, list[Source]] = {}

    def emit(self) -> None:
        groups = self.schedule.groups()
        unfinished = Counter(task.node for group in groups for task in group)
        for group in groups:
            if group[0].kind is Kind.WHOLE:
                self._whole(group[0].source)
                continue
            self._group(group)
            for task in group:
                unfinished[task.node] -= 1
                if isinstance(task.node, Node) and unfinished[task.node] == 0:
                    self.elements.sources[task.node] = self._source(task.node)

    def _source(self, node: Node) -> Source:
        if node in self.scalars:
            value = self.scalars[node]
            return lambda position: value
        return self.arrays[node].source(self.b, type_of(node))

    def _array(self, task: Task) -> Array:
        if isinstance(task.node, Node) and task.node not in self.arrays:
            self.arrays[task.node] = Array.temporary(task.node.shape)
        array = self.arrays[task.node]
        return array.part(*task.within) if task.within else array

    def _put(self, task: Task, position: Position, value: Value) -> None:
        if isinstance(task.node, Node) and task.node.size == 1:
            self.scalars[task.node] = value
        else:
            self._array(task).store(self.b, position, value)

    def _group(self, group: list[Task]) -> None:
        b, extent = self.b, group[0].extent
        for task in group:
            if task.kind in (Kind.SCATTER, Kind.ACCUMULATE):
                self.arrays[task.node] = Array.temporary(task.source.shape)
                self.lowering.fill(self._array(task), lambda position: b.constant(0.0, ir.F64))
        # Threads that share a loop cannot add to one element in order, so each such scatter runs by itself.
        alone = [t for t in group if not extent or (t.kind is Kind.SCATTER and self.lowering.cooperative)]
        for task in alone:
            for position in indices.positions(b, task.shape, unroll=16):
                self._element(task, position)
        if len(alone) == len(group):
            return
        afterwards: list[Callable[[], None]] = []
        with b.parallel(extent) as loop:
            for task in group:
                if task not in alone:
                    afterwards += self._iteration(task, loop)
        for action in afterwards:
            action()

    def _iteration(self, task: Task, loop: ir.Parallel) -> list[Callable[[], None]]:
        """A task's share of one iteration. Returns what is left to do after the loop."""
        assert task.axis is not None
        b, node, lane = self.b, task.source, Index.over(loop.index, task.extent)
        if node.op is LOG_PRODUCT and task.kind is Kind.REDUCE:
            total = b.reduce(loop, "log_product", self.elements.at(node.args[0], (lane,)))
            return [partial(self._put, task, (), total)]
        if task.kind is Kind.REDUCE:
            kind, places = COMBINERS[node.op].name, list(indices.unrolled(node.shape))
            terms = [self.elements.reduced(node, position, {task.axis: lane}) for position in places]
            pairs = zip(places, terms, strict=True)
            return [
                partial(self._put, task, position, b.reduce(loop, kind, term)) for position, term in pairs
            ]
        if task.kind is Kind.ACCUMULATE and isinstance(node.args[0].op, graph.Elementwise):
            # A row's weight may take a loop of its own, which must not run again for each result.
            row = tuple(lane if axis == task.axis else indices.ZERO for axis in range(len(task.shape)))
            for arg in (arg for arg in node.args[0].args if arg.size == task.extent):
                self.elements.at(arg, indices.broadcast_from(row, arg.shape))
        others = task.shape[: task.axis] + task.shape[task.axis + 1 :]
        for position in indices.positions(
            b, others, min(_UNROLLED_BESIDE_A_LOOP, _UNROLLED_WORK // (task.cost + 1))
        ):
            self._element(task, indices.inserted(position, task.axis, lane))
        return []

    def _element(self, task: Task, position: Position) -> None:
        if task.kind is Kind.FILL:
            self._put(task, position, self.elements.at(task.source, position))
            return
        if task.kind is Kind.ACCUMULATE:
            result = tuple(index for axis, index in enumerate(position) if axis != task.axis)
            self._array(task).store(
                self.b, result, self.elements.at(task.source.args[0], position), accumulate=True
            )
            return
        node, (updates, index) = task.source, task.source.args
        row, valid = self.elements.row(node, position[: index.ndim], node.shape[0])
        value = self.elements.at(updates, position)
        value = value if valid is None else self.b.select(valid, value, 0.0)
        self._array(task).store(self.b, (row, *position[index.ndim :]), value, accumulate=True)

    def _whole(self, node: Node) -> None:
        if node.op is control.RESULT:
            self.elements.sources[node] = self.results[node.args[0]][node.attrs["position"]]
            return
        args: list[Source] = [partial(self.elements.at, arg) for arg in node.args]
        if node.dtype is graph.TUPLE:
            self.results[node] = _LOOPS[node.op](self.lowering, node, args)
        else:
            self.elements.sources[node] = _FACTORISATIONS[node.op](self.b, node, *args).source(self.b, ir.F64)


_LOOPS = {
    control.SCAN: control_flow.lower_scan,
    control.WHILE: control_flow.lower_while,
    control.CALLBACK: control_flow.lower_callback,
}
_FACTORISATIONS: dict[graph.Op, Callable[..., Array]] = {
    linalg.CHOLESKY: factorisations.lower_cholesky,
    linalg.SOLVE_LOWER: factorisations.lower_solve,
}
