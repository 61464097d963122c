"""The transformations of functions: compiling, differentiating and mapping them."""

from pyxmc.api.functions.compiling import jit
from pyxmc.api.functions.custom import custom_call, custom_jvp
from pyxmc.api.functions.derivatives import grad, jvp, linearize, value_and_grad, vjp
from pyxmc.api.functions.hooks import Operation
from pyxmc.api.functions.mapping import vmap

__all__ = [
    "Operation",
    "custom_call",
    "custom_jvp",
    "grad",
    "jit",
    "jvp",
    "linearize",
    "value_and_grad",
    "vjp",
    "vmap",
]
