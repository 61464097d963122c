"""The barriers of a shader for NVIDIA's driver, which lavapipe cannot run."""

from dataclasses import replace

import numpy as np
import pytest

from pyxmc.backends.vulkan.renderer import render
from pyxmc.backends.vulkan.runtime import compile_glsl
from pyxmc.backends.vulkan.target import staged_target
from pyxmc.loops import ir
from pyxmc.loops.builder import Builder
from tests.backends.vulkan.devices import backend

pytestmark = pytest.mark.vulkan

# From the specification of SPIR-V.
CONSTANT, CONTROL_BARRIER = 43, 224
ACQUIRES_AND_RELEASES_BUFFERS = 0x8 | 0x40


def shifted(size, shift):
    """One loop fills a temporary, and the next reads it `shift` places on. The workgroup is one subgroup."""
    on, b, passed = backend(), Builder(), ir.Buffer(size + shift)
    info = replace(on.info, driver="NVIDIA", subgroup_size=32, max_workgroup_size=32, memory_model=True)
    with b.parallel(size + shift) as loop:
        b.store(passed, loop.index, 1.0)
        b.reduce(loop, "sum", b.constant(1.0, ir.F64))
    with b.parallel(size) as loop:
        b.reduce(loop, "sum", b.load(passed, b.apply("add", loop.index, shift)))
    program = ir.Program((ir.SCRATCH,), b.body, b.constant(True, ir.BOOL))
    return render(program, staged_target(info, 1, on.tuning), {})[0]


@pytest.mark.parametrize(
    ("size", "shift", "expected"),
    [(100, 0, []), (100, 32, []), (100, 1, ["barrier();"]), (10**5, 0, []), (10**5, 1, ["synchronise();"])],
)
def test_threads_wait_only_for_what_another_wrote_and_a_subgroups_sum_is_no_barrier(size, shift, expected):
    program = shifted(size, shift).partition("bool program()")[2].partition("void main()")[0]
    assert [word for word in program.split() if word in ("barrier();", "synchronise();")] == expected
    assert ("coherent_scratch" in program) == (expected == ["synchronise();"])


def test_in_the_vulkan_memory_model_the_barrier_itself_orders_the_devices_memory():
    words, instructions = np.frombuffer(compile_glsl(shifted(10**5, 1)), np.uint32)[5:].tolist(), []
    while words:
        length, op = divmod(words[0], 2**16)
        instructions.append((op, words[1:length]))
        del words[:length]
    constants = {operands[1]: operands[2] for op, operands in instructions if op == CONSTANT}
    semantics = [constants[operands[2]] for op, operands in instructions if op == CONTROL_BARRIER]
    assert ACQUIRES_AND_RELEASES_BUFFERS in [flags & ACQUIRES_AND_RELEASES_BUFFERS for flags in semantics]
