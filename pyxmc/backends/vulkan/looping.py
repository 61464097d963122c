"""The ways to spell a loop in GLSL. Each opens braces, once or many times, and yields what belongs in them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pyxmc.backends.vulkan.lookahead import read_ahead
from pyxmc.backends.vulkan.placement import LONGEST_REPEATED
from pyxmc.loops import dataflow, ir
from pyxmc.loops.ir import Value

if TYPE_CHECKING:
    from pyxmc.backends.vulkan.writer import Writer

LONGEST_UNROLLED = 2 * LONGEST_REPEATED  # iterations

_MOST_READ_AHEAD = 36  # doubles, each of which holds two registers while it waits
_LONGEST_REPEATED_BODY = 200  # statements


def inlined_size(block: ir.Block) -> int:
    """Its statements once a driver has inlined every call, as all of them do."""
    calls = [part.detail for part in ir.walk(block) if isinstance(part, Value) and part.op == "call"]
    return ir.count_statements(block) + sum(inlined_size(routine.body) for routine in calls)


def counted(w: Writer, counter: Value, start: Value, stop: Value, body: ir.Block) -> Iterator[ir.Block]:
    """Short loops are unrolled here and never by the driver: Mesa's time for that grows with the square."""
    name, short = w.name(counter), stop.number is not None and stop.number <= LONGEST_UNROLLED
    straight = short and not any(ir.blocks_of(part) for part in body)
    if straight and start.number == 0 and stop.number * inlined_size(body) <= w.target.unroll_limit:
        for iteration in range(stop.number):
            with w.braces(""):
                w.line(f"const int {name} = {iteration};")
                yield body
    else:
        head = f"for (int {name} = {w.use(start)}; {name} < {w.use(stop)}; {name}++)"
        with w.braces("[[dont_unroll]] " * short + head):
            yield body


def in_turns(w: Writer, loop: ir.Parallel | ir.For, most: int, lane: str, step: int) -> Iterator[ir.Block]:
    """From `lane` on, a thread reads for up to `most` of its iterations, and only then computes them."""
    counter, stop = (loop.counter, loop.stop) if isinstance(loop, ir.For) else (loop.index, loop.extent)
    together, count = _leading(loop, min(most, (stop.number or 0) // step))
    if isinstance(loop, ir.Parallel) and not any(dataflow.variables(loop.body)):
        together = loop.body  # the arithmetic too, so that its latencies overlap
    name, end, done = w.name(counter), w.use(stop), 0
    if count > 1:
        done = stop.number - stop.number % (count * step)
        with w.braces(f"for (int {name}_at = {lane}; {name}_at < {done}; {name}_at += {count * step})"):
            for _ in _side_by_side(w, counter, [f"{name}_at + {k * step}" for k in range(count)], together):
                with w.braces(""):
                    yield loop.body[len(together) :]
    if stop.number is not None and done < stop.number <= done + step:
        with w.braces(f"if ({done} + {lane} < {end})"):
            w.line(f"int {name} = {done} + {lane};")
            yield loop.body
    elif done != stop.number:
        with w.braces(f"for (int {name} = {done} + {lane}; {name} < {end}; {name} += {step})"):
            yield loop.body


def _leading(loop: ir.Parallel | ir.For, most: int) -> tuple[ir.Block, int]:
    """The statements that may run ahead, and for how many iterations that is worth it."""
    count = read_ahead(loop)
    early = loop.body[:count]
    reads = sum(1 for _ in dataflow.accesses(early))
    small = reads and inlined_size(loop.body) <= _LONGEST_REPEATED_BODY
    return early, min(most, _MOST_READ_AHEAD // reads) if small else 1


def _side_by_side(w: Writer, counter: Value, places: list[str], statements: ir.Block) -> Iterator[None]:
    """Write each statement for all of the counter's `places`. Then yield for each, with its names in force."""
    names = {value: w.name(value) for value in (counter, *statements) if isinstance(value, Value)}
    turns = [{value: f"{name}_{turn}" for value, name in names.items()} for turn in range(len(places))]
    for renamed, place in zip(turns, places, strict=True):
        w.line(f"int {renamed[counter]} = {place};")
    for statement in statements:
        for renamed in turns:
            w.names.update(renamed.items())
            w.block([statement])
    for renamed in turns:
        w.names.update(renamed.items())
        yield
    w.names.update(names.items())
