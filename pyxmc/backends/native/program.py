"""A whole program of the loop IR as an LLVM module.

Its entry is `i32 @pyxmc_main(ptr table, i64 ticks)`. The table holds the address of each of the program's regions,
then for each external slot a function and the argument to give it.

A program with long loops also has `void @pyxmc_stage(ptr table, i64 stage, i64 block, i64 turn)`, of which the entry
is a sequence of calls: see `blocks`. `turn` is the place of this chain among those that visit the block.
"""

from __future__ import annotations

from dataclasses import dataclass

from pyxmc.backends.native.blocks import BLOCK_ROWS, Split, Stages, cut_into_stages
from pyxmc.backends.native.instructions import spell
from pyxmc.backends.native.lanes import Operand
from pyxmc.backends.native.renderer import FunctionText, Module, Processor
from pyxmc.loops import ir
from pyxmc.loops.ir import INT, Value

ENTRY_NAME = "pyxmc_main"
STAGE_NAME = "pyxmc_stage"

_CACHED_ELEMENTS = 2**17  # of data in a loop, beyond which they are fetched ahead
_LINE = 8  # elements of a cache line


@dataclass(frozen=True)
class Rendered:
    source: str
    scratch: int  # elements
    splits: list[Split]


def render(program: ir.Program, processor: Processor, ticks: Value | None = None) -> Rendered:
    module = Module(processor)
    main = FunctionText(module, precise=False, regions=program.regions)
    if ticks is not None:
        main.values[ticks] = Operand("%ticks", INT)
    stages = cut_into_stages(program.body, processor.width)
    if stages is None:
        main.block(program.body)
    else:
        _define_stages(module, stages, program.regions)
        _call_stages(main, stages)
    main.text.do(f"ret i32 {main.text.let(f'zext i1 {main.operand(program.result).name} to i32')}")
    module.define(f"i32 @{ENTRY_NAME}(ptr %table, i64 %ticks)", main.text)
    bits = 64 * processor.width
    attributes = (
        f'attributes #0 = {{ nounwind "prefer-vector-width"="{bits}" "min-legal-vector-width"="{bits}" }}'
    )
    header = f'target triple = "{processor.triple}"'
    source = "\n\n".join([header, *module.definitions, "\n".join(sorted(module.declarations)), attributes])
    return Rendered(source, module.scratch, stages.splits if stages else [])


def _define_stages(module: Module, stages: Stages, regions: tuple[ir.Region, ...]) -> None:
    crossing, shared = stages.crossing_values(), stages.crossing_temporaries()
    saved = ir.Buffer(len(crossing))
    # In the order of the program, so that the code is the same every time.
    for buffer in [saved, *(b for body in stages.bodies for b in ir.temporaries(body) if b in shared)]:
        if buffer not in module.lasting:
            module.lasting[buffer] = module.reserve(buffer.size)

    dispatch = FunctionText(module, precise=False).text
    cases = " ".join(f"i64 {number}, label %stage{number}" for number in range(len(stages.bodies)))
    dispatch.do(f"switch i64 %stage, label %stage0 [{cases}]")
    for number, body in enumerate(stages.bodies):
        function = FunctionText(module, precise=False, regions=regions)
        t = function.text
        function.values[stages.block] = Operand("%block", INT)
        if number % 2 and _data_elements(body) > _CACHED_ELEMENTS:
            # Each chain that visits this block fetches its share of the cache lines of the next.
            function.prefetch_ahead = t.let(f"add i64 {t.let(f'mul i64 %turn, {_LINE}')}, {BLOCK_ROWS}")
        slots = {
            value: t.at_entry(f"getelementptr double, ptr {function.base(saved)}, i64 {place}")
            for place, (value, (home, readers)) in enumerate(crossing.items())
            if number == home or number in readers
        }
        for value, slot in slots.items():
            if crossing[value][0] != number:
                function.values[value] = Operand(t.let(f"load {spell(value.type)}, ptr {slot}"), value.type)
        function.block(body)
        for value, slot in slots.items():
            if crossing[value][0] == number:
                t.do(f"store {spell(value.type)} {function.operand(value).name}, ptr {slot}")
        t.do("ret i32 0")
        module.define(f"internal i32 @stage{number}(ptr %table, i64 %block, i64 %turn) noinline", t)
        dispatch.label(f"stage{number}")
        dispatch.let(f"call i32 @stage{number}(ptr %table, i64 %block, i64 %turn)")
        dispatch.do("ret void")
    module.define(f"void @{STAGE_NAME}(ptr %table, i64 %stage, i64 %block, i64 %turn)", dispatch)


def _data_elements(body: ir.Block) -> int:
    buffers = {buffer for statement in ir.walk(body) for buffer in ir.buffers_of(statement)}
    return sum(buffer.size for buffer in buffers if buffer.region and not buffer.region.writable)


def _call_stages(main: FunctionText, stages: Stages) -> None:
    for number in range(len(stages.bodies)):
        blocks = stages.splits[number // 2].blocks if number % 2 else 1
        with main.count("0", str(blocks), 1) as block:
            main.text.let(f"call i32 @stage{number}(ptr %table, i64 {block}, i64 0)")
