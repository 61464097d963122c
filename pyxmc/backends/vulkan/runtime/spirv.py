"""The few facts of a SPIR-V module that we check, since a driver may crash on a module that misfits."""

import math
from dataclasses import dataclass

from pyxmc.errors import BackendError

_MAGIC = 0x07230203
_HEADER_WORDS = 5
_OP_EXECUTION_MODE, _LOCAL_SIZE = 16, 17
_OP_DECORATE, _BINDING = 71, 33
_OP_FUNCTION, _OP_FUNCTION_END = 54, 56


@dataclass(frozen=True)
class ShaderNeeds:
    bindings: int
    workgroup_size: int


def read_needs(spirv: bytes) -> ShaderNeeds:
    words = memoryview(spirv)[: len(spirv) // 4 * 4].cast("I")
    if (
        len(spirv) % 4
        or len(words) <= _HEADER_WORDS
        or words[0] != _MAGIC
        or words[-1] != 1 << 16 | _OP_FUNCTION_END
    ):
        raise BackendError(f"These {len(spirv):,} bytes are not a whole SPIR-V module.")
    bindings, workgroup_size = 0, 1
    position = _HEADER_WORDS
    while position < len(words):
        length, opcode = divmod(words[position], 1 << 16)
        if opcode == _OP_FUNCTION:  # Declarations come before all code.
            break
        operands = words[position + 1 : position + length].tolist()
        if opcode == _OP_DECORATE and operands[1] == _BINDING:
            bindings = max(bindings, operands[2] + 1)
        if opcode == _OP_EXECUTION_MODE and operands[1] == _LOCAL_SIZE:
            workgroup_size = math.prod(operands[2:])
        position += max(length, 1)
    return ShaderNeeds(bindings, workgroup_size)
