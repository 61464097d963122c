"""Statements of the loop IR as lines of GLSL."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

from pyxmc.backends.vulkan.barriers import find_barriers
from pyxmc.backends.vulkan.expressions import TYPES, constant, expression
from pyxmc.backends.vulkan.placement import LONGEST_REPEATED, Placement
from pyxmc.backends.vulkan.runtime import read_shader
from pyxmc.backends.vulkan.target import SUMS_AT_ONCE, Target
from pyxmc.loops import ir
from pyxmc.loops.ir import F64, Buffer, Value

_ZERO = Value("constant", (), ir.INT, 0)


def routine_text(routine: ir.Routine, routines: Mapping[ir.Routine, str], target: Target) -> str:
    if routine.handwritten:
        return read_shader(f"kernels/{routine.name}.glsl")
    writer = Writer(target, routines, Placement(), {}, fuses=False)
    parameters = ", ".join(f"{TYPES[value.type]} {writer.name(value)}" for value in routine.parameters)
    with writer.braces(f"{TYPES[routine.result.type]} {routines[routine]}({parameters})"):
        writer.block(routine.body)
        writer.line(f"return {writer.use(routine.result)};")
    return "\n".join(writer.lines)


def inlined_size(block: ir.Block) -> int:
    """Its statements once a driver has inlined every call, as all of them do."""
    calls = [part.detail for part in ir.walk(block) if isinstance(part, Value) and part.op == "call"]
    return sum(1 for _ in ir.walk(block)) + sum(inlined_size(routine.body) for routine in calls)


class Writer:
    """Every double is `precise`, so that no driver reorders arithmetic. Products are fused here instead."""

    def __init__(
        self,
        target: Target,
        routines: Mapping[ir.Routine, str],
        placement: Placement,
        blocks: Mapping[ir.Region, int],
        fuses: bool = True,
    ) -> None:
        self.target, self.routines, self.placement, self.blocks, self.fuses = (
            target,
            routines,
            placement,
            blocks,
            fuses,
        )
        self.barriers: set[ir.Statement] = set()
        self.names: dict[object, str] = {}
        self.lines: list[str] = []
        self._indent = 0
        self._in_spread_loop = False

    def line(self, text: str) -> None:
        self.lines.append("    " * self._indent + text)

    @contextmanager
    def braces(self, head: str) -> Iterator[None]:
        self.line(f"{head} {{".lstrip())
        self._indent += 1
        yield
        self._indent -= 1
        self.line("}")

    def name(self, thing: object) -> str:
        return self.names.setdefault(thing, f"{'a' if isinstance(thing, Buffer) else 'v'}{len(self.names)}")

    def use(self, value: Value) -> str:
        return constant(value.detail, value.type) if value.op == "constant" else self.names[value]

    def _declare(self, thing: Value | ir.Variable, text: str) -> None:
        self.line(f"{'precise ' * (thing.type is F64)}{TYPES[thing.type]} {self.name(thing)} = {text};")

    def element(self, buffer: Buffer, index: Value) -> str:
        if buffer in self.placement.private:
            return f"{self.name(buffer)}[{self.use(index)}]"
        if buffer in self.placement.shared:
            return f"nearby[{self.placement.shared[buffer]} + {self.use(index)}]"
        region = buffer.region or ir.SCRATCH
        where = f"{self.placement.scratch.get(buffer, buffer.offset)} + {self.use(index)}"
        return f"{region.name}_[{f'INTERLEAVED({where}, {self.blocks[region]}u)' if region.per_chain else where}]"

    def program(self, body: ir.Block, result: Value, read_later: Iterable[Buffer] = ()) -> None:
        """The function that a frame calls for each chain."""
        if self.target.cooperative:
            self.barriers = find_barriers(body, self.placement, read_later)
        with self.braces("bool program()"):
            for buffer in ir.temporaries(body):
                if buffer in self.placement.private:
                    self.line(f"double {self.name(buffer)}[{max(buffer.size, 1)}];")
            self.block(body)
            self.line(f"return {self.use(result)};")

    def block(self, block: ir.Block) -> None:
        for statement in block:
            if statement in self.barriers:
                self.line("synchronise();")
            _STATEMENTS[type(statement)](self, statement)

    def _factors(self, product: Value) -> list[str]:
        return ["opaque_zero()" if arg.number == 0 else self.use(arg) for arg in product.args]

    def _sum(self, other: str, value: Value, sign: str = "") -> str:
        if self.fuses and value.op == "multiply":
            return "fma({}{}, {}, {})".format(sign, *self._factors(value), other)
        return f"{other} {sign or '+'} {self.use(value)}"

    def _value(self, value: Value) -> None:
        args = [self.use(arg) for arg in value.args]
        if value.op == "load":
            text = self.element(value.detail, value.args[0])
        elif value.op == "get":
            text = self.names[value.detail]
        elif value.op in ("call", "convert"):
            text = expression(self.routines[value.detail] if value.op == "call" else TYPES[value.type], args)
        elif value.type is F64 and value.op == "add" and value.args[1].op != "multiply":
            text = self._sum(args[1], value.args[0])
        elif value.type is F64 and value.op in ("add", "subtract"):
            text = self._sum(args[0], value.args[1], "-" * (value.op == "subtract"))
        else:
            text = expression(
                value.op, self._factors(value) if value.type is F64 and value.op == "multiply" else args
            )
        self._declare(value, text)

    def _assign(self, statement: ir.Assign) -> None:
        if statement.declares:
            self._declare(statement.variable, self.use(statement.value))
        else:
            self.line(f"{self.names[statement.variable]} = {self.use(statement.value)};")

    def _store(self, store: ir.Store) -> None:
        by_all = not self.target.cooperative or self._in_spread_loop or store.buffer in self.placement.private
        element, operator = self.element(store.buffer, store.index), "+=" if store.accumulate else "="
        self.line(f"{'' if by_all else 'if (lane == 0) '}{element} {operator} {self.use(store.value)};")

    def _counted(self, counter: Value, start: Value, stop: Value, body: ir.Block) -> Iterator[ir.Block]:
        """Open the loop's braces, once or for each iteration, and yield what belongs in them.

        Short loops are unrolled here and never by the driver: Mesa's time for that grows with the square.
        """
        name, short = self.name(counter), stop.number is not None and stop.number <= 2 * LONGEST_REPEATED
        straight = short and not any(ir.blocks_of(part) for part in body)
        if straight and start.number == 0 and stop.number * inlined_size(body) <= self.target.unroll_limit:
            for iteration in range(stop.number):
                with self.braces(""):
                    self.line(f"const int {name} = {iteration};")
                    yield body
        else:
            head = f"for (int {name} = {self.use(start)}; {name} < {self.use(stop)}; {name}++)"
            with self.braces("[[dont_unroll]] " * short + head):
                yield body

    def _spread(self, loop: ir.Parallel) -> Iterator[ir.Block]:
        name, extent = self.name(loop.index), self.use(loop.extent)
        self._in_spread_loop = True
        if loop.extent.number is not None and loop.extent.number <= self.target.threads:
            with self.braces(f"if (lane < {extent})"):
                self.line(f"int {name} = lane;")
                yield loop.body
        else:
            with self.braces(f"for (int {name} = lane; {name} < {extent}; {name} += THREADS)"):
                yield loop.body
        self._in_spread_loop = False

    def _for(self, loop: ir.For) -> None:
        for body in self._counted(loop.counter, loop.start, loop.stop, loop.body):
            self.block(body)

    def _while(self, loop: ir.While) -> None:
        with self.braces(f"while ({self.names[loop.flag]})"):
            self.block(loop.body)

    def _if(self, branch: ir.If) -> None:
        with self.braces(f"if ({self.use(branch.condition)})"):
            self.block(branch.then)
        if branch.otherwise:
            with self.braces("else"):
                self.block(branch.otherwise)

    def begin_reductions(self, loop: ir.Parallel) -> None:
        for reduction in loop.reductions:
            self._declare(reduction.result, constant(0.0 if reduction.kind == "sum" else -math.inf, F64))

    def accumulate(self, loop: ir.Parallel) -> None:
        for reduction in loop.reductions:
            total, term = self.names[reduction.result], reduction.value
            larger = f"larger({total}, {self.use(term)})"
            self.line(f"{total} = {self._sum(total, term) if reduction.kind == 'sum' else larger};")

    def _parallel(self, loop: ir.Parallel) -> None:
        spread = loop in self.placement.spread
        self.begin_reductions(loop)
        for body in (
            self._spread(loop) if spread else self._counted(loop.index, _ZERO, loop.extent, loop.body)
        ):
            self.block(body)
            self.accumulate(loop)
        if spread:
            self._reduce_across_threads(loop.reductions)

    def _reduce_across_threads(self, reductions: list[ir.Reduction]) -> None:
        sums = []
        for reduction in reductions:
            name = self.names[reduction.result]
            if reduction.kind == "sum" and self.target.narrowest_subgroup:
                sums.append(name)
            else:
                self.line(f"{name} = tree_reduce({name}, {str(reduction.kind == 'max').lower()});")
        for first in range(0, len(sums), SUMS_AT_ONCE):
            batch = list(enumerate(sums[first : first + SUMS_AT_ONCE]))
            for template in ("offer_sum({0}, {1});", "{1} = collect_sum({0});"):
                for slot, name in batch:
                    self.line(template.format(slot, name))
                self.line("synchronise();")


_STATEMENTS: dict[type, Callable[..., None]] = {
    Value: Writer._value,
    ir.Assign: Writer._assign,
    ir.Store: Writer._store,
    ir.For: Writer._for,
    ir.While: Writer._while,
    ir.If: Writer._if,
    ir.Parallel: Writer._parallel,
}
