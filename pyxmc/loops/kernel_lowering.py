"""Lowers a whole kernel: its state is read in, it runs, and its state is written back."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pyxmc.loops import ir
from pyxmc.loops.builder import Builder
from pyxmc.loops.fusion import fuse_aligned_loops
from pyxmc.loops.ir import BOOL, INT, Buffer, Region, Value
from pyxmc.loops.kernel_values import Matrix, Memory, Record, Row
from pyxmc.loops.language import Kernel
from pyxmc.loops.records import fields_of, offsets_of, round_up
from pyxmc.loops.translation import Hook, inline

CHAIN = Region("chain", per_chain=True, writable=True)
SETTINGS = Region("settings")
TRACE = Region("trace", per_chain=True, writable=True)


@dataclass
class KernelLowering:
    """`sizes` are all numbers, or all values known at run time, of which "dim" is a multiple of `multiple`.

    With `local_vectors` the chain's vectors are copied to temporaries for the length of a run, which a
    renderer can put in faster memory.
    """

    b: Builder
    kernel: Kernel
    sizes: Mapping[str, Any]
    multiple: int = 1
    local_vectors: bool = False
    _copies: list[tuple[Row, Row]] = field(default_factory=list)

    def run(self, density: Callable[[Row, Row], Value], ticks: Value) -> tuple[ir.Block, Value]:
        """The program's body, and whether the chain has finished."""
        b, kernel = self.b, self.kernel
        scalars = Buffer(len(fields_of(kernel.chain)), CHAIN)
        chain = self._record(kernel.chain, scalars)
        settings = self._record(kernel.settings, Buffer(len(fields_of(kernel.settings)), SETTINGS))
        width = b.apply("add", self.sizes["dim"], kernel.trace_prefix)
        trace = Matrix(Memory(Buffer(0, TRACE)), b.constant(0, INT), width)
        finished = inline(b, kernel.run, [chain, settings, trace, Hook(density), ticks])
        for stored, local in self._copies:
            stored.assign(b, local.lanes(b))
        for offset, variable in enumerate(chain.fields.values()):
            if isinstance(variable, ir.Variable):
                b.store(scalars, offset, b.get(variable))
        return fuse_aligned_loops(b.body), b.value(finished, BOOL)

    def _record(self, record: type, scalars: Buffer) -> Record:
        b, region, fields = self.b, scalars.region, fields_of(record)
        assert region is not None
        found: dict[str, Any] = {}
        for offset, (name, declared) in enumerate(fields.items()):
            if not declared.axes:
                value = b.convert(b.load(scalars, offset), declared.type)
                found[name] = b.variable(value) if region.writable else value
        start = b.constant(round_up(len(found), self.multiple), INT)
        static = isinstance(self.sizes["dim"], int)
        for name, declared in list(fields.items())[len(found) :]:
            lengths = [b.value(self.sizes[axis], INT) for axis in declared.axes]
            if static:
                size = math.prod(self.sizes[axis] for axis in declared.axes)
                buffer = Buffer(size, region, offsets_of(record, self.sizes, self.multiple)[0][name])
                memory, first = Memory(buffer), b.constant(0, INT)
            else:
                memory, first = Memory(Buffer(0, region)), start
                start = b.apply(
                    "add", start, b.apply("multiply", *lengths) if len(lengths) > 1 else lengths[0]
                )
            found[name] = (Matrix if len(lengths) > 1 else Row)(memory, first, lengths[-1])
            if self.local_vectors and region.writable and len(lengths) == 1:
                local = Row(Memory(Buffer(memory.buffer.size)), first, lengths[0])
                local.assign(b, found[name].lanes(b))
                self._copies.append((found[name], local))
                found[name] = local
        return Record(found)
