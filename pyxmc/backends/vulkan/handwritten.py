"""Running the whole shaders that are in `shaders/`."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from functools import cache

from pyxmc.backends.cache import Entry, cache_key, cached
from pyxmc.backends.vulkan.runtime import Device, DeviceBuffer, Pipeline, compile_glsl, read_shader
from pyxmc.backends.vulkan.runtime.arithmetic import float_controls
from pyxmc.backends.vulkan.shader import build_pipeline


def handwritten(device: Device, name: str, bindings: int, push_bytes: int) -> Pipeline:
    """The pipeline of a whole shader in `shaders/`."""
    return build_pipeline(device, _spirv(name, float_controls(device.info)), bindings, push_bytes)


@cache
def _spirv(name: str, controls: str) -> bytes:
    body = read_shader(name).replace('#include "bits.glsl"', read_shader("bits.glsl"))
    source = f"#version 450\n{controls}{body}"
    return cached(cache_key("handwritten", source), lambda: Entry(compile_glsl(source))).code


def run_handwritten(
    device: Device, name: str, sources: Sequence[DeviceBuffer], size: int, workgroups: int, *numbers: int
) -> DeviceBuffer:
    """The `size` doubles that a shader writes to its last binding. It is pushed its first workgroup and `numbers`."""
    push, result = struct.Struct(f"{1 + len(numbers)}i"), device.allocate(8 * size)
    pipeline = handwritten(device, name, len(sources) + 1, push.size)
    for first, count in device.info.dispatches(workgroups):
        pipeline.dispatch([*sources, result], push.pack(first, *numbers), count)
    return result
