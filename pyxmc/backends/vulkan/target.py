"""How a chain is spread over a device."""

from __future__ import annotations

from dataclasses import dataclass, replace

from pyxmc.backends.vulkan.runtime import DeviceInfo
from pyxmc.backends.vulkan.runtime.arithmetic import float_controls
from pyxmc.backends.vulkan.tuning import Tuning
from pyxmc.graph import Function

LAYOUTS = ("thread", "workgroup", "staged")
SUMS_AT_ONCE = 32  # that a workgroup adds up between two barriers

_NVIDIA_WARP = 32
_MOST_SUBGROUPS = 32  # that shaders/reductions.glsl can add
_UNROLL_LIMIT = 1600
_THREADS_A_MULTIPROCESSOR = 256  # whose registers it can hold, for the sampler's needs
_MOST_WORKGROUPS_A_MULTIPROCESSOR = 16


@dataclass(frozen=True)
class Target:
    """All that a shader's text depends on, besides its program."""

    layout: str
    threads: int  # in a workgroup
    narrowest_subgroup: int  # 0 where there is no subgroup arithmetic
    shared_bytes: int
    float_controls: str
    unroll_limit: int  # statements. Unrolled, a private array can live in registers.
    memory_model: bool
    rounds_well: bool  # whether the driver's roundEven is right for doubles
    runs_in_a_loop: bool  # whether a function is put inside a loop that runs once: see writer.py
    rows_at_once: int  # of a long parallel loop, that a thread reads before it waits for any
    steps_at_once: int  # the same, of a scan

    @property
    def cooperative(self) -> bool:
        return self.layout != "thread"

    @property
    def block(self) -> int:
        """The elements of one chain's state that lie side by side."""
        return _NVIDIA_WARP if self.cooperative else 1

    @property
    def most_subgroups(self) -> int:
        return max(1, self.threads // self.narrowest_subgroup) if self.narrowest_subgroup else 0

    @property
    def fewest_rows_to_multiply(self) -> int:
        """For one logarithm of a product to cost a thread less than a logarithm for each of its rows."""
        return 4 * self.threads if self.cooperative else 64

    @property
    def shared_room(self) -> int:
        """The doubles of shared memory that the reductions leave for temporaries."""
        return (self.shared_bytes - self.shared_bytes_with(0)) // 8

    def shared_bytes_with(self, temporaries: int) -> int:
        sums = SUMS_AT_ONCE * self.most_subgroups * (self.most_subgroups > 1)
        return 8 * (temporaries + self.threads + sums) * self.cooperative

    def for_loops_of(self, longest: int) -> Target:
        """With no more threads than a loop of this length can use."""
        return replace(self, threads=min(self.threads, max(_NVIDIA_WARP, 1 << (longest.bit_length() - 1))))

    def workgroups(self, chains: int) -> int:
        return chains if self.cooperative else -(-chains // self.threads)


def fused_target(info: DeviceInfo, function: Function, chains: int, layout: str, tuning: Tuning) -> Target:
    if layout == "thread":
        return _target(info, layout, chains, _NVIDIA_WARP, tuning)
    longest = longest_loop(function)
    most_threads = 64 if info.software and longest < 2**16 else 256
    return _target(info, layout, chains, most_threads, tuning).for_loops_of(longest)


def staged_target(info: DeviceInfo, chains: int, tuning: Tuning) -> Target:
    """The largest workgroup that a chain may have."""
    most_threads = min(tuning.chain_threads, 64) if info.software else tuning.chain_threads
    return _target(info, "staged", chains, most_threads, tuning)


def _target(info: DeviceInfo, layout: str, chains: int, most_threads: int, tuning: Tuning) -> Target:
    nvidia = "nvidia" in info.driver.lower()
    # Only Intel's subgroups vary from shader to shader, and they are at least 8 wide.
    narrowest = min(info.subgroup_size, _NVIDIA_WARP if nvidia else 8)
    narrowest = narrowest if info.subgroup_arithmetic and narrowest >= 8 else 0
    most = min(most_threads, info.max_workgroup_size, _MOST_SUBGROUPS * (narrowest or 8))
    # A multiprocessor shares out its memory, and a chain that gets none waits until another has finished.
    neighbours = 1 << ((chains - 1) // tuning.multiprocessors).bit_length()
    threads, room = _NVIDIA_WARP, _THREADS_A_MULTIPROCESSOR * (2 if layout == "staged" else 1)
    while threads * 2 <= most and threads * neighbours < room:
        threads *= 2
    shared_bytes = min(info.max_shared_bytes, tuning.shared_bytes)
    return Target(
        layout=layout,
        threads=threads,
        narrowest_subgroup=narrowest,
        shared_bytes=shared_bytes // min(neighbours, _MOST_WORKGROUPS_A_MULTIPROCESSOR),
        float_controls=float_controls(info),
        # lavapipe's compile time grows with the square of the code.
        unroll_limit=0 if info.software else _UNROLL_LIMIT,
        # Mesa puts a barrier at every access, and lavapipe then goes wrong.
        memory_model=info.memory_model and nvidia,
        rounds_well="llvmpipe" not in info.name.lower(),
        runs_in_a_loop=not info.software,  # lavapipe has no need of it, and would compile for half as long again
        rows_at_once=1 if info.software else tuning.rows_at_once,
        steps_at_once=tuning.steps_at_once,
    )


def longest_loop(function: Function) -> int:
    """The longest axis of any array, even inside a scan."""
    lengths = [length for node in function.order for length in node.shape]
    bodies = [longest_loop(node.attrs["body"]) for node in function.order if "body" in node.attrs]
    return max([1, *lengths, *bodies])
