"""The GLSL for each of the IR's ops and constants."""

from __future__ import annotations

import math
import struct
from typing import Any

from pyxmc.loops.ir import BOOL, F64, INT, WORD, Routine, Type

TYPES = {F64: "double", INT: "int", WORD: "uint", BOOL: "bool"}
THREE = 3  # the push constant `three`: a number that a driver cannot fold

_OPERATORS = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "remainder": "%",
    "less": "<",
    "less_equal": "<=",
    "equal": "==",
    "logical_and": "&&",
    "logical_or": "||",
    "bitwise_and": "&",
    "xor": "^",
    "shift_left": "<<",
    "shift_right": ">>",
}
# The rest are functions of their own names, in GLSL or in shaders/bits.glsl.
_TEMPLATES = {
    **{name: f"{{}} {symbol} {{}}" for name, symbol in _OPERATORS.items()},
    "negative": "-{}",
    "logical_not": "!{}",
    "select": "{} ? {} : {}",
    "absolute": "abs({})",
    "multiply_add": "fma({}, {}, {})",
}


def expression(op: str, operands: list[str]) -> str:
    return _TEMPLATES[op].format(*operands) if op in _TEMPLATES else f"{op}({', '.join(operands)})"


def constant(number: Any, type: Type) -> str:
    if type is not F64:
        text = f"{number}u" if type is WORD else str(number).lower()
    elif 1e-300 < abs(number) < 1e300 or (number == 0 and math.copysign(1, number) > 0):
        text = f"{number!r}lf"  # without the suffix it would be rounded to f32
    else:
        text = "from_bits({:#x}u, {:#x}u)".format(*struct.unpack(">II", struct.pack(">d", number)))
    return f"({text})" if text.startswith("-") else text


def function_name(routine: Routine, number: int) -> str:
    """Handwritten shaders may call an elementary function, such as log, as `f64_log`."""
    if routine.handwritten:
        return routine.name
    return f"f64_{routine.name}" if routine.elementary else f"function_{number}"
