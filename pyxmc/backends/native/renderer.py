"""Statements of the loop IR as LLVM IR. Loops are vectorised here, so LLVM needs only a few quick passes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from pyxmc.backends.native.instructions import RULES, Text, constant, convert, scale_by_instruction, spell
from pyxmc.backends.native.lanes import Lanes, Operand, Runs
from pyxmc.backends.native.parallel import render_parallel
from pyxmc.loops import ir, scalars
from pyxmc.loops.elementary.exponential import TIMES_POWER_OF_TWO
from pyxmc.loops.ir import BOOL, F64, INT, Buffer, Value
from pyxmc.loops.storage import aligned

_LARGEST_ON_STACK = 64  # elements of one temporary
_STACK_BUDGET = 8192  # elements of all of them
_REREAD_AFTER = 60  # lines, after which data are read again and not kept in a register
_LONGEST_BLOCK = 600  # statements
_ALWAYS_INLINED = 80  # statements of a routine
_INLINED_SCALAR = 12


@dataclass(frozen=True)
class Processor:
    triple: str
    name: str
    features: str
    width: int  # doubles in a vector register
    cheap_masks: bool

    @property
    def has_avx512(self) -> bool:
        return "+avx512vl" in self.features


@dataclass
class Module:
    processor: Processor
    scratch: int = 0  # elements
    declarations: set[str] = field(default_factory=set)
    functions: dict[tuple[ir.Routine, int], str] = field(default_factory=dict)
    definitions: list[str] = field(default_factory=list)
    lasting: dict[Buffer, int] = field(default_factory=dict)  # the offsets of temporaries that outlive a call

    def reserve(self, size: int) -> int:
        """The offset of new scratch memory."""
        self.scratch += aligned(size)
        return self.scratch - aligned(size)

    def routine(self, routine: ir.Routine, width: int) -> str:
        if (routine, width) not in self.functions:
            name = self.functions[routine, width] = f'@"{routine.name}.{len(self.functions)}"'
            function = FunctionText(self, precise=True)
            function.lanes = Lanes(function.text, width)
            for number, parameter in enumerate(routine.parameters):
                function.values[parameter] = Operand(f"%p{number}", parameter.type, None if width > 1 else 0)
            function.block(routine.body)
            returns = spell(routine.result.type, width)
            function.text.do(f"ret {returns} {function.vector(routine.result)}")
            parameters = ", ".join(f"{spell(p.type, width)} %p{k}" for k, p in enumerate(routine.parameters))
            small = ir.count_statements(routine.body) <= (_ALWAYS_INLINED if width > 1 else _INLINED_SCALAR)
            inlining = "alwaysinline" if small else "noinline"
            self.define(
                f"internal fastcc {returns} {name}({parameters}) {inlining} memory(none)", function.text
            )
        return self.functions[routine, width]

    def define(self, signature: str, text: Text) -> None:
        self.definitions.append("\n".join([f"define {signature} #0 {{", *text.entry, *text.lines, "}"]))


class FunctionText:
    def __init__(self, module: Module, precise: bool, regions: tuple[ir.Region, ...] = ()) -> None:
        self.module, self.regions = module, regions
        self.text = Text(module.declarations, precise)
        self.lanes = Lanes(self.text)
        self.diverged = False  # whether the lanes are in a loop that they leave one by one
        self.values: dict[Value, Operand] = {}
        self.variables: dict[ir.Variable, tuple[str, int]] = {}
        self.bases: dict[object, str] = {}
        self._level = 0  # of blocks inside the parallel loop
        self.on_stack = 0
        self.prefetch_ahead: str | None = None  # elements, in a loop whose data come from far away
        self._read_at: dict[Value, int] | None = None  # the line that last used each vector of data

    def operand(self, value: Value) -> Operand:
        if value.op == "constant":
            return Operand(constant(value.detail, value.type), value.type, 0, value.detail)
        if self._read_at is not None and value in self._read_at:
            if (
                len(self.text.lines) - self._read_at[value] > _REREAD_AFTER
                and not self.diverged
                and self._level == 0
            ):
                self._reread(value)
            self._read_at[value] = len(self.text.lines)
        return self.values[value]

    @contextmanager
    def rereading(self, wanted: bool) -> Iterator[None]:
        """A row's data are needed at both ends of an iteration. LLVM would copy them to the stack in between."""
        self._read_at, level, self._level = {} if wanted else None, self._level, 0
        yield
        self._read_at, self._level = None, level

    def _reread(self, value: Value) -> None:
        # LLVM cannot see through the empty assembly, and so does not share the two loads.
        if (key := ("again", value.detail)) not in self.bases:
            self.bases[key] = self.text.at_entry(f'call ptr asm "", "=r,0"(ptr {self.base(value.detail)})')
        self.values[value] = self.lanes.load(self.bases[key], self.values[value.args[0]], F64)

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
        if buffer in self.module.lasting:
            region, offset = ir.SCRATCH, self.module.lasting[buffer]
        if region is None and buffer.size <= _LARGEST_ON_STACK and self.on_stack < _STACK_BUDGET:
            self.on_stack += buffer.size
            self.bases[buffer] = self.text.at_entry(
                f"alloca [{buffer.size} x double], align {64 if buffer.size > 4 else 8}"
            )
            return self.bases[buffer]
        if region is None:
            region, offset = ir.SCRATCH, self.module.reserve(buffer.size)
        if region not in self.bases:
            self.bases[region] = self._table(self.regions.index(region))
        element = "double" if region.type is F64 else "i32"
        self.bases[buffer] = self.text.at_entry(
            f"getelementptr {element}, ptr {self.bases[region]}, i64 {offset}"
        )
        return self.bases[buffer]

    def block(self, block: ir.Block) -> None:
        self._level += 1
        for _ in self.in_order(block):
            pass
        self._level -= 1

    def in_order(self, block: ir.Block) -> Iterator[ir.Statement]:
        """Write the statements, yielding each once it is written."""
        for number, statement in enumerate(block, 1):
            if number % _LONGEST_BLOCK == 0 and self.regions:
                self._end_basic_block()
            _STATEMENTS[type(statement)](self, statement)
            yield statement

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
            region = value.detail.region
            streams = region is not None and not region.writable and value.type is F64 and args[0].stride == 1
            if streams and self._read_at is not None and self._level == 0:
                self._read_at[value] = len(t.lines)
                if self.prefetch_ahead is not None:
                    self.lanes.prefetch(self.base(value.detail), args[0], self.prefetch_ahead)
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
        if (
            value.op == "call"
            and value.detail is scalars.routine(TIMES_POWER_OF_TWO)
            and self.module.processor.has_avx512
        ):
            name = scale_by_instruction(t, width, *names)
        elif value.op == "call":
            name = t.let(
                f"call fastcc {spell(value.type, width)} {self.module.routine(value.detail, width)}({typed})"
            )
        elif value.op == "select":
            name = t.let(f"select {typed}")
        elif value.op == "convert":
            name = convert(t, args[0].type, value.type, width, names[0])
        else:
            name = RULES[value.op](t, args[0].type, width, *names)
        return Operand(name, value.type, stride, runs=self._runs_of(value, args))

    def _runs_of(self, value: Value, args: list[Operand]) -> Runs | None:
        """An address keeps the runs of the index that it comes from."""
        if value.type is not INT or value.op not in ("add", "multiply"):
            return None
        for index, other in (args, args[::-1]):
            if index.runs is not None and other.stride == 0:
                heads = (RULES[value.op](self.text, INT, 1, head, other.name) for head in index.runs.heads)
                return Runs(index.runs.hold, tuple(heads))
        return None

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
    def count(self, start: str, stop: str, step: int) -> Iterator[str]:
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
        with self.count(start.name, stop.name, 1) as counter:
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
        condition = self.operand(branch.condition).name
        self.text.branch(condition, lambda: self.block(branch.then), lambda: self.block(branch.otherwise))

    def _external(self, call: ir.External) -> None:
        t, position = self.text, len(self.regions) + 2 * call.slot
        addresses = t.at_entry(f"alloca [{max(len(call.buffers), 1)} x ptr]")
        for number, buffer in enumerate(call.buffers):
            t.do(
                f"store ptr {self.base(buffer)}, ptr {t.let(f'getelementptr ptr, ptr {addresses}, i64 {number}')}"
            )
        address = t.let(f"ptrtoint ptr {addresses} to i64")
        t.let(f"call i32 {self._table(position)}(ptr {self._table(position + 1)}, i64 {address})")


def _stride(value: Value, args: list[Operand]) -> int | None:
    if all(arg.stride == 0 for arg in args):
        return 0
    if value.type is not INT or len(args) != 2 or args[0].stride is None or args[1].stride is None:
        return None
    if value.op == "multiply" and isinstance(args[1].number, int):
        return args[0].stride * args[1].number
    return args[0].stride + args[1].stride if value.op == "add" else None


_STATEMENTS: dict[type, Callable[..., None]] = {
    Value: FunctionText._value,
    ir.Assign: FunctionText._assign,
    ir.Store: FunctionText._store,
    ir.For: FunctionText._for,
    ir.While: FunctionText._while,
    ir.If: FunctionText._if,
    ir.External: FunctionText._external,
    ir.Parallel: render_parallel,
}
