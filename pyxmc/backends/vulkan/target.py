"""How a chain is spread over a device."""

from __future__ import annotations

from dataclasses import dataclass

from pyxmc.backends.vulkan.runtime import DeviceInfo
from pyxmc.backends.vulkan.runtime.arithmetic import float_controls
from pyxmc.errors import BackendError
from pyxmc.graph import Function

LAYOUTS = ("thread", "workgroup")

_NVIDIA_WARP = 32
_MOST_SHARED_BYTES = 32 * 1024  # more would leave room for too few workgroups on a multiprocessor
_UNROLL_LIMIT = 1600
_THREADS_TO_FILL_A_GPU = 2**16


@dataclass(frozen=True)
class Target:
    """All that a shader's text depends on, besides its program."""

    layout: str
    threads: int  # in a workgroup
    narrowest_subgroup: int  # 0 where there is no subgroup arithmetic
    shared_bytes: int
    float_controls: str
    unroll_limit: int  # statements. Unrolled, a private array can live in registers.

    @property
    def cooperative(self) -> bool:
        return self.layout == "workgroup"

    @property
    def block(self) -> int:
        """The elements of one chain's state that lie side by side."""
        return _NVIDIA_WARP if self.cooperative else 1

    @property
    def most_subgroups(self) -> int:
        return max(1, self.threads // self.narrowest_subgroup) if self.narrowest_subgroup else 0

    def workgroups(self, chains: int) -> int:
        return chains if self.cooperative else -(-chains // self.threads)


def choose_target(info: DeviceInfo, function: Function, chains: int, layout: str | None) -> Target:
    """A workgroup for each chain if its loops are long enough to share, and chains alone leave the GPU idle."""
    if layout is not None and layout not in LAYOUTS:
        raise BackendError(f"layout is {layout!r}. Choose one of {', '.join(map(repr, LAYOUTS))}.")
    longest = _longest_axis(function)
    if layout is None:
        # A software driver gains nothing from sharing a loop, except that each thread counts fewer iterations.
        least = 2048 if info.software else 48 if chains < 2048 else 512
        layout = "workgroup" if longest >= least else "thread"
    threads = _NVIDIA_WARP
    if layout == "workgroup":
        most = min(info.max_workgroup_size, 64 if info.software and longest < 2**16 else 256)
        while threads * 2 <= most and threads * 2 <= longest and threads * chains < _THREADS_TO_FILL_A_GPU:
            threads *= 2
    # Only Intel's subgroups vary from shader to shader, and they are at least 8 wide.
    narrowest = min(info.subgroup_size, _NVIDIA_WARP if "nvidia" in info.driver.lower() else 8)
    return Target(
        layout,
        threads,
        narrowest if info.subgroup_arithmetic and narrowest >= 8 else 0,
        min(info.max_shared_bytes, _MOST_SHARED_BYTES),
        float_controls(info),
        0 if info.software else _UNROLL_LIMIT,  # lavapipe's compile time grows with the square of the code
    )


def _longest_axis(function: Function) -> int:
    lengths = [length for node in function.order for length in node.shape]
    bodies = [_longest_axis(node.attrs["body"]) for node in function.order if "body" in node.attrs]
    return max([1, *lengths, *bodies])
