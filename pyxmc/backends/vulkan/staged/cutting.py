"""Cuts a function's statements into stages.

A wide stage is some long parallel loops that do not depend on each other. A narrow stage is anything else.
Statements move past each other where their data allow it, so that there are few stages.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from pyxmc.backends.vulkan.looping import inlined_size
from pyxmc.backends.vulkan.tuning import Tuning
from pyxmc.loops import dataflow, ir
from pyxmc.loops.ir import Block, Buffer, Parallel, Reduction, Value
from pyxmc.loops.schedule import MOST_ACCUMULATORS

_LOAD = 4  # instructions that a read of memory counts as
_UNKNOWN_TRIPS = 8


@dataclass(eq=False)
class WideLoop:
    """Each workgroup leaves its share of the loop's reductions. `total`, in a later stage, is to add them up."""

    loop: Parallel
    total: Parallel


type Stage = Block | tuple[WideLoop, ...]


@dataclass(eq=False)
class _Unit:
    """Statements that stay together."""

    body: Block
    wide: WideLoop | None = None
    needs: set[_Unit] = field(default_factory=set)


def cut(body: Block, tuning: Tuning, apart: bool) -> list[Stage]:
    """With `apart` no stage holds two wide loops."""
    waiting = _units(body, tuning)
    done: set[_Unit] = set()
    stages: list[Stage] = []
    while waiting:
        ready = [unit for unit in waiting if unit.wide and unit.needs <= done]
        # Narrow work waits until a wide loop needs it, except at the start, where it shares the kernel's shader.
        if ready and (stages or not any(unit.needs <= done for unit in waiting if not unit.wide)):
            if not apart:
                _join_followers(ready, waiting, done)
            done.update(ready)
            for batch in _batches(ready, 0 if apart else tuning.most_statements):
                stages.append(tuple(unit.wide for unit in batch if unit.wide))
        else:
            for unit in waiting:
                if not unit.wide and unit.needs <= done:
                    done.add(unit)
            narrow = [unit for unit in waiting if unit in done and unit.body]
            for batch in _batches(narrow, tuning.most_statements):
                stages.append([statement for unit in batch for statement in unit.body])
        waiting = [unit for unit in waiting if unit not in done]
    return stages


def _batches(units: list[_Unit], most_statements: int) -> list[list[_Unit]]:
    batches: list[list[_Unit]] = []
    room = 0
    for unit in units:
        size = inlined_size(unit.body)
        if size > room:
            batches.append([])
            room = most_statements
        batches[-1].append(unit)
        room -= size
    return batches


def _work(block: Block) -> int:
    """About how many instructions it runs."""
    total = 0
    for statement in block:
        inner = sum(map(_work, ir.blocks_of(statement)))
        if isinstance(statement, ir.For | ir.While):
            inner *= (isinstance(statement, ir.For) and statement.stop.number) or _UNKNOWN_TRIPS
        elif isinstance(statement, Value) and statement.op == "call":
            inner = _work(statement.detail.body)
        total += inner + (_LOAD if ir.buffers_of(statement) else 1)
    return total


def _units(body: Block, tuning: Tuning) -> list[_Unit]:
    units: list[_Unit] = []
    definers: dict[Value, _Unit] = {}
    earlier: dict[tuple[Buffer, bool], list[tuple[range, _Unit]]] = defaultdict(list)
    for run in dataflow.inseparable_runs(body):
        unit = _Unit(run, needs={definers[value] for value in dataflow.free_values(run)})
        units.append(unit)
        spans = dataflow.footprint(run)
        for (buffer, writes), span in spans.items():
            for other, user in earlier[buffer, True] + (earlier[buffer, False] if writes else []):
                if span.start < other.stop and other.start < span.stop:
                    unit.needs.add(user)
        for key, span in spans.items():
            earlier[key].append((span, unit))
        loop = run[0]
        if isinstance(loop, Parallel) and len(run) == 1 and _is_wide(loop, tuning):
            unit.wide = WideLoop(loop, Parallel(Value("given", (), ir.INT), loop.extent, []))
            if loop.reductions:
                units.append(_Unit([_take_over_results(unit.wide)], needs={unit}))
        definers |= dict.fromkeys(dataflow.defined(units[-1].body), units[-1])
    return units


def _is_wide(loop: Parallel, tuning: Tuning) -> bool:
    extent = loop.extent.number
    return extent is not None and extent * (_work(loop.body) + len(loop.reductions)) >= tuning.least_wide_work


def _take_over_results(wide: WideLoop) -> Parallel:
    """Make `total` define the loop's results. Its terms are the loop's new ones, until it has a body."""
    for reduction in wide.loop.reductions:
        share = Value("given", (), ir.F64)
        wide.total.reductions.append(Reduction(reduction.kind_of_total, share, reduction.result))
        reduction.result = share
    return wide.total


def _join_followers(ready: list[_Unit], waiting: list[_Unit], done: set[_Unit]) -> None:
    """Append to a ready loop each loop whose iteration i waits only for its iteration i, to save a pass."""
    for host in ready:
        for unit in waiting:
            if not (host.wide and unit.wide) or unit in done or unit.needs - done != {host}:
                continue
            first, second = host.wide, unit.wide
            if _in_step(first.loop, second.loop):
                dataflow.substitute(unit.body, {second.loop.index: first.loop.index})
                first.loop.body += second.loop.body
                first.loop.reductions += second.loop.reductions
                _move_totals(unit, host, waiting)
                done.add(unit)


def _move_totals(unit: _Unit, host: _Unit, waiting: list[_Unit]) -> None:
    """Let one `total` serve both loops, and make what waited for the follower wait for its host."""
    assert unit.wide and host.wide
    kept, dropped = host.wide.total, unit.wide.total
    adders = {other.body[0]: other for other in waiting if other.body and other.body[0] in (kept, dropped)}
    if kept not in adders:
        host.wide.total = dropped
    elif dropped in adders:
        kept.reductions += dropped.reductions
        adders[dropped].body = []
        adders[dropped].needs.add(adders[kept])
    for other in waiting:
        if unit in other.needs:
            other.needs.add(host)


def _in_step(first: Parallel, second: Parallel) -> bool:
    extent = first.extent.number
    if second.extent.number != extent or len(first.reductions + second.reductions) > MOST_ACCUMULATORS:
        return False
    touched = [(loop, access) for loop in (first, second) for access in dataflow.accesses(loop.body)]
    written = {access.buffer for _, access in touched if access.writes}
    common = written.intersection(*({a.buffer for a in dataflow.accesses(x.body)} for x in (first, second)))
    offsets = (dataflow.offset_from(loop.index, a.element) for loop, a in touched if a.buffer in common)
    return all(offset is not None and offset % extent == 0 for offset in offsets)
