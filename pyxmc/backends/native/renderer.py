"""Loop IR as LLVM IR. Parallel loops are vectorised here, so LLVM needs only a few quick passes.

The result is `i32 @pyxmc_main(ptr table, i64 ticks)`. The table holds the address of each of the program's regions,
then for each external slot a function and the argument to give it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from pyxmc.backends.native.instructions import RULES, Text, constant, convert, spell
from pyxmc.backends.native.lanes import Lanes, Operand
from pyxmc.loops import ir
from pyxmc.loops.ir import BOOL, F64, INT, Buffer, Value
from pyxmc.loops.storage import aligned

ENTRY_NAME = "pyxmc_main"

_LARGEST_ON_STACK = 64  # elements of one temporary
_STACK_BUDGET = 8192  # elements of all of them
_LONG_LOOP = 128  # iterations, from which a loop gets an unmasked body and a separate tail
_LONGEST_BLOCK = 600  # statements
_ALWAYS_INLINED = 80  # statements of a routine


@dataclass(frozen=True)
class Processor:
    triple: str
    name: str
    features: str
    width: int  # doubles in a vector register
    cheap_masks: bool


@dataclass
class Module:
    processor: Processor
    scratch: int = 0  # elements
    declarations: set[str] = field(default_factory=set)
    functions: dict[tuple[ir.Routine, int], str] = field(default_factory=dict)
    definitions: list[str] = field(default_factory=list)

    def routine(self, routine: ir.Routine, width: int) -> str:
        if (routine, width) not in self.functions:
            name = self.functions[routine, width] = f'@"{routine.name}.{len(self.functions)}"'
            function = _Function(self, precise=True)
            function.lanes = Lanes(function.text, width)
            for number, parameter in enumerate(routine.parameters):
                function.values[parameter] = Operand(f"%p{number}", parameter.type, None if width > 1 else 0)
            function.block(routine.body)
            returns = spell(routine.result.type, width)
            function.text.do(f"ret {returns} {function.vector(routine.result)}")
            parameters = ", ".join(f"{spell(p.type, width)} %p{k}" for k, p in enumerate(routine.parameters))
            small = width > 1 and sum(1 for _ in ir.walk(routine.body)) <= _ALWAYS_INLINED
            inlining = "alwaysinline" if small else "noinline"
            self.define(
                f"internal fastcc {returns} {name}({parameters}) {inlining} memory(none)", function.text
            )
        return self.functions[routine, width]

    def define(self, signature: str, text: Text) -> None:
        self.definitions.append("\n".join([f"define {signature} #0 {{", *text.entry, *text.lines, "}"]))


def render(program: ir.Program, processor: Processor, ticks: Value | None = None) -> tuple[str, int]:
    """The module's text, and the elements of scratch memory that it needs."""
    module = Module(processor)
    main = _Function(module, precise=False, regions=program.regions)
    if ticks is not None:
        main.values[ticks] = Operand("%ticks", INT)
    main.block(program.body)
    main.text.do(f"ret i32 {main.text.let(f'zext i1 {main.operand(program.result).name} to i32')}")
    module.define(f"i32 @{ENTRY_NAME}(ptr %table, i64 %ticks)", main.text)
    bits = 64 * processor.width
    attributes = (
        f'attributes #0 = {{ nounwind "prefer-vector-width"="{bits}" "min-legal-vector-width"="{bits}" }}'
    )
    header = f'target triple = "{processor.triple}"'
    return "\n\n".join(
        [header, *module.definitions, "\n".join(sorted(module.declarations)), attributes]
    ), module.scratch


class _Function:
    def __init__(self, module: Module, precise: bool, regions: tuple[ir.Region, ...] = ()) -> None:
        self.module, self.regions = module, regions
        self.text = Text(module.declarations, precise)
        self.lanes = Lanes(self.text)
        self.diverged = False  # whether the lanes are in a loop that they leave one by one
        self.values: dict[Value, Operand] = {}
        self.variables: dict[ir.Variable, tuple[str, int]] = {}
        self.bases: dict[Buffer | ir.Region, str] = {}
        self.on_stack = 0

    def operand(self, value: Value) -> Operand:
        if value.op == "constant":
            return Operand(constant(value.detail, value.type), value.type, 0, value.detail)
        return self.values[value]

    def vector(self, value: Value) -> str:
        return self.lanes.vector(self.operand(value))

    def _table(self, position: int) -> str:
        return self.text.at_entry(
            f"load ptr, ptr {self.text.at_entry(f'getelementptr ptr, ptr %table, i64 {position}')}"
        )

    def base(self, buffer: Buffer) -> str:
        if buffer in self.bases:
            return self.bases[buffer]
        region, offset = buffer.region, buffer.offset
        if region is None and buffer.size <= _LARGEST_ON_STACK and self.on_stack < _STACK_BUDGET:
            self.on_stack += buffer.size
            self.bases[buffer] = self.text.at_entry(
                f"alloca [{buffer.size} x double], align {64 if buffer.size > 4 else 8}"
            )
            return self.bases[buffer]
        if region is None:
            region, offset = ir.SCRATCH, self.module.scratch
            self.module.scratch += aligned(buffer.size)
        if region not in self.bases:
            self.bases[region] = self._table(self.regions.index(region))
        element = "double" if region.type is F64 else "i32"
        self.bases[buffer] = self.text.at_entry(
            f"getelementptr {element}, ptr {self.bases[region]}, i64 {offset}"
        )
        return self.bases[buffer]

    def block(self, block: ir.Block) -> None:
        for number, statement in enumerate(block, 1):
            if number % _LONGEST_BLOCK == 0 and self.regions:
                self._end_basic_block()
            _STATEMENTS[type(statement)](self, statement)

    def _end_basic_block(self) -> None:
        """LLVM's time grows with the square of a block. It cannot see that this branch is never taken."""
        t = self.text
        never, rest = t.name("never"), t.name("rest")
        null = t.let(f"icmp eq ptr {t.let('load volatile ptr, ptr %table')}, null")
        t.do(f"br i1 {null}, label %{never}, label %{rest}")
        t.label(never)
        t.do("ret i32 0")
        t.label(rest)

    def _value(self, value: Value) -> None:
        self.values[value] = self._computed(value, [self.operand(arg) for arg in value.args])

    def _computed(self, value: Value, args: list[Operand]) -> Operand:
        t = self.text
        if value.op == "load":
            return self.lanes.load(self.base(value.detail), args[0], value.type)
        if value.op == "get":
            slot, width = self.variables[value.detail]
            return Operand(
                t.let(f"load {spell(value.type, width)}, ptr {slot}"), value.type, None if width > 1 else 0
            )
        stride = _stride(value, args)
        width = self.lanes.width if stride is None else 1
        names = [self.lanes.vector(arg) if stride is None else arg.name for arg in args]
        typed = ", ".join(f"{spell(arg.type, width)} {name}" for arg, name in zip(args, names, strict=True))
        if value.op == "call":
            name = t.let(
                f"call fastcc {spell(value.type, width)} {self.module.routine(value.detail, width)}({typed})"
            )
        elif value.op == "select":
            name = t.let(f"select {typed}")
        elif value.op == "convert":
            name = convert(t, args[0].type, value.type, width, names[0])
        else:
            name = RULES[value.op](t, args[0].type, width, *names)
        return Operand(name, value.type, stride)

    def _assign(self, statement: ir.Assign) -> None:
        variable, width = statement.variable, self.lanes.width
        spelled, value = spell(variable.type, width), self.vector(statement.value)
        if statement.declares:
            self.variables[variable] = (self.text.at_entry(f"alloca {spelled}"), width)
        slot = self.variables[variable][0]
        if self.diverged and not statement.declares:
            value = self.lanes.masked(variable.type, value, self.text.let(f"load {spelled}, ptr {slot}"))
        self.text.do(f"store {spelled} {value}, ptr {slot}")

    def _store(self, store: ir.Store) -> None:
        write = self.lanes.accumulate if store.accumulate else self.lanes.store
        write(self.base(store.buffer), self.operand(store.index), self.operand(store.value))

    @contextmanager
    def _repeat(self, condition: Callable[[], str]) -> Iterator[None]:
        """A loop that tests at both ends, as LLVM would rotate it."""
        t = self.text
        body, end = t.name("loop"), t.name("end")
        t.do(f"br i1 {condition()}, label %{body}, label %{end}")
        t.label(body)
        yield
        t.do(f"br i1 {condition()}, label %{body}, label %{end}")
        t.label(end)

    @contextmanager
    def _count(self, start: str, stop: str, step: int) -> Iterator[str]:
        t = self.text
        slot = t.at_entry("alloca i64")
        t.do(f"store i64 {start}, ptr {slot}")
        with self._repeat(lambda: t.let(f"icmp slt i64 {t.let(f'load i64, ptr {slot}')}, {stop}")):
            counter = t.let(f"load i64, ptr {slot}")
            yield counter
            t.do(f"store i64 {t.let(f'add nsw i64 {counter}, {step}')}, ptr {slot}")

    def _for(self, loop: ir.For) -> None:
        start, stop = self.operand(loop.start), self.operand(loop.stop)
        assert start.stride == stop.stride == 0, "a counted loop has the same bounds in every lane"
        with self._count(start.name, stop.name, 1) as counter:
            self.values[loop.counter] = Operand(counter, INT)
            self.block(loop.body)

    def _while(self, loop: ir.While) -> None:
        outer, diverged = self.lanes, self.diverged

        def flag() -> str:
            return self.text.let(f"load {spell(BOOL, outer.width)}, ptr {self.variables[loop.flag][0]}")

        with self._repeat(flag if outer.width == 1 else lambda: outer.narrowed(flag()).any()):
            if outer.width > 1:
                self.lanes, self.diverged = outer.narrowed(flag()), True
            self.block(loop.body)
            self.lanes, self.diverged = outer, diverged

    def _if(self, branch: ir.If) -> None:
        t = self.text
        then, otherwise, end = t.name("then"), t.name("else"), t.name("end")
        t.do(f"br i1 {self.operand(branch.condition).name}, label %{then}, label %{otherwise}")
        for label, block in ((then, branch.then), (otherwise, branch.otherwise)):
            t.label(label)
            self.block(block)
            t.do(f"br label %{end}")
        t.label(end)

    def _external(self, call: ir.External) -> None:
        t, position = self.text, len(self.regions) + 2 * call.slot
        addresses = t.at_entry(f"alloca [{max(len(call.buffers), 1)} x ptr]")
        for number, buffer in enumerate(call.buffers):
            t.do(
                f"store ptr {self.base(buffer)}, ptr {t.let(f'getelementptr ptr, ptr {addresses}, i64 {number}')}"
            )
        address = t.let(f"ptrtoint ptr {addresses} to i64")
        t.let(f"call i32 {self._table(position)}(ptr {self._table(position + 1)}, i64 {address})")

    def _parallel(self, loop: ir.Parallel) -> None:
        t, processor, extent = self.text, self.module.processor, self.operand(loop.extent)
        known, width = loop.extent.number, processor.width
        if (
            known is not None
            and known >= _LONG_LOOP
            and len(loop.reductions) * 2 + len(loop.body) // 32 <= 3 * width
        ):
            width *= 2  # two registers a value, so that one chain of latencies runs beside another
        vector = spell(F64, width)
        slots = [t.at_entry(f"alloca {vector}") for _ in loop.reductions]
        for slot, reduction in zip(slots, loop.reductions, strict=True):
            t.do(
                f"store {vector} {constant(0.0 if reduction.kind == 'sum' else -math.inf, F64, width)}, ptr {slot}"
            )

        def iteration(first: str, masked: bool) -> None:
            index = self.values[loop.index] = Operand(first, INT, 1)
            self.lanes = Lanes(t, width)
            if masked:
                self.lanes.mask = RULES["less"](
                    t, INT, width, self.lanes.vector(index), self.lanes.vector(extent)
                )
            self.block(loop.body)
            for slot, reduction in zip(slots, loop.reductions, strict=True):
                old = t.let(f"load {vector}, ptr {slot}")
                new = _combine(t, reduction.kind, width, old, self.vector(reduction.value))
                t.do(f"store {vector} {self.lanes.masked(F64, new, old)}, ptr {slot}")
            self.lanes = Lanes(t)

        ragged = _known_multiple(loop.extent) % width != 0
        if known is not None and known <= width:
            iteration("0", ragged)
        elif known is not None and ragged and (known >= _LONG_LOOP or not processor.cheap_masks):
            with self._count("0", str(known - known % width), width) as first:
                iteration(first, masked=False)
            iteration(str(known - known % width), masked=True)
        else:
            with self._count("0", extent.name, width) as first:
                iteration(first, ragged)
        for slot, reduction in zip(slots, loop.reductions, strict=True):
            lanes = t.let(f"load {vector}, ptr {slot}")
            self.values[reduction.result] = Operand(_across_lanes(t, reduction.kind, width, lanes), F64)


def _known_multiple(value: Value) -> int:
    if value.op == "multiply":
        return _known_multiple(value.args[0]) * _known_multiple(value.args[1])
    return 1 if value.number is None else value.number


def _stride(value: Value, args: list[Operand]) -> int | None:
    if all(arg.stride == 0 for arg in args):
        return 0
    if value.type is not INT or len(args) != 2 or args[0].stride is None or args[1].stride is None:
        return None
    if value.op == "multiply" and isinstance(args[1].number, int):
        return args[0].stride * args[1].number
    return args[0].stride + args[1].stride if value.op == "add" else None


def _combine(t: Text, kind: str, width: int, a: str, b: str) -> str:
    if kind == "sum":
        return RULES["add"](t, F64, width, a, b)
    takes_b = RULES["logical_or"](
        t, BOOL, width, RULES["less"](t, F64, width, a, b), RULES["is_nan"](t, F64, width, b)
    )
    return t.let(f"select {spell(BOOL, width)} {takes_b}, {spell(F64, width)} {b}, {spell(F64, width)} {a}")


def _across_lanes(t: Text, kind: str, width: int, lanes: str) -> str:
    """Halves are combined in turn: a fixed order, so that results repeat."""
    while width > 2:
        vector, width = spell(F64, width), width // 2
        masks = (", ".join(f"i32 {start + lane}" for lane in range(width)) for start in (0, width))
        halves = [
            t.let(f"shufflevector {vector} {lanes}, {vector} poison, <{width} x i32> <{mask}>")
            for mask in masks
        ]
        lanes = _combine(t, kind, width, *halves)
    return _combine(
        t, kind, 1, *(t.let(f"extractelement <2 x double> {lanes}, i64 {lane}") for lane in (0, 1))
    )


_STATEMENTS: dict[type, Callable[..., None]] = {
    Value: _Function._value,
    ir.Assign: _Function._assign,
    ir.Store: _Function._store,
    ir.For: _Function._for,
    ir.While: _Function._while,
    ir.If: _Function._if,
    ir.External: _Function._external,
    ir.Parallel: _Function._parallel,
}
