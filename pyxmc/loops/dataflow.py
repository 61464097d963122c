"""What statements of the IR define, use, read and write."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pyxmc.loops import ir
from pyxmc.loops.ir import Block, Buffer, Value, Variable

_OPERANDS: dict[type, tuple[str, ...]] = {
    ir.Assign: ("value",),
    ir.Store: ("index", "value"),
    ir.For: ("start", "stop"),
    ir.While: (),
    ir.External: (),
    ir.If: ("condition",),
    ir.Parallel: ("extent",),
}


def replace_uses(block: Block, replacement: Callable[[Value], Value]) -> None:
    """Offer every operand in a block to `replacement`, and put what it returns in its place."""
    for statement in ir.walk(block):
        if isinstance(statement, Value):
            statement.args = tuple(map(replacement, statement.args))
            continue
        for name in _OPERANDS[type(statement)]:
            setattr(statement, name, replacement(getattr(statement, name)))
        for reduction in statement.reductions if isinstance(statement, ir.Parallel) else ():
            reduction.value = replacement(reduction.value)


def substitute(block: Block, replacements: Mapping[Value, Value]) -> None:
    replace_uses(block, lambda value: replacements.get(value, value))


def defined(block: Block) -> Iterator[Value]:
    for statement in ir.walk(block):
        if isinstance(statement, Value):
            yield statement
        elif isinstance(statement, ir.For):
            yield statement.counter
        elif isinstance(statement, ir.Parallel):
            yield statement.index
            yield from (reduction.result for reduction in statement.reductions)


def free_values(block: Block) -> list[Value]:
    """Those that it uses and does not define, constants apart."""
    used: dict[Value, Value] = {}
    replace_uses(block, lambda value: used.setdefault(value, value))
    inside = set(defined(block))
    return [value for value in used if value not in inside and value.op != "constant"]


def variables(block: Block) -> Iterator[Variable]:
    """Those that it reads or assigns."""
    for statement in ir.walk(block):
        if isinstance(statement, ir.Assign):
            yield statement.variable
        elif isinstance(statement, ir.While):
            yield statement.flag
        elif isinstance(statement, Value) and statement.op == "get":
            yield statement.detail


def inseparable_runs(body: Block) -> list[Block]:
    """The shortest runs of statements that hold every use of their variables. A block may be cut between them."""
    used = [list(variables([statement])) for statement in body]
    last_use = {variable: number for number, some in enumerate(used) for variable in some}
    runs: list[Block] = []
    end = -1
    for number, statement in enumerate(body):
        if number > end:
            runs.append([])
        runs[-1].append(statement)
        end = max([end, *(last_use[variable] for variable in used[number])])
    return runs


def shared_temporaries(blocks: Sequence[Block]) -> list[Buffer]:
    """Those that several blocks use, in the order of the program, so that the code is the same every time."""
    found = Counter(buffer for block in blocks for buffer in ir.temporaries(block))
    return [buffer for buffer, count in found.items() if count > 1]


def affine(index: Value) -> tuple[int, dict[Value, int]]:
    """An integer as a number plus multiples of values."""
    if index.number is not None:
        return index.number, {}
    if index.op in ("add", "multiply"):
        (left, left_terms), (right, right_terms) = map(affine, index.args)
        if index.op == "add":
            sums = {value: left_terms.get(value, 0) + factor for value, factor in right_terms.items()}
            return left + right, left_terms | sums
        if not right_terms:
            return left * right, {value: factor * right for value, factor in left_terms.items()}
    return 0, {index: 1}


def offset_from(counter: Value, index: Value) -> int | None:
    """The number k, if the index is `counter + k`."""
    offset, terms = affine(index)
    return offset if terms == {counter: 1} else None


class Access(NamedTuple):
    buffer: Buffer
    element: Value
    writes: bool


def accesses(block: Block) -> Iterator[Access]:
    for statement in ir.walk(block):
        if isinstance(statement, ir.Store):
            yield Access(statement.buffer, statement.index, True)
        elif isinstance(statement, Value) and statement.op == "load":
            yield Access(statement.detail, statement.args[0], False)


def footprint(block: Block) -> dict[tuple[Buffer, bool], range]:
    """For each buffer that can be written, a range that holds the elements read, and one for those written."""
    last: dict[Value, int | None] = {}
    for loop in ir.walk(block):
        if isinstance(loop, ir.Parallel | ir.For):
            counter, stop = (
                (loop.counter, loop.stop) if isinstance(loop, ir.For) else (loop.index, loop.extent)
            )
            last[counter] = None if stop.number is None else stop.number - 1
    found: dict[tuple[Buffer, bool], range] = {}
    for buffer, index, writes in accesses(block):
        if buffer.region is not None and not buffer.region.writable:
            continue
        offset, terms = affine(index)
        ends = [factor * end for value, factor in terms.items() if (end := last.get(value)) is not None]
        low, high = offset + sum(min(end, 0) for end in ends), offset + sum(max(end, 0) for end in ends)
        span = range(low, high + 1) if len(ends) == len(terms) else range(buffer.size)
        known = found.get((buffer, writes), span)
        found[buffer, writes] = range(min(span.start, known.start), max(span.stop, known.stop))
    return found


def assigned(block: Block) -> list[Variable]:
    """The variables that it changes and does not declare."""
    changes = [part for part in ir.walk(block) if isinstance(part, ir.Assign)]
    declared = {change.variable for change in changes if change.declares}
    return list(dict.fromkeys(change.variable for change in changes if change.variable not in declared))
