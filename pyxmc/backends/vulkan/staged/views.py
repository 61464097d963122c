"""How a shader declares, reads and writes storage, which may span several bindings."""

from __future__ import annotations

from dataclasses import dataclass, replace

from pyxmc.backends.vulkan.expressions import TYPES
from pyxmc.backends.vulkan.renderer import declaration
from pyxmc.loops import ir


@dataclass(frozen=True)
class Bindings:
    first: int
    sizes: list[int]  # in bytes

    @property
    def span(self) -> bool:
        return len(self.sizes) > 1

    def declarations(self, view: ir.Region, coherent: bool) -> list[str]:
        """Storage that spans has the functions `NAME_get` and `NAME_put` in place of the array `NAME_`."""
        if not self.span:
            return [declaration(view, self.first, coherent)]
        pieces = [replace(view, name=f"{view.name}_piece{k}") for k in range(len(self.sizes))]
        lines = [declaration(piece, binding, coherent) for binding, piece in enumerate(pieces, self.first)]
        length, type = self.sizes[0] // (8 if view.type is ir.F64 else 4), TYPES[view.type]
        cells = [
            (f"if (k / {length}u == {number}u) " * (piece is not pieces[-1]), f"{piece.name}_[k % {length}u]")
            for number, piece in enumerate(pieces)
        ]
        lines += [f"{type} {view.name}_get(uint k) {{", *(f"    {test}return {x};" for test, x in cells), "}"]
        if view.writable:
            stores = (f"    {test}{{ {x} = value; return; }}" for test, x in cells)
            lines += [f"void {view.name}_put(uint k, {type} value) {{", *stores, "}"]
        return lines
