"""The transformations of functions: compiling, differentiating and mapping them."""

from pyxmc.api.functions.compiling import jit
from pyxmc.api.functions.custom import custom_call, custom_jvp
from pyxmc.api.functions.derivatives import grad, jvp, linearize, value_and_grad, vjp
from pyxmc.api.functions.device_arrays import device_normal, device_uniform, to_device
from pyxmc.api.functions.hooks import Operation
from pyxmc.api.functions.mapping import vmap
from pyxmc.backends.vulkan.array import DeviceArray

__all__ = [
    "DeviceArray",
    "Operation",
    "custom_call",
    "custom_jvp",
    "device_normal",
    "device_uniform",
    "grad",
    "jit",
    "jvp",
    "linearize",
    "to_device",
    "value_and_grad",
    "vjp",
    "vmap",
]
