"""What identifies a kernel in the compile cache."""

from __future__ import annotations

import uuid

from pyxmc.loops.language import Kernel


def kernel_key(kernel: Kernel) -> str:
    """The package's version fixes its own kernels. Any other could have been edited, so it never matches."""
    name = f"{kernel.run.__module__}.{kernel.run.__qualname__}"
    return name if name.startswith("pyxmc.") else f"{name} {uuid.uuid4()}"
