"""Fusion: which nodes are stored, and which share a loop.

A node that is not stored is computed where it is used. The work that stores a node is a task. A task runs along
the longest axis of its work, and tasks that are ready together and have the same extent share one loop. So
the value and the gradient of a likelihood become one pass over its rows.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from pyxmc import graph
from pyxmc.graph import Elementwise, Node, Shape, control, gather, linalg, structure
from pyxmc.graph.node import longest_axis
from pyxmc.graph.reductions import LOG_PRODUCT, MAX, SUM
from pyxmc.loops import rounding, scalars

MOST_ACCUMULATORS = 64  # a reduction with more results than this is computed result by result
_ACCUMULATOR_WORK = 1024  # instructions: the limit on unrolling a reduction's results inside a loop
_ROWS_A_RESULT = 4  # from which a sum with many results stays in the one pass over its rows
_UNROLLED_WORK = 128  # instructions: the limit on unrolling a whole task
_WORTH_STORING = 10  # instructions an element, above which a second loop reads a node and does not redo it
_DEEPEST_INLINING = 48  # the lowering recurses this far


class Kind(Enum):
    FILL = auto()  # write the elements of `source`
    REDUCE = auto()  # accumulate along a reduced axis
    SCATTER = auto()
    ACCUMULATE = auto()  # the same with too many results for registers: each row adds to them in memory
    WHOLE = auto()  # an op with loops of its own


@dataclass(eq=False)
class Task:
    """Work on `source` towards storing `node`. An output has its number in place of a node."""

    kind: Kind
    node: Node | int
    source: Node
    shape: Shape  # of the work
    cost: int  # instructions for each element of the work
    within: tuple[int, int, int] | None = None  # (axis, start, length) for a part of a concatenation
    axis: int | None = field(init=False)  # the axis to run along in parallel, unless the work is unrolled

    def __post_init__(self) -> None:
        self.axis = None if _unrolls(self.shape, self.cost) else longest_axis(self.shape)

    @property
    def extent(self) -> int:
        return 0 if self.axis is None else self.shape[self.axis]

    @property
    def reads(self) -> tuple[Node, ...]:
        is_part = self.kind is Kind.FILL and self.node is not self.source
        return (self.source,) if is_part else self.source.args


def _unrolls(shape: Shape, cost: int) -> bool:
    """Whether work on an array is better done as scalars than in a loop."""
    size = math.prod(shape)
    return size <= 2 or (size <= 16 and max(shape) < 8 and size * cost <= _UNROLLED_WORK)


class Schedule:
    """The plan for some outputs. `costs` has each node's instructions an element, with what it inlines.

    `shared` has the nodes whose elements are read more than once.
    `accumulates` says that the iterations of a loop can cheaply add to one element.
    """

    def __init__(self, outputs: Sequence[Node], accumulates: bool = False) -> None:
        self.outputs, self._accumulates = outputs, accumulates
        self.order = [node for node in graph.topological_order(outputs) if node.args]
        self.uses = Counter([*(arg for node in self.order for arg in node.args), *outputs])
        self.stored: dict[Node, Kind] = {}
        self.costs: dict[Node, int] = {}
        self._needs: dict[Node, dict[Node, None]] = {}
        readers: dict[Node, list[Node]] = defaultdict(list)
        for node in self.order:
            for operand in _read_repeatedly(node):
                if (source := _behind_views(operand)).args:
                    self.stored[source] = Kind.FILL
                    readers[source].append(node)
        read_twice = [node for node, count in self.uses.items() if count > 1]
        self.shared = rounding.shared_nodes(self.order, [*read_twice, *readers])
        sums = {node.args[0]: node for node in self.order if node.op is SUM and self.uses[node.args[0]] == 1}
        weights = {x for x, nodes in readers.items() if all(_weighs_rows(x, sums.get(n)) for n in nodes)}
        for node in self.order:
            if node.op is MAX and (compared := self._compared_with(node)) is not None:
                self.stored[compared] = Kind.FILL
                weights.discard(compared)
        depths: dict[Node, int] = {}
        for node in self.order:
            inline = [arg for arg in node.args if arg.args and (arg not in self.stored or arg in weights)]
            depths[node] = 1 + max((depths[arg] for arg in inline), default=0)
            self.costs[node] = min(self._cost(node), 10**6)
            kind = self._kind(node)
            if kind is not None or depths[node] > _DEEPEST_INLINING:
                self.stored[node] = kind or Kind.FILL
                weights.discard(node)
        # An iteration computes a row's weight once for all of its accumulators, so it need not be stored.
        for weight in weights:
            if all(
                self.stored.get(sums[reader]) in (Kind.REDUCE, Kind.ACCUMULATE) for reader in readers[weight]
            ):
                del self.stored[weight]

    def _compared_with(self, maximum: Node) -> Node | None:
        """What a maximum is taken of, if other nodes read that too.

        A gradient finds the largest element by equality, and `logsumexp` subtracts it. Computed a second time,
        with a product and a sum fused in one place and not in the other, it could differ in its last bit.
        """
        node, shared = maximum.args[0], False
        while True:
            shared |= self.uses[node] > 1
            if node.op not in rounding.ROUNDS_NOTHING:
                return node if shared and node.args else None
            node = node.args[0]

    def _read_cost(self, node: Node) -> int:
        return 0 if node in self.stored or not node.args else self.costs[node]

    def _cost(self, node: Node) -> int:
        operands = sum(self._read_cost(arg) for arg in set(node.args))
        if isinstance(node.op, Elementwise):
            return operands + scalars.cost(node.op)
        if node.op in (SUM, MAX, gather.SEGMENT_SUM):
            return (operands + 1) * max(node.args[0].size // node.size, 2)
        return operands + (4 if node.op is gather.TAKE else 0)

    def _kind(self, node: Node) -> Kind | None:
        if node.dtype is graph.TUPLE or node.op in (control.RESULT, linalg.CHOLESKY, linalg.SOLVE_LOWER):
            return Kind.WHOLE
        if node.op is LOG_PRODUCT:
            return Kind.REDUCE
        if node.op is gather.SCATTER_ADD:
            return Kind.SCATTER
        if node.op in (SUM, MAX) and not _unrolls(shape := node.args[0].shape, self._read_cost(node.args[0])):
            few = (
                node.size <= MOST_ACCUMULATORS
                and node.size * self._read_cost(node.args[0]) <= _ACCUMULATOR_WORK
            )
            if longest_axis(shape) in node.attrs["axes"] and (few or node.size <= 4):
                return Kind.REDUCE
            tall = node.attrs["axes"] == (longest_axis(shape),) and max(shape) >= _ROWS_A_RESULT * node.size
            if self._accumulates and node.op is SUM and tall:
                return Kind.ACCUMULATE
        if node.size == 1 or node.op in (structure.CONCATENATE, gather.SEGMENT_SUM):
            return Kind.FILL
        return None

    def _fills(self, node: Node | int, source: Node) -> Iterator[Task]:
        """Each part of a concatenation is written straight to its place."""
        if source.op is structure.CONCATENATE and (node is source or self.uses[source] == 1):
            axis, start = source.attrs["axis"], 0
            for part in source.args:
                yield Task(
                    Kind.FILL, node, part, part.shape, self._read_cost(part), (axis, start, part.shape[axis])
                )
                start += part.shape[axis]
        elif source.size:
            cost = self.costs[source] if node is source else self._read_cost(source)
            yield Task(Kind.FILL, node, source, source.shape, cost)

    def _tasks(self) -> list[Task]:
        tasks: list[Task] = []
        direct = {node for node in self.outputs if node.op is structure.CONCATENATE and self.uses[node] == 1}
        for node in self.order:
            kind = self.stored.get(node)
            if kind is Kind.FILL and node not in direct:
                tasks += self._fills(node, node)
            elif kind is not None and kind is not Kind.FILL:
                shape = () if kind is Kind.WHOLE else node.args[0].shape
                tasks.append(Task(kind, node, node, shape, self._read_cost(node.args[0])))
        for number, output in enumerate(self.outputs):
            tasks += self._fills(number, output)
        return tasks

    def _needed_by(self, nodes: Sequence[Node]) -> dict[Node, None]:
        """The stored nodes that must be ready before these can be read. A dict, to keep the order fixed."""
        needs: dict[Node, None] = {}
        for node in nodes:
            if node in self.stored:
                needs[node] = None
            elif node.args:
                if node not in self._needs:
                    self._needs[node] = self._needed_by(node.args)
                needs |= self._needs[node]
        return needs

    def groups(self) -> list[list[Task]]:
        """Tasks in the order to run them. A group is one loop, or a single task with no extent."""
        tasks = self._tasks()
        unfinished = Counter(task.node for task in tasks)
        waiting: dict[Node | int, list[Task]] = defaultdict(list)
        missing: dict[Task, int] = {}
        serial: deque[Task] = deque()
        loops: dict[int, list[Task]] = defaultdict(list)

        def release(task: Task) -> None:
            (loops[task.extent] if task.extent else serial).append(task)

        for task in tasks:
            needs = self._needed_by(task.reads)
            missing[task] = len(needs)
            for node in needs:
                waiting[node].append(task)
            if not needs:
                release(task)
        groups = []
        while serial or loops:
            # Long loops wait as long as they can, and so gather the most tasks.
            groups.append([serial.popleft()] if serial else loops.pop(min(loops)))
            for done in groups[-1]:
                unfinished[done.node] -= 1
                for task in waiting[done.node] if unfinished[done.node] == 0 else ():
                    missing[task] -= 1
                    if missing[task] == 0:
                        release(task)
        return self._with_shared_work_stored(groups)

    def _with_shared_work_stored(self, groups: list[list[Task]]) -> list[list[Task]]:
        """Store a costly node in the first group that computes it, if a later loop would compute it again."""
        first: dict[Node, int] = {}
        shared: set[Node] = set()
        for number, group in enumerate(groups):
            pending, seen = [node for task in group for node in task.reads], set()
            while pending:
                node = pending.pop()
                if node in seen or node in self.stored or not node.args:
                    continue
                seen.add(node)
                earlier = first.setdefault(node, number)
                # Unrolled tasks share their values without help.
                apart = earlier != number and (group[0].extent or groups[earlier][0].extent)
                if apart and self.costs[node] > _WORTH_STORING and node.op not in structure.VIEWS:
                    shared.add(node)
                else:
                    pending += node.args
        before: dict[int, list[list[Task]]] = defaultdict(list)
        for node in self.order:
            if node in shared:
                task, group = Task(Kind.FILL, node, node, node.shape, self.costs[node]), groups[first[node]]
                if task.extent and task.extent == group[0].extent:
                    group.append(task)
                else:
                    before[first[node]].append([task])
        return [step for number, group in enumerate(groups) for step in (*before[number], group)]


def _behind_views(node: Node) -> Node:
    while node.op in structure.VIEWS:
        node = node.args[0]
    return node


def _weighs_rows(weight: Node, total: Node | None) -> bool:
    """Whether `total` is like Xᵀw: a sum over rows of terms that all read the row's one element of `weight`."""
    if total is None or not isinstance(total.args[0].op, Elementwise):
        return False
    terms = total.args[0]
    axis = longest_axis(terms.shape)
    shapes = [arg.shape for arg in terms.args if _behind_views(arg) is weight]
    along_rows = tuple(length if k == axis else 1 for k, length in enumerate(terms.shape))
    return (
        total.attrs["axes"] == (axis,)
        and weight.size == terms.shape[axis]
        and all(shape == along_rows for shape in shapes)
    )


def _read_repeatedly(node: Node) -> Sequence[Node]:
    """The arguments whose elements the node reads many times or out of order."""
    if isinstance(node.op, Elementwise) or node.op is structure.BROADCAST:
        return [arg for arg in node.args if arg.size < node.size]
    if node.op in (gather.TAKE, gather.SEGMENT_SUM):
        return node.args[:1]
    if node.dtype is graph.TUPLE or node.op in (linalg.CHOLESKY, linalg.SOLVE_LOWER):
        return node.args
    return ()
