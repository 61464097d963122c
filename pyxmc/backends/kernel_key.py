"""What identifies a kernel in the compile cache."""

from __future__ import annotations

import uuid

from pyxmc.loops.language import Kernel


def kernel_key(kernel: Kernel) -> str:
    """The package's version fixes its own kernels. Any other could have been edited, so it never matches."""
    names = [f"{part.__module__}.{part.__qualname__}" for part in (kernel.run, kernel.chain, kernel.settings)]
    key = f"{names} {kernel.trace_prefix} {kernel.point} {kernel.gradient} {kernel.shared}"
    return key if all(name.startswith("pyxmc.") for name in names) else f"{key} {uuid.uuid4()}"
