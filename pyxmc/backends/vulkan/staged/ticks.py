"""A kernel's tick as stages.

The kernel's loop is cut where it calls the density. One shader, the first stage, ends a tick and begins the next:

    if a gradient is pending: the density's last statements; what follows the call
    if the loop goes on:      what precedes the call; the density's first statements
"""

from __future__ import annotations

from pyxmc.backends.protocol import ChainPlan
from pyxmc.backends.vulkan.staged.carrying import WORK, carry_values, load, store
from pyxmc.backends.vulkan.staged.machine import Machine
from pyxmc.backends.vulkan.staged.shaders import TICKS, Staged, Wide, stages_of
from pyxmc.backends.vulkan.state import shared_inputs
from pyxmc.errors import BackendError
from pyxmc.graph import Function
from pyxmc.loops import dataflow, ir
from pyxmc.loops.builder import Builder
from pyxmc.loops.ir import BOOL, F64, INT, Block, Buffer, Value
from pyxmc.loops.kernel_lowering import CHAIN, TRACE, KernelLowering
from pyxmc.loops.kernel_values import Row
from pyxmc.loops.lowering import Lowering
from pyxmc.loops.records import offsets_of
from pyxmc.loops.storage import Array

# The elements of each chain's control buffer.
PENDING, FINISHED, DISPATCHES = range(3)
CONTROL_SIZE = 3

_ENDLESS = 2**30  # ticks: it is the host that ends a submission


def stage_tick(plan: ChainPlan, machine: Machine, function: Function) -> Staged:
    b, dim = Builder(shaders=True), plan.sizes["dim"]
    call, value, vectors = ir.External(0, ()), Buffer(1, WORK), list[Buffer]()

    def density(point: Row, gradient: Row) -> Value:
        vectors.extend([point.memory.buffer, gradient.memory.buffer])
        b.emit(call)
        gradient.memory.writes += 1
        return b.load(value, 0)

    body, finished = KernelLowering(b, plan.kernel, plan.sizes).run(density, b.constant(_ENDLESS, INT))
    loop = next((part for part in body if isinstance(part, ir.While) and call in part.body), None)
    if loop is None or len(vectors) != 2:
        raise BackendError(
            "In the staged layout a kernel must call the density once, directly in its main loop."
        )
    prologue, epilogue = body[: body.index(loop)], body[body.index(loop) + 1 :]
    before, after = loop.body[: loop.body.index(call)], loop.body[loop.body.index(call) + 1 :]
    _carry_locals(before, after, epilogue)

    lowering = Lowering(Builder(shaders=True), function, True)
    point, gradient = (Array.row_major(buffer, (dim,)) for buffer in vectors)
    lowering.run([point, *shared_inputs(plan)], [Array.row_major(value, ()), gradient])
    stages = stages_of(lowering.b.body, machine)
    before += _mirror(point.buffer, stages)
    if not machine.apart:
        if isinstance(first := stages[0], list):
            before += first
            stages = stages[1:]
        if stages and isinstance(last := stages[-1], list):
            after = last + after
            stages = stages[:-1]

    control = Buffer(CONTROL_SIZE, WORK)
    main = [*prologue, *_if_pending(control, after), *_begin(control, loop.flag, before), *epilogue]
    store(main, control, FINISHED, finished)
    count = Value("add", (load(main, control, DISPATCHES), Value("constant", (), F64, 1.0)), F64)
    main.append(count)
    store(main, control, DISPATCHES, count)
    return Staged(
        [main, *(stage if isinstance(stage, Wide) else _if_pending(control, stage) for stage in stages)],
        lowering,
        (CHAIN, TRACE),
        {CHAIN: machine.target.block, TRACE: plan.kernel.trace_prefix + dim},
        control,
        8 * offsets_of(plan.kernel.settings, plan.sizes)[1],
    )


def _if_pending(control: Buffer, body: Block) -> Block:
    block: Block = []
    pending = load(block, control, PENDING, BOOL)
    return [*block, ir.If(pending, body)]


def _begin(control: Buffer, flag: ir.Variable, body: Block) -> Block:
    wanted, allowed = Value("get", (), BOOL, flag), Value("convert", (TICKS,), BOOL)
    begins = Value("logical_and", (wanted, allowed), BOOL)
    block: Block = [wanted, allowed, begins, ir.If(begins, body)]
    store(block, control, PENDING, begins)
    return block


def _carry_locals(before: Block, after: Block, epilogue: Block) -> None:
    """What the kernel holds across its call of the density, and does not keep in the chain's state."""
    kept = set()
    for stored in (part.value for part in epilogue if isinstance(part, ir.Store)):
        while stored.op in ("convert", "select"):
            stored = stored.args[0]
        kept.add(stored.detail)
    changed = dataflow.assigned(before)
    declared = [part.variable for part in before if isinstance(part, ir.Assign) and part.declares]
    used = set(dataflow.variables(after)) - kept
    for variable in (variable for variable in changed + declared if variable in used):
        before.append(value := Value("get", (), variable.type, variable))
        after.insert(0, ir.Assign(variable, value, declares=variable in declared))
    carry_values([before, after])


def _mirror(point: Buffer, stages: list[Block | Wide]) -> Block:
    """Give wide loops a copy of the point in which chains lie side by side. Returns the loop that fills it."""
    loops = [grid.loop for stage in stages if isinstance(stage, Wide) for grid in stage.grids]
    reads = [p for p in ir.walk([*loops]) if isinstance(p, Value) and p.op == "load" and p.detail is point]
    b, copy = Builder(), Buffer(point.size, WORK)
    for read in reads:
        read.detail = copy
    if reads:
        with b.parallel(point.size, aligned=True) as loop:
            b.store(copy, loop.index, b.load(point, loop.index))
    return b.body
