"""The entry points that join the layers below."""

from pyxmc.api.density import Density, compile
from pyxmc.api.functions import (
    DeviceArray,
    Operation,
    custom_call,
    custom_jvp,
    device_normal,
    device_uniform,
    grad,
    jit,
    jvp,
    linearize,
    to_device,
    value_and_grad,
    vjp,
    vmap,
)
from pyxmc.api.sampling import sample

__all__ = [
    "Density",
    "DeviceArray",
    "Operation",
    "compile",
    "custom_call",
    "custom_jvp",
    "device_normal",
    "device_uniform",
    "grad",
    "jit",
    "jvp",
    "linearize",
    "sample",
    "to_device",
    "value_and_grad",
    "vjp",
    "vmap",
]
