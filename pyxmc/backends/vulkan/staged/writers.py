"""The bodies of narrow and wide stages as GLSL."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched

from pyxmc.backends.vulkan.placement import Placement
from pyxmc.backends.vulkan.renderer import name_routines
from pyxmc.backends.vulkan.spanning import piece_sizes
from pyxmc.backends.vulkan.staged.banks import Banks
from pyxmc.backends.vulkan.staged.grid import Grid
from pyxmc.backends.vulkan.staged.machine import Machine
from pyxmc.backends.vulkan.staged.views import Bindings
from pyxmc.backends.vulkan.target import Target
from pyxmc.backends.vulkan.writer import Writer
from pyxmc.loops import dataflow, ir
from pyxmc.loops.ir import Buffer, Value


@dataclass(frozen=True)
class Memory:
    """Where a staged program's buffers are. Its storage is numbered: first that of `given` bytes, then the banks."""

    numbers: Mapping[ir.Region, int]
    blocks: Mapping[ir.Region, int]
    given: Sequence[int]
    banks: Banks
    limit: int  # bytes in one binding

    def bindings(self, number: int) -> Bindings:
        *earlier, own = (piece_sizes(n, self.limit) for n in (*self.given, *self.banks.sizes)[: number + 1])
        return Bindings(sum(map(len, earlier)), own)


class StageWriter(Writer):
    def __init__(
        self, target: Target, body: ir.Block, placement: Placement, memory: Memory, machine: Machine
    ) -> None:
        super().__init__(target, name_routines(body), placement, memory.blocks)
        self.memory, self.machine = memory, machine
        self.bindings: dict[ir.Region, Bindings] = {}  # of the views that the text names
        self._written = {access.buffer for access in dataflow.accesses(body) if access.writes}

    def cell(self, buffer: Buffer, index: str) -> tuple[ir.Region, str]:
        if self.memory.banks.address(buffer) is not None:
            return self.in_bank(buffer, index, buffer in self._written)
        assert buffer.region is not None
        view, where = super().cell(buffer, index)
        self._bind(view, self.memory.numbers[buffer.region])
        return view, where

    def in_bank(self, buffer: Buffer, index: str, written: bool) -> tuple[ir.Region, str]:
        """What a shader does not write it reads through a read-only view, which a driver may cache and reorder."""
        address = self.memory.banks.address(buffer)
        assert address is not None
        type = buffer.region.type if buffer.region else ir.F64
        name = "work" if written else "numbers" if type is ir.F64 else "indices"
        view = self.view(ir.Region(f"{name}{address.bank}", writable=written, type=type), buffer)
        self._bind(view, len(self.memory.given) + address.bank)
        return view, address.element(index)

    def _bind(self, view: ir.Region, number: int) -> None:
        if view not in self.bindings:
            self.bindings[view] = self.memory.bindings(number)

    def load(self, view: ir.Region, where: str) -> str:
        return f"{view.name}_get({where})" if self.bindings[view].span else super().load(view, where)

    def store(self, view: ir.Region, where: str, value: str) -> str:
        if self.bindings[view].span:
            return f"{view.name}_put({where}, {value});"
        return f"{self.load(view, where)} = {value};"

    def assignment(self, buffer: Buffer, index: Value, value: str) -> str:
        if buffer.region is None:
            return super().assignment(buffer, index, value)
        return self.store(*self.cell(buffer, self.use(index)), value)


class WideWriter(StageWriter):
    shared_size = 1  # the doubles of `nearby`
    _grid: Grid

    def loops(self, grids: Sequence[Grid], preludes: Sequence[ir.Block]) -> None:
        """The function that the frame calls. Each loop has a range of the workgroups."""
        first = 0
        with self.braces("void program(int workgroup)"):
            for self._grid, prelude in zip(grids, preludes, strict=True):
                stop = first + self._grid.workgroups
                with self.braces(f"{'else ' * bool(first)}if (workgroup < {stop})"):
                    self.line(f"int block = (workgroup - {first}) / {self._grid.slices};")
                    self.line(f"int slice = (workgroup - {first}) % {self._grid.slices};")
                    self.block(prelude)
                    self.begin_reductions(self._grid.loop)
                    self._block_of_rows()
                    self.end_reductions(self._grid.loop)
                    self._leave_shares()
                first = stop

    def _block_of_rows(self) -> None:
        grid = self._grid
        self.line(
            f"int start = block * {grid.rows}, end = min(start + {grid.rows}, {grid.loop.extent.number});"
        )
        if not grid.columns:
            self._rows("end")
            return
        self.shared_size = max(self.shared_size, len(grid.columns) * grid.tile_rows)
        with self.braces(f"for (; start < end; start += {grid.tile_rows})"):
            self.line(f"int stop = min(start + {grid.tile_rows}, end);")
            with self.braces("for (int row = start + thread; row < stop; row += THREADS)"):
                for column, (buffer, offset) in enumerate(grid.columns):
                    self.line(
                        f"{self._in_tile(column, 'row')} = {self.load(*self.cell(buffer, f'{offset} + row'))};"
                    )
            self.line("barrier();")
            self._rows("stop")
            self.line("barrier();")

    def _rows(self, stop: str) -> None:
        loop = self._grid.loop
        row = self.name(loop.index)
        with self.braces(f"if (awake) for (int {row} = start + lane; {row} < {stop}; {row} += ROW_LANES)"):
            self.block(loop.body)
            self.accumulate(loop)

    def _in_tile(self, column: int, row: str) -> str:
        return f"nearby[{column * self._grid.tile_rows} + {row} - start]"

    def element(self, buffer: Buffer, index: Value) -> str:
        row, columns = self._grid.loop.index, self._grid.columns
        if (column := (buffer, dataflow.offset_from(row, index))) in columns:
            return self._in_tile(columns.index(column), self.names[row])
        return super().element(buffer, index)

    def _serial(self, loop: ir.For) -> Iterator[ir.Block]:
        if loop not in self._grid.sliced:
            yield from super()._serial(loop)
            return
        counter, stop, body = loop.counter, loop.stop, loop.body
        # Consecutive iterations, so that the reads of a transposed array find their neighbours in the cache.
        name, each = self.name(counter), -(-stop.number // self._grid.slices)
        end = f"min(slice * {each} + {each}, {stop.number})"
        with self.braces(f"for (int {name} = slice * {each}; {name} < {end}; {name}++)"):
            yield body

    def _leave_shares(self) -> None:
        """Reduce over the threads of each chain, in a tree of fixed shape."""
        grid, threads = self._grid, self.target.threads
        at_once = min(self.machine.tuning.sums_at_once, (self.machine.shared_bytes - 8) // (8 * threads))
        for largest in (False, True):
            chosen = [
                (k, part) for k, part in enumerate(grid.loop.reductions) if (part.kind == "max") == largest
            ]
            for batch in batched(chosen, at_once):
                self.shared_size = max(self.shared_size, len(batch) * threads)
                for slot, (_, reduction) in enumerate(batch):
                    self.line(f"nearby[{slot * threads} + thread] = {self.use(reduction.result)};")
                self.line(f"fold({len(batch)}, {str(largest).lower()});")
                with self.braces("if (awake && lane == 0)"):
                    for slot, (k, _) in enumerate(batch):
                        share = self.in_bank(grid.shares, f"{k * grid.blocks} + block", True)
                        self.line(self.store(*share, f"nearby[{slot * threads} + thread]"))
