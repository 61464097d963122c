"""Statements of the loop IR as lines of GLSL."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from pyxmc.backends.vulkan import looping
from pyxmc.backends.vulkan.barriers import Barriers
from pyxmc.backends.vulkan.expressions import THREE, TYPES, constant, expression
from pyxmc.backends.vulkan.placement import Placement
from pyxmc.backends.vulkan.runtime import read_shader
from pyxmc.backends.vulkan.target import SUMS_AT_ONCE, Target
from pyxmc.graph import ops
from pyxmc.loops import ir, scalars
from pyxmc.loops.ir import F64, Buffer, Value

_ZERO = Value("constant", (), ir.INT, 0)
_TRUE = Value("constant", (), ir.BOOL, True)
_ROWS_TO_PAY = 6  # of a thread, for each further one that it takes at once. The rest are taken singly.
_LONGEST_PRODUCT = 1000  # factors of at most 2, which cannot overflow

# Outside any loop, NVIDIA's compiler (580) may keep a convergence register for each f64 division, run out of them,
# and spill them wrongly: threads that skip a later inner loop then give wrong sums. A kernel has a loop of its own.
_ONCE = f"[[dont_unroll]] for (int once = {THREE - 1}; once < dispatch.three; once++)"


def logarithm() -> ir.Routine:
    """What ends a "log_product"."""
    return scalars.routine(ops.log1p)


def routine_text(routine: ir.Routine, routines: Mapping[ir.Routine, str], target: Target) -> str:
    if routine.handwritten:
        return read_shader(f"kernels/{routine.name}.glsl")
    writer = Writer(target, routines, Placement(), {}, fuses=False)
    parameters = ", ".join(f"{TYPES[value.type]} {writer.name(value)}" for value in routine.parameters)
    with writer.braces(f"{TYPES[routine.result.type]} {routines[routine]}({parameters})"):
        writer.block(routine.body)
        writer.line(f"return {writer.use(routine.result)};")
    return "\n".join(writer.lines)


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
        self.target, self.routines, self.placement = target, routines, placement
        self.blocks, self.fuses = blocks, fuses
        self.barriers = Barriers([], placement, target)
        self.coherent: dict[ir.Region, ir.Region] = {}  # the second views of regions, and what they view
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
        if buffer in self.placement.owned:
            return self.name(buffer)
        if buffer in self.placement.shared:
            return f"nearby[{self.placement.shared[buffer]} + {self.use(index)}]"
        view, where = self.cell(buffer, self.use(index))
        return self.load(view, where)

    def load(self, view: ir.Region, where: str) -> str:
        return f"{view.name}_[{where}]"

    def assignment(self, buffer: Buffer, index: Value, value: str) -> str:
        return f"{self.element(buffer, index)} = {value};"

    def cell(self, buffer: Buffer, index: str) -> tuple[ir.Region, str]:
        """Where an element is in the device's memory."""
        region = buffer.region or ir.SCRATCH
        where = f"{self.placement.scratch.get(buffer, buffer.offset)} + {index}"
        where = f"INTERLEAVED({where}, {self.blocks[region]}u)" if region.per_chain else where
        return self.view(region, buffer), where

    def view(self, region: ir.Region, buffer: Buffer) -> ir.Region:
        if buffer not in self.barriers.coherent:
            return region
        view = replace(region, name=f"coherent_{region.name}")
        self.coherent[view] = region
        return view

    def program(
        self, body: ir.Block, result: Value = _TRUE, *, kernel: bool, read_later: Iterable[Buffer] = ()
    ) -> None:
        """What a frame calls for each chain: a sampler's `kernel` or a function. `result` says if it finished."""
        if self.target.cooperative:
            self.barriers = Barriers(body, self.placement, self.target, read_later)
        with self.braces("bool program()"):
            for buffer in ir.temporaries(body):
                if buffer in self.placement.private:
                    self.line(f"double {self.name(buffer)}[{max(buffer.size, 1)}];")
                elif buffer in self.placement.owned:
                    self.line(f"double {self.name(buffer)} = 0.0lf;")
            with self.braces(_ONCE) if self.target.runs_in_a_loop and not kernel else nullcontext():
                self.block(body)
            self.line(f"return {self.use(result)};")

    def block(self, block: ir.Block) -> None:
        for statement in block:
            if statement in self.barriers.before:
                self.line("synchronise();" if self.barriers.before[statement] else "barrier();")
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
        value = f"{self.element(store.buffer, store.index)} + " * store.accumulate + self.use(store.value)
        self.line("if (lane == 0) " * (not by_all) + self.assignment(store.buffer, store.index, value))

    def _spread(self, loop: ir.Parallel) -> Iterator[ir.Block]:
        threads, self._in_spread_loop = self.target.threads, True
        most = min(self.target.rows_at_once, 1 + (loop.extent.number or 0) // (_ROWS_TO_PAY * threads))
        yield from looping.in_turns(self, loop, most, "lane", threads)
        self._in_spread_loop = False

    def _repeated(self, loop: ir.Parallel) -> Iterator[ir.Block]:
        return looping.counted(self, loop.index, _ZERO, loop.extent, loop.body)

    def _serial(self, loop: ir.For) -> Iterator[ir.Block]:
        """A workgroup has too few threads to hide the wait for each read."""
        long = loop.start.number == 0 and (loop.stop.number or 0) > looping.LONGEST_UNROLLED
        scan = long and self.target.cooperative and not self._in_spread_loop
        if scan and self.barriers.before.keys().isdisjoint(loop.body):
            return looping.in_turns(self, loop, self.target.steps_at_once, "0", 1)
        return looping.counted(self, loop.counter, loop.start, loop.stop, loop.body)

    def _for(self, loop: ir.For) -> None:
        for body in self._serial(loop):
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
            self._declare(reduction.result, constant(reduction.identity, F64))
            if reduction.kind == "log_product":
                self.line(f"precise double {self.names[reduction.result]}_product = 0.0lf;")

    def accumulate(self, loop: ir.Parallel) -> None:
        for reduction in loop.reductions:
            total, term = self.names[reduction.result], self.use(reduction.value)
            if reduction.kind == "sum":
                self.line(f"{total} = {self._sum(total, reduction.value)};")
            elif reduction.kind == "max":
                self.line(f"{total} = larger({total}, {term});")
            else:  # the product less 1, so that small terms keep their digits
                self.line(f"{total}_product = fma({total}_product, 1.0lf + {term}, {term});")
                threads = self.target.threads if loop in self.placement.spread else 1
                if (loop.extent.number or math.inf) > _LONGEST_PRODUCT * threads:
                    with self.braces(f"if ({total}_product > 1e299lf)"):
                        self._take_logarithm(total)

    def _take_logarithm(self, total: str) -> None:
        self.line(f"{total} += {self.routines[logarithm()]}({total}_product);")
        self.line(f"{total}_product = 0.0lf;")

    def end_reductions(self, loop: ir.Parallel) -> None:
        """Leave each thread's share as a sum or a maximum."""
        for reduction in loop.reductions:
            if reduction.kind == "log_product":
                self._take_logarithm(self.names[reduction.result])

    def _parallel(self, loop: ir.Parallel) -> None:
        spread = loop in self.placement.spread
        self.begin_reductions(loop)
        for body in self._spread(loop) if spread else self._repeated(loop):
            self.block(body)
            self.accumulate(loop)
        self.end_reductions(loop)
        if spread:
            self._reduce_across_threads(loop.reductions)

    def _reduce_across_threads(self, reductions: list[ir.Reduction]) -> None:
        sums = []
        for reduction in reductions:
            name = self.names[reduction.result]
            if reduction.kind != "max" and self.target.most_subgroups == 1:
                self.line(f"{name} = subgroupAdd({name});")
            elif reduction.kind != "max" and self.target.narrowest_subgroup:
                sums.append(name)
            else:
                self.line(f"{name} = tree_reduce({name}, {str(reduction.kind == 'max').lower()});")
        for first in range(0, len(sums), SUMS_AT_ONCE):
            batch = list(enumerate(sums[first : first + SUMS_AT_ONCE]))
            for template in ("offer_sum({0}, {1});", "{1} = collect_sum({0});"):
                for slot, name in batch:
                    self.line(template.format(slot, name))
                self.line("barrier();")


_STATEMENTS: dict[type, Callable[..., None]] = {
    Value: Writer._value,
    ir.Assign: Writer._assign,
    ir.Store: Writer._store,
    ir.For: Writer._for,
    ir.While: Writer._while,
    ir.If: Writer._if,
    ir.Parallel: Writer._parallel,
}
