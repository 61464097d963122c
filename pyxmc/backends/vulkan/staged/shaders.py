"""From stages to the text of their shaders, and the memory that they share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pyxmc.backends.vulkan.fitting import MOST_PRIVATE_BYTES, iterations
from pyxmc.backends.vulkan.placement import LARGEST_PRIVATE, Placement, place
from pyxmc.backends.vulkan.renderer import framed
from pyxmc.backends.vulkan.staged.banks import DATA_BANK, Banks
from pyxmc.backends.vulkan.staged.carrying import WORK, carry_values, keep_shared_buffers
from pyxmc.backends.vulkan.staged.cutting import cut
from pyxmc.backends.vulkan.staged.grid import Grid, deal
from pyxmc.backends.vulkan.staged.machine import Machine
from pyxmc.backends.vulkan.staged.writers import Memory, StageWriter, WideWriter
from pyxmc.backends.vulkan.writer import routine_text
from pyxmc.loops import dataflow, ir
from pyxmc.loops.ir import Block, Buffer, Value
from pyxmc.loops.kernel_lowering import SETTINGS
from pyxmc.loops.lowering import Lowering
from pyxmc.loops.storage import data_nodes

TICKS = Value("given", (), ir.INT)  # the push constant of that name


@dataclass(frozen=True)
class Wide:
    """Each loop's block loads the scalars that it needs, and ends with the loop."""

    grids: list[Grid]
    blocks: list[Block]


@dataclass(frozen=True)
class Staged:
    """A program's stages, in order, and what the host binds for them."""

    stages: list[Block | Wide]
    lowering: Lowering
    regions: Sequence[ir.Region]  # each with a buffer of its own
    blocks: Mapping[ir.Region, int]
    control: Buffer | None = None  # a wide stage skips the chains whose first element of it is 0
    settings_bytes: int = 0  # at the start of the first bank of data


@dataclass(frozen=True)
class Rendered:
    source: str
    workgroups: int
    shared_bytes: int
    private_bytes: int
    iterations: int


def stages_of(body: Block, machine: Machine) -> list[Block | Wide]:
    """A function's statements as stages that pass all that they share through memory."""
    stages: list[Block | Wide] = [
        Wide([deal(wide, machine) for wide in stage], [[wide.loop] for wide in stage])
        if isinstance(stage, tuple)
        else stage
        for stage in cut(body, machine.tuning, machine.apart)
    ]
    blocks = [block for stage in stages for block in (stage.blocks if isinstance(stage, Wide) else [stage])]
    carry_values(blocks)
    keep_shared_buffers(blocks)
    for stage in stages:
        for grid in stage.grids if isinstance(stage, Wide) else ():
            for buffer in (grid.shares, *ir.temporaries(grid.loop.body)):
                buffer.region = WORK
    return stages


class Renderer:
    """The first word of the first bank is set if a driver cuts a loop short. The control buffer follows it."""

    def __init__(self, staged: Staged, machine: Machine, given: Sequence[int]) -> None:
        self._staged, self._machine = staged, machine
        self.banks = Banks(machine.chains, machine.binding_bytes, staged.settings_bytes)
        self._cut_short = Buffer(1, WORK)
        self.banks.add_work(self._cut_short, 0)
        if staged.control is not None:
            self.banks.add_work(staged.control, 1)
        sizes = [node.size for node in data_nodes(staged.lowering.function)]
        self.data: list[list[Any]] = self.banks.add_data(staged.lowering.pool.placements, sizes)
        numbers = {SETTINGS: len(given) + DATA_BANK} | {region: k for k, region in enumerate(staged.regions)}
        self._memory = Memory(numbers, staged.blocks, given, self.banks, machine.binding_bytes)
        for stage in staged.stages:  # first, since it is their threads whose accesses must be side by side
            if isinstance(stage, Wide):
                self._add_work([part for block in stage.blocks for part in block], machine.chain_lanes)
                for grid in stage.grids:
                    self.banks.add_work(grid.shares, 1)

    def _add_work(self, body: Block, lanes: int) -> None:
        for access in dataflow.accesses(body):
            if access.buffer.region is WORK:
                self.banks.add_work(access.buffer, lanes)

    def render(self, stage: Block | Wide) -> Rendered:
        return self._wide(stage) if isinstance(stage, Wide) else self._narrow(stage)

    def _narrow(self, body: Block) -> Rendered:
        target = self._machine.target
        extents = (part.extent.number or 2**31 for part in ir.walk(body) if isinstance(part, ir.Parallel))
        target = target.for_loops_of(max(extents, default=1))
        room = MOST_PRIVATE_BYTES // 8
        for buffer in ir.temporaries(body):
            if buffer.size <= LARGEST_PRIVATE and (room := room - buffer.size) < 0:
                buffer.region = WORK
        placement = place(body, target)
        for buffer in placement.scratch:
            buffer.region = WORK
        self._add_work(body, 1)
        writer = StageWriter(target, body, placement, self._memory, self._machine)
        writer.names[TICKS] = "dispatch.ticks"
        writer.program(body, kernel=self._staged.control is not None, read_later=self.banks.addresses)
        return Rendered(
            self._framed(writer, placement.shared_size, {}),
            self._machine.chains,
            target.shared_bytes_with(placement.shared_size),
            placement.private_bytes,
            iterations(body, placement.spread, target.threads),
        )

    def _wide(self, stage: Wide) -> Rendered:
        machine, control = self._machine, self._staged.control
        target = replace(machine.target, layout="thread", threads=machine.threads, narrowest_subgroup=0)
        body = [statement for block in stage.blocks for statement in block]
        writer = WideWriter(target, body, Placement(), self._memory, machine)
        writer.loops(stage.grids, [block[:-1] for block in stage.blocks])
        defines = {
            "CHAIN_LANES": machine.chain_lanes,
            "BATCHES": machine.batches,
            "IS_PENDING": "true"
            if control is None
            else f"{writer.load(*writer.in_bank(control, '0', False))} != 0.0lf",
        }
        return Rendered(
            self._framed(writer, writer.shared_size, defines),
            machine.batches * sum(grid.workgroups for grid in stage.grids),
            8 * writer.shared_size + 8,
            0,
            max(grid.iterations(machine) for grid in stage.grids),
        )

    def _framed(self, writer: StageWriter, shared_size: int, defines: Mapping[str, object]) -> str:
        defines = {**defines, "CUT_SHORT": writer.load(*writer.in_bank(self._cut_short, "0", True))}
        target = writer.target
        views = writer.bindings.items()
        declarations = [line for view, at in views for line in at.declarations(view, view in writer.coherent)]
        declarations += [f"shared double nearby[{shared_size}];"] * bool(shared_size)
        routines = [routine_text(routine, writer.routines, target) for routine in writer.routines]
        parts = {"declarations": declarations, "program": [*routines, *writer.lines]}
        return framed("stage.comp", target, parts, defines)
