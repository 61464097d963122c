"""The entry points that join the layers below."""

from pyxmc.api.density import Density, compile
from pyxmc.api.functions import (
    Operation,
    custom_call,
    custom_jvp,
    grad,
    jit,
    jvp,
    linearize,
    value_and_grad,
    vjp,
    vmap,
)
from pyxmc.api.sampling import sample

__all__ = [
    "Density",
    "Operation",
    "compile",
    "custom_call",
    "custom_jvp",
    "grad",
    "jit",
    "jvp",
    "linearize",
    "sample",
    "value_and_grad",
    "vjp",
    "vmap",
]
