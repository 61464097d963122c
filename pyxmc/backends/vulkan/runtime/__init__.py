"""Compute on Vulkan: devices, buffers, pipelines and glslang. It knows nothing of models or samplers."""

from pyxmc.backends.vulkan.runtime.buffer import DeviceBuffer
from pyxmc.backends.vulkan.runtime.device import Device
from pyxmc.backends.vulkan.runtime.glslang import compile_glsl, find_glslang, read_shader
from pyxmc.backends.vulkan.runtime.physical import DeviceInfo
from pyxmc.backends.vulkan.runtime.pipeline import Pipeline
from pyxmc.backends.vulkan.runtime.recording import Dispatch, Recording
from pyxmc.backends.vulkan.runtime.selection import list_devices, open_device
from pyxmc.backends.vulkan.runtime.validation import validation_messages

__all__ = [
    "Device",
    "DeviceBuffer",
    "DeviceInfo",
    "Dispatch",
    "Pipeline",
    "Recording",
    "compile_glsl",
    "find_glslang",
    "list_devices",
    "open_device",
    "read_shader",
    "validation_messages",
]
