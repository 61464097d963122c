"""How the iterations of a wide loop, for all chains, are dealt to workgroups.

A workgroup takes one block of rows for one batch of chains. Its neighbouring threads have the same row and
different chains, so a row of data is read once for the batch.
"""

from __future__ import annotations

from dataclasses import dataclass

from pyxmc.backends.vulkan.fitting import iterations
from pyxmc.backends.vulkan.lookahead import read_ahead
from pyxmc.backends.vulkan.staged.cutting import WideLoop
from pyxmc.backends.vulkan.staged.machine import Machine
from pyxmc.loops import dataflow, ir
from pyxmc.loops.ir import Buffer, Value
from pyxmc.loops.records import round_up

_SECTOR = 4  # the doubles that memory moves together


@dataclass(frozen=True)
class Grid:
    loop: ir.Parallel
    rows: int  # in a block
    blocks: int
    slices: int  # the workgroups that share a block, each with a part of the `sliced` inner loops
    sliced: tuple[ir.For, ...]
    columns: tuple[tuple[Buffer, int], ...]  # where each of the tile's columns starts in the data
    tile_rows: int
    shares: Buffer  # of reduction k from block j, at k * blocks + j

    @property
    def workgroups(self) -> int:
        """For one batch of chains."""
        return self.blocks * self.slices

    def iterations(self, machine: Machine) -> int:
        """Of one thread, in all its loops."""
        inner = iterations(self.loop.body) - iterations([*self.sliced]) * (self.slices - 1) // self.slices
        return -(-self.rows // machine.row_lanes) * (1 + inner)


def deal(wide: WideLoop, machine: Machine) -> Grid:
    """Choose a loop's grid, and give its `total` the body that reads the workgroups' shares."""
    loop, tuning, extent = wide.loop, machine.tuning, wide.loop.extent.number
    read_ahead(loop)
    wanted = -(-tuning.workgroups // machine.batches)
    each = max(1 + len(loop.reductions) // tuning.sums_a_row, -(-extent // (wanted * machine.row_lanes)))
    each = max(1, min(each, machine.most_iterations // (4 * (2 + iterations(loop.body)))))
    rows = round_up(each * machine.row_lanes, _SECTOR)
    blocks = -(-extent // rows)
    sliced = _independent_inner_loops(loop)
    slices = max(1, min(wanted // blocks, max((inner.stop.number for inner in sliced), default=0) // _SECTOR))
    columns = _data_columns(loop)
    room = machine.shared_bytes // 8 - 1
    tile_rows = min(rows, room // max(len(columns), 1) // machine.row_lanes * machine.row_lanes)
    if machine.chain_lanes < tuning.least_lanes_to_tile or tile_rows < 2 * machine.row_lanes:
        columns = ()
    shares = Buffer(len(loop.reductions) * blocks)
    _read_shares(wide.total, shares, blocks)
    return Grid(loop, rows, blocks, slices, sliced if slices > 1 else (), columns, tile_rows, shares)


def _independent_inner_loops(loop: ir.Parallel) -> tuple[ir.For, ...]:
    """The loops over an array's other axes, if each of their iterations only stores its own elements."""
    touched = list(dataflow.accesses(loop.body))
    read = {access.buffer for access in touched if not access.writes}
    if loop.reductions or any(access.writes and access.buffer in read for access in touched):
        return ()
    if any(isinstance(part, ir.Store) and part.accumulate for part in ir.walk(loop.body)):
        return ()
    return tuple(
        inner
        for inner in loop.body
        if isinstance(inner, ir.For)
        and inner.start.number == 0
        and inner.stop.number
        and not dataflow.assigned(inner.body)
    )


def _data_columns(loop: ir.Parallel) -> tuple[tuple[Buffer, int], ...]:
    offsets = (
        (access.buffer, dataflow.offset_from(loop.index, access.element))
        for access in dataflow.accesses(loop.body)
        if access.buffer.region is ir.CONSTANTS
    )
    return tuple(dict.fromkeys((buffer, offset) for buffer, offset in offsets if offset is not None))


def _read_shares(total: ir.Parallel, shares: Buffer, blocks: int) -> None:
    total.extent = Value("constant", (), ir.INT, blocks)
    for k, reduction in enumerate(total.reductions):
        index = Value("add", (total.index, Value("constant", (), ir.INT, k * blocks)), ir.INT)
        reduction.value = Value("load", (index,), ir.F64, shares)
        total.body += [index, reduction.value]
