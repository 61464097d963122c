"""Loop IR as a GLSL compute shader, inside the frame of shaders/frame.comp."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from pyxmc.backends.vulkan.barriers import find_barriers
from pyxmc.backends.vulkan.expressions import TYPES, constant, expression, function_name
from pyxmc.backends.vulkan.placement import LONGEST_REPEATED, Placement, place
from pyxmc.backends.vulkan.runtime import read_shader
from pyxmc.backends.vulkan.target import Target
from pyxmc.loops import ir
from pyxmc.loops.ir import F64, Buffer, Value

_ZERO = Value("constant", (), ir.INT, 0)
_SUMS_AT_ONCE = 32


def render(
    program: ir.Program, target: Target, blocks: Mapping[ir.Region, int], ticks: Value | None = None
) -> tuple[str, int]:
    """The shader, and the elements of scratch memory that each chain needs.

    Region k has binding k + 1. `blocks` says how many elements of one chain lie side by side in a region.
    """
    reserved = target.threads + _SUMS_AT_ONCE * target.most_subgroups
    placement = place(program.body, target.cooperative, target.shared_bytes // 8 - reserved)
    routines = {routine: function_name(routine, k) for k, routine in enumerate(ir.routines(program.body))}
    blocks = {ir.SCRATCH: max(placement.scratch_size, 1) if target.cooperative else 1, **blocks}

    lines = [_declaration(region, binding, target) for binding, region in enumerate(program.regions, 1)]
    lines += [f"shared double nearby[{placement.shared_size}];"] * bool(placement.shared_size)
    lines += [_routine(routine, routines, target) for routine in routines]
    writer = _Writer(target, routines, placement, blocks)
    if target.cooperative:
        writer.barriers = find_barriers(program.body, placement)
    if ticks is not None:
        writer.names[ticks] = "dispatch.ticks"
    with writer.braces("bool program()"):
        for buffer in ir.temporaries(program.body):
            if buffer in placement.private:
                writer.line(f"double {writer.name(buffer)}[{max(buffer.size, 1)}];")
        writer.block(program.body)
        writer.line(f"return {writer.use(program.result)};")
    return _framed("\n".join([*lines, *writer.lines]), target), placement.scratch_size


def _framed(program: str, target: Target) -> str:
    defines = {
        "THREADS": target.threads,
        "WORKGROUP_PER_CHAIN": int(target.cooperative),
        "SUBGROUP_ARITHMETIC": int(target.cooperative and target.narrowest_subgroup > 0),
        "MOST_SUBGROUPS": target.most_subgroups,
        "SUM_OF_SUBGROUPS": f"SUM_{target.most_subgroups}",
        "SUMS_AT_ONCE": _SUMS_AT_ONCE,
    }
    frame = read_shader("frame.comp")
    for name in ("bits.glsl", "reductions.glsl"):
        frame = frame.replace(f'#include "{name}"', read_shader(name))
    header = "".join(f"#define {name} {value}\n" for name, value in defines.items())
    return f"#version 450\n{target.float_controls}{header}" + frame.replace('#include "program"', program)


def _declaration(region: ir.Region, binding: int, target: Target) -> str:
    access = ("coherent " if target.cooperative else "") if region.writable else "readonly "
    block = f"Block{binding} {{ {TYPES[region.type]} {region.name}_[]; }}"
    return f"layout(std430, binding = {binding}) restrict {access}buffer {block};"


def _routine(routine: ir.Routine, routines: Mapping[ir.Routine, str], target: Target) -> str:
    if routine.handwritten:
        return read_shader(f"kernels/{routine.name}.glsl")
    writer = _Writer(target, routines, Placement(), {}, fuses=False)
    parameters = ", ".join(f"{TYPES[value.type]} {writer.name(value)}" for value in routine.parameters)
    with writer.braces(f"{TYPES[routine.result.type]} {routines[routine]}({parameters})"):
        writer.block(routine.body)
        writer.line(f"return {writer.use(routine.result)};")
    return "\n".join(writer.lines)


def _size(block: ir.Block) -> int:
    """Its statements once a driver has inlined every call, as all of them do."""
    calls = [part.detail for part in ir.walk(block) if isinstance(part, Value) and part.op == "call"]
    return sum(1 for _ in ir.walk(block)) + sum(_size(routine.body) for routine in calls)


class _Writer:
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

    def _element(self, buffer: Buffer, index: Value) -> str:
        if buffer in self.placement.private:
            return f"{self.name(buffer)}[{self.use(index)}]"
        if buffer in self.placement.shared:
            return f"nearby[{self.placement.shared[buffer]} + {self.use(index)}]"
        region = buffer.region or ir.SCRATCH
        where = f"{self.placement.scratch.get(buffer, buffer.offset)} + {self.use(index)}"
        return f"{region.name}_[{f'INTERLEAVED({where}, {self.blocks[region]}u)' if region.per_chain else where}]"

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
            text = self._element(value.detail, value.args[0])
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
        element, operator = self._element(store.buffer, store.index), "+=" if store.accumulate else "="
        self.line(f"{'' if by_all else 'if (lane == 0) '}{element} {operator} {self.use(store.value)};")

    def _counted(self, counter: Value, start: Value, stop: Value, body: ir.Block) -> Iterator[None]:
        """Open the loop's braces, once or for each iteration.

        Short loops are unrolled here and never by the driver: Mesa's time for that grows with the square.
        """
        name, short = self.name(counter), stop.number is not None and stop.number <= 2 * LONGEST_REPEATED
        straight = short and not any(ir.blocks_of(part) for part in body)
        if straight and start.number == 0 and stop.number * _size(body) <= self.target.unroll_limit:
            for iteration in range(stop.number):
                with self.braces(""):
                    self.line(f"const int {name} = {iteration};")
                    yield
        else:
            head = f"for (int {name} = {self.use(start)}; {name} < {self.use(stop)}; {name}++)"
            with self.braces("[[dont_unroll]] " * short + head):
                yield

    def _spread(self, loop: ir.Parallel) -> Iterator[None]:
        name, extent = self.name(loop.index), self.use(loop.extent)
        self._in_spread_loop = True
        if loop.extent.number is not None and loop.extent.number <= self.target.threads:
            with self.braces(f"if (lane < {extent})"):
                self.line(f"int {name} = lane;")
                yield
        else:
            with self.braces(f"for (int {name} = lane; {name} < {extent}; {name} += THREADS)"):
                yield
        self._in_spread_loop = False

    def _for(self, loop: ir.For) -> None:
        for _ in self._counted(loop.counter, loop.start, loop.stop, loop.body):
            self.block(loop.body)

    def _while(self, loop: ir.While) -> None:
        with self.braces(f"while ({self.names[loop.flag]})"):
            self.block(loop.body)

    def _if(self, branch: ir.If) -> None:
        with self.braces(f"if ({self.use(branch.condition)})"):
            self.block(branch.then)
        if branch.otherwise:
            with self.braces("else"):
                self.block(branch.otherwise)

    def _parallel(self, loop: ir.Parallel) -> None:
        spread = loop in self.placement.spread
        for reduction in loop.reductions:
            self._declare(reduction.result, constant(0.0 if reduction.kind == "sum" else -math.inf, F64))
        for _ in self._spread(loop) if spread else self._counted(loop.index, _ZERO, loop.extent, loop.body):
            self.block(loop.body)
            for reduction in loop.reductions:
                total, term = self.names[reduction.result], reduction.value
                larger = f"larger({total}, {self.use(term)})"
                self.line(f"{total} = {self._sum(total, term) if reduction.kind == 'sum' else larger};")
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
        for first in range(0, len(sums), _SUMS_AT_ONCE):
            batch = list(enumerate(sums[first : first + _SUMS_AT_ONCE]))
            for template in ("offer_sum({0}, {1});", "{1} = collect_sum({0});"):
                for slot, name in batch:
                    self.line(template.format(slot, name))
                self.line("synchronise();")


_STATEMENTS: dict[type, Callable[..., None]] = {
    Value: _Writer._value,
    ir.Assign: _Writer._assign,
    ir.Store: _Writer._store,
    ir.For: _Writer._for,
    ir.While: _Writer._while,
    ir.If: _Writer._if,
    ir.Parallel: _Writer._parallel,
}
