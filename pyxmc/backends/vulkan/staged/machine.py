"""All that staged shaders depend on, besides their program."""

from __future__ import annotations

from dataclasses import dataclass, replace

from pyxmc.backends.vulkan.fitting import most_iterations
from pyxmc.backends.vulkan.runtime import DeviceInfo
from pyxmc.backends.vulkan.target import Target, staged_target
from pyxmc.backends.vulkan.tuning import Tuning

_STATEMENTS_WHEN_APART = 1000


@dataclass(frozen=True)
class Machine:
    """With `apart` the shaders are small: the kernel has its own, and so has each long loop."""

    target: Target  # of the narrow stages, with the most threads that one may have
    tuning: Tuning
    chains: int
    apart: bool
    threads: int  # in a workgroup of a wide stage
    shared_bytes: int  # of one
    most_iterations: int
    binding_bytes: int

    @staticmethod
    def of(info: DeviceInfo, chains: int, tuning: Tuning, apart: bool) -> Machine:
        if apart:
            tuning = replace(tuning, most_statements=min(tuning.most_statements, _STATEMENTS_WHEN_APART))
        target = staged_target(info, chains, tuning)
        threads = 1 << (min(tuning.threads, info.max_workgroup_size).bit_length() - 1)
        shared = min(info.max_shared_bytes, tuning.wide_shared_bytes)
        return Machine(
            target, tuning, chains, apart, threads, shared, most_iterations(info), info.max_binding_bytes
        )

    @property
    def chain_lanes(self) -> int:
        """The chains in a batch: as many as leave at most an eighth of the threads with no chain."""
        lanes = 1 << (min(self.tuning.chain_lanes, self.threads).bit_length() - 1)
        while 8 * (-self.chains % lanes) > self.chains + -self.chains % lanes:
            lanes //= 2
        return lanes

    @property
    def row_lanes(self) -> int:
        return self.threads // self.chain_lanes

    @property
    def batches(self) -> int:
        return -(-self.chains // self.chain_lanes)
