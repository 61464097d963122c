"""Temporaries share a buffer only if no value in one is needed while the other is in use."""

from pyxmc.loops import ir
from pyxmc.loops.builder import Builder
from pyxmc.loops.lifetimes import reuse_temporaries


def copy(b, source, target):
    with b.parallel(100) as loop:
        b.store(target, loop.index, 1.0 if source is None else b.load(source, loop.index))


def targets(b):
    reuse_temporaries(b.body, 10)
    return [part.buffer for part in ir.walk(b.body) if isinstance(part, ir.Store)]


def test_a_chain_of_passes_needs_two_buffers():
    b, buffers = Builder(), [ir.Buffer(100) for _ in range(4)]
    for source, target in zip([None, *buffers], buffers, strict=False):
        copy(b, source, target)
    assert targets(b) == buffers[:2] * 2


def test_what_a_loop_reads_from_outside_lives_to_its_end():
    b, (outside, *inside) = Builder(), [ir.Buffer(100) for _ in range(4)]
    copy(b, None, outside)
    with b.loop(0, 5):
        for source, target in zip([outside, *inside], inside, strict=False):
            copy(b, source, target)
    assert targets(b) == [outside, inside[0], inside[1], inside[0]]
