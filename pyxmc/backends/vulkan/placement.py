"""Which loops the threads of a workgroup share, and in which memory each temporary lives."""

from __future__ import annotations

from dataclasses import dataclass, field

from pyxmc.backends.vulkan.target import Target
from pyxmc.loops import dataflow, ir
from pyxmc.loops.ir import Buffer, Parallel

LARGEST_PRIVATE = 64  # elements
LONGEST_REPEATED = 16  # iterations: every thread runs so short a loop by itself, which needs no barrier


@dataclass
class Placement:
    spread: set[Parallel] = field(default_factory=set)  # the loops whose iterations are dealt to threads
    private: set[Buffer] = field(default_factory=set)  # each thread has a copy
    owned: set[Buffer] = field(default_factory=set)  # thread i alone has element i, in a register
    shared: dict[Buffer, int] = field(default_factory=dict)  # offsets in the workgroup's memory
    scratch: dict[Buffer, int] = field(default_factory=dict)  # offsets in the chain's scratch region
    shared_size: int = 0
    scratch_size: int = 0

    @property
    def private_bytes(self) -> int:
        return 8 * sum(buffer.size for buffer in self.private)


def place(body: ir.Block, target: Target) -> Placement:
    temporaries = ir.temporaries(body)
    placement = Placement(private={buffer for buffer in temporaries if buffer.size <= LARGEST_PRIVATE})
    if target.cooperative:
        _spread_loops(body, placement)
    # Registers limit the chains that a multiprocessor runs at once too, so they are the second choice.
    if (
        target.cooperative
        and sum(b.size for b in temporaries if b not in placement.private) > target.shared_room
    ):
        small = {buffer for buffer in temporaries if buffer.size <= target.threads}
        placement.owned = small - placement.private - _passed_between_threads(body, placement)
    for buffer in sorted(temporaries, key=lambda buffer: buffer.size):
        if buffer in placement.private or buffer in placement.owned:
            continue
        if target.cooperative and placement.shared_size + buffer.size <= target.shared_room:
            placement.shared[buffer] = placement.shared_size
            placement.shared_size += buffer.size
        else:
            placement.scratch[buffer] = placement.scratch_size
            placement.scratch_size += buffer.size
    return placement


def _passed_between_threads(block: ir.Block, placement: Placement) -> set[Buffer]:
    found: set[Buffer] = set()
    for statement in block:
        if isinstance(statement, Parallel) and statement in placement.spread:
            found.update(
                a.buffer for a in dataflow.accesses(statement.body) if a.element is not statement.index
            )
        else:
            found.update(ir.buffers_of(statement))
            found.update(*(_passed_between_threads(inner, placement) for inner in ir.blocks_of(statement)))
    return found


def _spread_loops(body: ir.Block, placement: Placement) -> None:
    """A spread loop cannot write private memory, and a repeated one can write nothing else."""
    written = {
        loop: {store.buffer for store in ir.walk(loop.body) if isinstance(store, ir.Store)}
        for loop in ir.walk(body)
        if isinstance(loop, Parallel)
    }
    changed = True
    while changed:
        changed = False
        for loop, buffers in written.items():
            short = loop.extent.number is not None and loop.extent.number <= LONGEST_REPEATED
            if loop not in placement.spread and not (short and buffers <= placement.private):
                placement.spread.add(loop)
                placement.private -= buffers
                changed = True
