"""LLVM: the processor that we run on, compiling for it, and loading the result."""

from __future__ import annotations

import ctypes
import threading
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from pyxmc.backends.native.program import ENTRY_NAME
from pyxmc.backends.native.renderer import Processor

# ctypes releases the GIL for the length of a call.
ENTRY_POINT = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_int64)

# Only a Python loop of thousands of steps gives more. Allocating registers well would then take minutes.
_MOST_OPTIMISED_LINES = 40_000

_lock = threading.RLock()


@cache
def host_processor() -> Processor:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    features = llvm.get_host_cpu_features()
    width = 8 if features.get("avx512dq") else 4 if features.get("avx") else 2
    return Processor(
        llvm.get_process_triple(), llvm.get_host_cpu_name(), features.flatten(), width, width > 2
    )


def target_description(processor: Processor) -> str:
    """All that machine code depends on besides its source, for the key of the cache."""
    return f"{processor} llvmlite {llvmlite.__version__}"


def _target_machine(processor: Processor, source: str = "") -> Any:
    target = llvm.Target.from_triple(processor.triple)
    level = 2 if source.count("\n") <= _MOST_OPTIMISED_LINES else 0
    return target.create_target_machine(processor.name, processor.features, opt=level, jit=True)


def _optimised(source: str, machine: Any) -> Any:
    module = llvm.parse_assembly(source, llvm.create_context())
    module.data_layout = str(machine.target_data)
    module.verify()
    # The lowering has already shared, hoisted and vectorised. LLVM's full pipeline would only add time.
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.add_sccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_aggressive_dce_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=1)))
    return module


def compile_object(source: str, processor: Processor) -> bytes:
    with _lock:
        machine = _target_machine(processor, source)
        return bytes(machine.emit_object(_optimised(source, machine)))


def assembly(source: str, processor: Processor) -> str:
    with _lock:
        machine = _target_machine(processor, source)
        return str(machine.emit_assembly(_optimised(source, machine)))


class LoadedCode:
    """An object file in executable memory, for as long as this object lives."""

    def __init__(self, code: bytes, processor: Processor) -> None:
        with _lock:
            empty = llvm.parse_assembly("", llvm.create_context())
            self._engine = llvm.create_mcjit_compiler(empty, _target_machine(processor))
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            self._engine.finalize_object()
        self.address = self.address_of(ENTRY_NAME)
        self.call = ENTRY_POINT(self.address)

    def address_of(self, function: str) -> int:
        with _lock:
            return int(self._engine.get_function_address(function))
