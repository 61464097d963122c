"""A whole program of the loop IR as an LLVM module.

Its entry is `i32 @pyxmc_main(ptr table, i64 ticks)`. The table holds the address of each of the program's regions,
then for each external slot a function and the argument to give it.

A program with long loops also has `void @pyxmc_stage(ptr table, i64 stage, i64 block, i64 turn)`, of which the entry
is a sequence of calls: see `blocks`. `turn` is the place of this chain among those that visit the block.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass

from pyxmc.backends.native.blocks import BLOCK_ROWS, Split, Stages, cut_into_stages
from pyxmc.backends.native.instructions import spell
from pyxmc.backends.native.lanes import Operand
from pyxmc.backends.native.pieces import crossing_values, cut_into_pieces
from pyxmc.backends.native.renderer import FunctionText, Module, Processor
from pyxmc.loops import ir
from pyxmc.loops.dataflow import shared_temporaries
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
    if stages is not None:
        _define_stages(module, stages, program.regions)
        _call_stages(main, stages)
    elif ticks is None and len(pieces := cut_into_pieces(program.body)) > 1:
        for name in _define_pieces(module, pieces, program.regions):
            main.text.let(f"call i32 {name}(ptr %table, i64 0, i64 0)")
    else:
        main.block(program.body)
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
    parts = [[body] if number % 2 else cut_into_pieces(body) for number, body in enumerate(stages.bodies)]
    names = iter(_define_pieces(module, [piece for part in parts for piece in part], regions, stages))
    dispatch = FunctionText(module, precise=False).text
    cases = " ".join(f"i64 {number}, label %stage{number}" for number in range(len(parts)))
    dispatch.do(f"switch i64 %stage, label %stage0 [{cases}]")
    for number, part in enumerate(parts):
        dispatch.label(f"stage{number}")
        for name in itertools.islice(names, len(part)):
            dispatch.let(f"call i32 {name}(ptr %table, i64 %block, i64 %turn)")
        dispatch.do("ret void")
    module.define(f"void @{STAGE_NAME}(ptr %table, i64 %stage, i64 %block, i64 %turn)", dispatch)


def _define_pieces(
    module: Module, pieces: list[ir.Block], regions: tuple[ir.Region, ...], stages: Stages | None = None
) -> list[str]:
    """Make a function of each, and return their names."""
    taken, left = crossing_values(pieces)
    places = {value: place for place, value in enumerate(itertools.chain(*left))}
    saved = ir.Buffer(len(places))
    for buffer in [saved, *shared_temporaries(pieces)]:
        module.lasting[buffer] = module.reserve(buffer.size)
    streaming = {id(body) for body in stages.bodies[1::2]} if stages else set()

    def slot(function: FunctionText, value: Value) -> str:
        return function.text.let(f"getelementptr double, ptr {function.base(saved)}, i64 {places[value]}")

    names = [f"@piece{number}" for number in range(len(pieces))]
    for name, piece, inputs, outputs in zip(names, pieces, taken, left, strict=True):
        function = FunctionText(module, precise=False, regions=regions)
        t = function.text
        if stages:
            function.values[stages.block] = Operand("%block", INT)
        if id(piece) in streaming and _data_elements(piece) > _CACHED_ELEMENTS:
            # Each chain that visits this block fetches its share of the cache lines of the next.
            function.prefetch_ahead = t.let(f"add i64 {t.let(f'mul i64 %turn, {_LINE}')}, {BLOCK_ROWS}")
        for value in inputs:
            loaded = t.let(f"load {spell(value.type)}, ptr {slot(function, value)}")
            function.values[value] = Operand(loaded, value.type)
        function.block(piece)
        for value in outputs:
            t.do(f"store {spell(value.type)} {function.operand(value).name}, ptr {slot(function, value)}")
        t.do("ret i32 0")
        module.define(f"internal i32 {name}(ptr %table, i64 %block, i64 %turn) noinline", t)
    return names


def _data_elements(body: ir.Block) -> int:
    buffers = {buffer for statement in ir.walk(body) for buffer in ir.buffers_of(statement)}
    return sum(buffer.size for buffer in buffers if buffer.region and not buffer.region.writable)


def _call_stages(main: FunctionText, stages: Stages) -> None:
    for number in range(len(stages.bodies)):
        blocks = stages.splits[number // 2].blocks if number % 2 else 1
        with main.count("0", str(blocks), 1) as block:
            main.text.do(f"call void @{STAGE_NAME}(ptr %table, i64 {number}, i64 {block}, i64 0)")
