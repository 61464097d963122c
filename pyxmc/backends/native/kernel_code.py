"""A sampler's kernel as machine code. It is compiled for many models at once, and calls the density by a pointer."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

from pyxmc.backends.cache import Entry, cache_key, cached
from pyxmc.backends.kernel_key import kernel_key
from pyxmc.backends.native import machine_code
from pyxmc.backends.native.program import render
from pyxmc.backends.native.renderer import Processor
from pyxmc.loops import ir
from pyxmc.loops.builder import Builder
from pyxmc.loops.kernel_lowering import CHAIN, SETTINGS, TRACE, KernelLowering
from pyxmc.loops.kernel_values import Row
from pyxmc.loops.language import Kernel

_SIZES = ir.Region("sizes")
_LOG_DENSITY = ir.Region("log_density", per_chain=True, writable=True)
REGIONS = (CHAIN, SETTINGS, TRACE, _SIZES, _LOG_DENSITY)
_MOST_FIXED_REGISTERS = 4  # up to this many a vector, each length has a kernel of its own, without loops


def kernel_code(kernel: Kernel, sizes: Mapping[str, int], processor: Processor) -> machine_code.LoadedCode:
    """Its table has the `REGIONS`, of which the fourth holds the padded `sizes`, and then the density's call."""
    fixed = sizes["dim"] <= _MOST_FIXED_REGISTERS * processor.width
    return _loaded(kernel, tuple(sizes), sizes["dim"] if fixed else None, processor)


@lru_cache(maxsize=16)
def _loaded(
    kernel: Kernel, axes: tuple[str, ...], dim: int | None, processor: Processor
) -> machine_code.LoadedCode:
    def build() -> Entry:
        return Entry(machine_code.compile_object(_source(kernel, axes, dim, processor), processor))

    key = cache_key(
        "native kernel", machine_code.target_description(processor), kernel_key(kernel), *axes, str(dim)
    )
    return machine_code.LoadedCode(cached(key, build).code, processor)


def _source(kernel: Kernel, axes: tuple[str, ...], dim: int | None, processor: Processor) -> str:
    b, table = Builder(), ir.Buffer(len(axes), _SIZES)
    sizes = {axis: b.convert(b.load(table, number), ir.INT) for number, axis in enumerate(axes)}
    # Spelled as a product, so that the renderer sees that no loop over a vector has a ragged end.
    sizes["dim"] = b.apply("multiply", b.apply("divide", sizes["dim"], processor.width), processor.width)
    if dim is not None:
        sizes["dim"] = b.constant(dim, ir.INT)

    def density(point: Row, gradient: Row) -> ir.Value:
        b.emit(ir.External(0, ()))
        gradient.memory.note_write()
        return b.load(ir.Buffer(1, _LOG_DENSITY), 0)

    ticks = b.given(ir.INT)
    body, finished = KernelLowering(b, kernel, sizes, processor.width).run(density, ticks)
    return render(ir.Program(REGIONS, body, finished), processor, ticks).source
