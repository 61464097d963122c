"""A parallel loop on vector lanes: a wide main loop, a narrow masked tail, and the reductions over both."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import TYPE_CHECKING

from pyxmc.backends.native.instructions import RULES, constant, spell
from pyxmc.backends.native.lanes import Lanes, Operand, across_lanes, combine
from pyxmc.graph import ops
from pyxmc.loops import ir, scalars
from pyxmc.loops.ir import F64, INT, Value

if TYPE_CHECKING:
    from pyxmc.backends.native.renderer import FunctionText

_LONG_LOOP = 128  # iterations, from which a loop gets an unmasked body and a separate tail
_LARGEST_INTERLEAVED = 1200  # statements, over all the interleaved registers
_MOST_UNROLLED = 4  # iterations
_LARGEST_UNROLLED = 400  # statements
_MOST_WIDE_ACCUMULATORS = 12  # registers


def render_parallel(function: FunctionText, loop: ir.Parallel) -> None:
    _Loop(function, loop).render()


class _Loop:
    def __init__(self, function: FunctionText, loop: ir.Parallel) -> None:
        self.function, self.text, self.loop = function, function.text, loop
        self.known: int | None = loop.extent.number
        self.narrow = function.module.processor.width
        while self.known is not None and self.narrow > 2 and self.known <= self.narrow // 2:
            self.narrow //= 2
        self.wide = self.narrow * _interleaving(loop)
        self.held = self.wide  # the width of the accumulators
        while (
            self.held > self.narrow
            and len(loop.reductions) * self.held > _MOST_WIDE_ACCUMULATORS * self.narrow
        ):
            self.held //= 2
        self.slots = {
            reduction: self._slot(constant(reduction.identity, F64, self.held))
            for reduction in loop.reductions
        }

    def _slot(self, initial: str) -> str:
        slot = self.text.at_entry(f"alloca {spell(F64, self.held)}")
        self.text.do(f"store {spell(F64, self.held)} {initial}, ptr {slot}")
        return slot

    def _total(self, reduction: ir.Reduction) -> str:
        return self.text.let(f"load {spell(F64, self.held)}, ptr {self.slots[reduction]}")

    def render(self) -> None:
        f, t, known, narrow = self.function, self.text, self.known, self.narrow
        ragged = _known_multiple(self.loop.extent) % narrow != 0
        start, stop = "0", f.operand(self.loop.extent).name
        if self.loop.part is not None:
            start, end = (f.operand(value).name for value in self.loop.part)
            stop = t.call("smin.i64", "i64", ("i64", end), ("i64", stop))
        if known is not None and (known <= narrow or _unrolls(self.loop, math.ceil(known / narrow))):
            first = 0
            while first < known:
                width = next((n * narrow for n in (4, 2) if first + n * narrow <= known), narrow)
                self._iteration(str(first), width, masked=first + width > known)
                first += width
        elif known is None or (known < _LONG_LOOP and f.module.processor.cheap_masks):
            self._run(start, stop, narrow, ragged)
        else:
            middle = t.let(f"and i64 {stop}, {-self.wide}")
            self._run(start, middle, self.wide, masked=False)
            self._narrow_accumulators()
            if known % self.wide:
                self._run(middle, stop, narrow, ragged)
        for reduction in self.slots:
            lanes, kind = self._total(reduction), reduction.kind
            if kind == "log_product":
                lanes, kind = self._logarithm(lanes, narrow), "sum"
            f.values[reduction.result] = Operand(across_lanes(t, kind, narrow, lanes), F64)

    def _logarithm(self, lanes: str, width: int) -> str:
        name, vector = self.function.module.routine(scalars.routine(ops.log1p), width), spell(F64, width)
        return self.text.let(f"call fastcc {vector} {name}({vector} {lanes})")

    def _narrow_accumulators(self) -> None:
        totals = {reduction: self._total(reduction) for reduction in self.slots}
        held, self.held = self.held, self.narrow
        for reduction, lanes in totals.items():
            total, *others = self.text.pieces(lanes, F64, held, self.narrow)
            for piece in others:
                total = combine(self.text, reduction.kind, self.narrow, total, piece)
            self.slots[reduction] = self._slot(total)

    def _run(self, start: str, stop: str, width: int, masked: bool) -> None:
        with self.function.count(start, stop, width) as first:
            self._iteration(first, width, masked)

    def _iteration(self, first: str, width: int, masked: bool) -> None:
        f, t = self.function, self.text
        index = f.values[self.loop.index] = Operand(first, INT, 1)
        f.lanes = Lanes(t, width)
        if masked:
            extent = f.vector(self.loop.extent)
            f.lanes.mask = RULES["less"](t, INT, width, f.lanes.vector(index), extent)
        # A term joins its accumulator at once, or it would hold a register until the end of the body.
        waiting: dict[ir.Statement, list[ir.Reduction]] = defaultdict(list)
        for reduction in self.slots:
            waiting[reduction.value].append(reduction)
        with f.rereading(width > self.narrow):
            for statement in f.in_order(self.loop.body):
                for reduction in waiting.pop(statement, ()):
                    self._accumulate(reduction, width)
        for reductions in waiting.values():
            for reduction in reductions:
                self._accumulate(reduction, width)
        f.lanes = Lanes(t)

    def _accumulate(self, reduction: ir.Reduction, width: int) -> None:
        f, t = self.function, self.text
        old = new = self._total(reduction)
        for piece in t.pieces(f.vector(reduction.value), F64, width, self.held):
            new = combine(t, reduction.kind, self.held, new, piece)
        t.do(f"store {spell(F64, self.held)} {f.lanes.masked(F64, new, old)}, ptr {self.slots[reduction]}")


def _unrolls(loop: ir.Parallel, iterations: int) -> bool:
    return iterations <= _MOST_UNROLLED and iterations * ir.count_statements(loop.body) <= _LARGEST_UNROLLED


def _interleaving(loop: ir.Parallel) -> int:
    """Registers a value. With several, chains of latencies run beside each other."""
    if loop.extent.number is None or loop.extent.number < _LONG_LOOP:
        return 1
    statements = list(ir.walk(loop.body))
    calls = [s.detail.body for s in statements if isinstance(s, Value) and s.op == "call"]
    statements += [statement for body in calls for statement in ir.walk(body)]
    # Lanes leave a while loop together, so more of them wait longer.
    most = 4 if calls and not any(isinstance(statement, ir.While) for statement in statements) else 2
    return next((n for n in (4, 2) if n <= most and n * len(statements) <= _LARGEST_INTERLEAVED), 1)


def _known_multiple(value: Value) -> int:
    if value.op == "multiply":
        return _known_multiple(value.args[0]) * _known_multiple(value.args[1])
    return 1 if value.number is None else value.number
