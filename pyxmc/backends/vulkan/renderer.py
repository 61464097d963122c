"""Loop IR as a GLSL compute shader, inside the frame of shaders/frame.comp."""

from __future__ import annotations

from collections.abc import Mapping

from pyxmc.backends.vulkan.expressions import TYPES, function_name
from pyxmc.backends.vulkan.placement import LARGEST_PRIVATE, Placement, place
from pyxmc.backends.vulkan.runtime import read_shader
from pyxmc.backends.vulkan.target import SUMS_AT_ONCE, Target
from pyxmc.backends.vulkan.writer import Writer, logarithm, routine_text
from pyxmc.loops import ir
from pyxmc.loops.lifetimes import reuse_temporaries

# Without it, what threads pass to each other through the device's memory must go round the nearest cache.
_MEMORY_MODEL = "#extension GL_KHR_memory_scope_semantics : require\n#pragma use_vulkan_memory_model\n"


def render(
    program: ir.Program, target: Target, blocks: Mapping[ir.Region, int], ticks: ir.Value | None = None
) -> tuple[str, Placement]:
    """The shader, and where its temporaries are.

    Region k has binding k + 1. `blocks` says how many elements of one chain lie side by side in a region.
    """
    if target.cooperative:
        reuse_temporaries(program.body, LARGEST_PRIVATE + 1)
    placement = place(program.body, target)
    routines = name_routines(program.body)
    blocks = {ir.SCRATCH: max(placement.scratch_size, 1) if target.cooperative else 1, **blocks}

    writer = Writer(target, routines, placement, blocks)
    if ticks is not None:
        writer.names[ticks] = "dispatch.ticks"
    writer.program(program.body, program.result, kernel=ticks is not None)
    bindings = {region: binding for binding, region in enumerate(program.regions, 1)}
    lines = [declaration(region, binding, False) for region, binding in bindings.items()]
    lines += [declaration(view, bindings[region], True) for view, region in writer.coherent.items()]
    lines += [f"shared double nearby[{placement.shared_size}];"] * bool(placement.shared_size)
    lines += [routine_text(routine, routines, target) for routine in routines]
    return framed("frame.comp", target, {"program": [*lines, *writer.lines]}, {}), placement


def name_routines(body: ir.Block) -> dict[ir.Routine, str]:
    kinds = {part.kind for loop in ir.walk(body) if isinstance(loop, ir.Parallel) for part in loop.reductions}
    hidden = [ir.Value("call", (), ir.F64, logarithm())] if "log_product" in kinds else []
    return {routine: function_name(routine, k) for k, routine in enumerate(ir.routines([*body, *hidden]))}


def framed(name: str, target: Target, parts: Mapping[str, list[str]], more: Mapping[str, object]) -> str:
    """A frame with the lines of `parts` where it includes them, and with `more` among its #defines."""
    defines = {
        "THREADS": target.threads,
        "WORKGROUP_PER_CHAIN": int(target.cooperative),
        "SUBGROUP_ARITHMETIC": int(target.cooperative and target.narrowest_subgroup > 0),
        "MOST_SUBGROUPS": target.most_subgroups,
        "SUM_OF_SUBGROUPS": f"SUM_{target.most_subgroups}",
        "SUMS_AT_ONCE": SUMS_AT_ONCE,
        "MEMORY_MODEL": int(target.memory_model),
        "ROUNDS_WELL": int(target.rounds_well),
        "COHERENT": "workgroupcoherent" if target.memory_model else "coherent",
        **more,
    }
    frame = read_shader(name)
    for file in ("common.glsl", "bits.glsl", "reductions.glsl"):
        frame = frame.replace(f'#include "{file}"', read_shader(file))
    for part, lines in parts.items():
        frame = frame.replace(f'#include "{part}"', "\n".join(lines))
    header = "".join(f"#define {name} {value}\n" for name, value in defines.items())
    return f"#version 450\n{_MEMORY_MODEL * target.memory_model}{target.float_controls}{header}{frame}"


def declaration(region: ir.Region, binding: int, coherent: bool) -> str:
    access = "COHERENT " * coherent if region.writable else "readonly "
    block = f"Block_{region.name} {{ {TYPES[region.type]} {region.name}_[]; }}"
    return f"layout(std430, binding = {binding}) restrict {access}buffer {block};"
