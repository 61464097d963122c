"""From a function of the graph to a program of the loop IR, in the way that suits a CPU."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pyxmc.backends.native.blocks import is_long
from pyxmc.graph import Function, Node
from pyxmc.loops import ir
from pyxmc.loops.builder import Builder
from pyxmc.loops.grouping import with_rows_in_runs
from pyxmc.loops.log_products import with_log_products
from pyxmc.loops.lowering import Lowering
from pyxmc.loops.plain_products import first_try
from pyxmc.loops.prepare import prepare
from pyxmc.loops.storage import Array, DataPool


def prepare_for_cpu(function: Function) -> Function:
    return with_rows_in_runs(prepare(function, cooperative=False))


def translate(
    function: Function, in_place: Mapping[Node, ir.Region], width: int
) -> tuple[ir.Program, DataPool]:
    """Its regions are the arguments, the results, the data that are read in place, and then the usual three."""
    b, nodes = Builder(), (*function.inputs, *function.outputs)
    regions = [
        ir.Region(f"argument{number}", writable=number >= len(function.inputs))
        for number in range(len(nodes))
    ]
    arrays = [Array.row_major(ir.Buffer(n.size, r), n.shape) for n, r in zip(nodes, regions, strict=True)]
    inputs, outputs = arrays[: len(function.inputs)], arrays[len(function.inputs) :]
    lowering = Lowering(b, function, cooperative=False, on_cpu=True, in_place=in_place)

    careful = with_log_products(function)
    # Long loops are cut into blocks only outside branches.
    has_long_loops = any(is_long(length, width) for node in careful.order for length in node.shape)
    if has_long_loops or (quick := first_try(careful)) is None:
        lowering.run(inputs, outputs, careful)
    else:
        lowering.run(inputs, outputs, quick)
        failed = _any_nan(b, outputs)
        with b.block(branch=True) as again:
            lowering.run(inputs, outputs, careful)
        b.emit(ir.If(failed, again))
    every_region = (*regions, *in_place.values(), ir.CONSTANTS, ir.INDICES, ir.SCRATCH)
    return ir.Program(every_region, b.body, b.constant(True, ir.BOOL)), lowering.pool


def _any_nan(b: Builder, arrays: Sequence[Array]) -> ir.Value:
    """Also true of opposite infinities, which costs only time."""
    total = b.constant(0.0, ir.F64)
    for buffer in (array.buffer for array in arrays):
        if buffer.size <= 8:
            terms = [b.load(buffer, index) for index in range(buffer.size)]
        else:
            with b.parallel(buffer.size) as loop:
                terms = [b.reduce(loop, "sum", b.load(buffer, loop.index))]
        for term in terms:
            total = b.apply("add", total, term)
    return b.apply("is_nan", total)
