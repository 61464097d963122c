"""The chains' state in the host's memory, for the backends that run on the CPU."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyxmc.backends.protocol import ChainPlan
from pyxmc.errors import BackendError
from pyxmc.loops.records import HostRecords
from pyxmc.loops.storage import aligned_zeros


class HostState:
    """The part of the `Chains` protocol that reads and writes. Vectors are padded with zeros to `multiple`."""

    def __init__(self, plan: ChainPlan, multiple: int = 1) -> None:
        if plan.layout is not None:
            raise BackendError(f"layout={plan.layout!r} is for the vulkan backend.")
        self.chains = HostRecords(plan.kernel.chain, plan.sizes, plan.chains, multiple)
        self.settings = HostRecords(plan.kernel.settings, plan.sizes, 1, multiple)
        self._trace_width = plan.kernel.trace_prefix + plan.sizes["dim"]
        width = plan.kernel.trace_prefix + self.chains.sizes["dim"]
        self.traces = aligned_zeros((plan.chains, plan.trace_rows, width))

    def configure(self, **settings: Any) -> None:
        for name, value in settings.items():
            self.settings.field(name)[...] = value

    def read(self, field: str) -> np.ndarray:
        return self.chains.field(field).copy()

    def write(self, **fields: Any) -> None:
        for name, value in fields.items():
            self.chains.field(name)[...] = value

    def trace(self, rows: int) -> np.ndarray:
        return self.traces[:, :rows, : self._trace_width]
