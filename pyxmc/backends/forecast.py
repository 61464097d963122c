"""Whether a run is expected to end sooner on a GPU. It counts operations, and asks nothing of clocks or cores."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pyxmc.graph import Function, control
from pyxmc.loops.costs import sampler_operations
from pyxmc.loops.prepare import python_calls
from pyxmc.loops.storage import data_nodes

if TYPE_CHECKING:
    from pyxmc.backends.vulkan.runtime import DeviceInfo

# The run. Its true length is known only afterwards, so these are on the short side.
_WARM_UP_DRAWS = 150
_STEPS_A_DRAW = 4  # times the fourth root of the dimension
_VECTORS_A_CHAIN = 64

# The CPU. Rates are in operations a second. The cores are nominal, since the real ones must not change the draws.
_CORES = 8
_CORE_RATE = 3e10
_OPERATIONS_A_CORE = 5e5  # of one gradient, for cores to share it

# The GPU, from the profiles of `benchmarks.gpu` on an NVIDIA H200.
_START_SECONDS = 1.8  # opening the device, glslang and the pipeline
_NODES_IN_THE_START = 300
_SECONDS_A_FURTHER_NODE = 3e-3  # of compiling: an H100's driver took 1.5 to 7 ms, for 12,000 and 2,300 nodes
_GPU_RATE = 7e12
_GPU_SAMPLER_RATE = 7e11  # its short vectors leave most threads idle
_LEAST_TICK_SECONDS = 3.5e-6
_THREAD_RATE = 1.4e9
_WORKGROUP_RATE = 2.4e10
_STAGED_TICK_SECONDS = 5e-5
_LEAST_GAIN = 1.5
# Vulkan does not tell a device's f64 rate. On other cards it is 1/16 to 1/64 of f32's, and about that of a CPU.
_FAST_AT_F64 = re.compile(r"\b(G?[PV]100|A30|[AH][18]00|G?[HB]200|B100|TITAN V|Instinct)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Workload:
    """`operations` are those of one call of `density`."""

    density: Function
    operations: float
    chains: int
    draws: int
    tune: int | None = None


def favours_a_gpu(work: Workload) -> bool:
    """Whether the best of GPUs would win. Only then is it worth looking for one."""
    dim = work.density.inputs[0].size
    ticks = (work.draws + (_WARM_UP_DRAWS if work.tune is None else work.tune)) * _STEPS_A_DRAW * dim**0.25
    tick = work.operations + sampler_operations(dim)
    cores = min(_CORES, max(work.chains, work.operations / _OPERATIONS_A_CORE))
    on_cpu = ticks * work.chains * tick / (cores * _CORE_RATE)
    if on_cpu < _LEAST_GAIN * _START_SECONDS or python_calls(work.density):
        return False
    if any(node.op in (control.SCAN, control.WHILE) for node in work.density.order if not node.constant):
        latency = tick / _THREAD_RATE
    else:
        latency = min(tick / _WORKGROUP_RATE, _STAGED_TICK_SECONDS)
    each = work.operations / _GPU_RATE + sampler_operations(dim) / _GPU_SAMPLER_RATE
    start = _START_SECONDS + _SECONDS_A_FURTHER_NODE * max(0, len(work.density.order) - _NODES_IN_THE_START)
    on_gpu = start + ticks * (max(latency, _LEAST_TICK_SECONDS) + work.chains * each)
    return _LEAST_GAIN * on_gpu < on_cpu


def suits(device: DeviceInfo, work: Workload) -> bool:
    """Whether the device is one of those that `favours_a_gpu` has in mind, and has room to spare."""
    data = 8 * sum(node.size for node in data_nodes(work.density))
    state = 8 * _VECTORS_A_CHAIN * work.chains * work.density.inputs[0].size
    fits = max(data, state) <= device.max_binding_bytes and 2 * (data + state) <= device.memory_bytes
    return fits and not device.software and bool(_FAST_AT_F64.search(device.name))
