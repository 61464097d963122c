"""LLVM: the processor that we run on, compiling for it, and loading the result."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from pyxmc.backends.native.program import ENTRY_NAME
from pyxmc.backends.native.renderer import Processor
from pyxmc.errors import BackendError
from pyxmc.forking import lock_awaited_by_fork

# ctypes releases the GIL for the length of a call.
ENTRY_POINT = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_int64)

# Of one function. Long code is cut into many, except inside a loop, where optimising could take minutes.
_MOST_OPTIMISED_LINES = 40_000

# Held for every call of LLVM, so that no fork copies it half way through one.
_lock = lock_awaited_by_fork()
_retired: list[Any] = []  # engines to be freed under the lock, for which the garbage collector must not wait


@cache
def host_processor() -> Processor:
    with _lock:
        try:
            llvm.check_jit_execution()  # or LLVM would abort the process when it loads code
        except OSError as error:
            raise BackendError(
                "This system lets no program run machine code that it has made, as SELinux can be set to do. "
                "Allow Python executable memory, or use backend='numpy'."
            ) from error
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        llvm.initialize_native_asmparser()
        triple, name = llvm.get_process_triple(), llvm.get_host_cpu_name()
        features = llvm.get_host_cpu_features()
    width = 8 if features.get("avx512dq") else 4 if features.get("avx") else 2
    return Processor(triple, name, features.flatten(), width, width > 2)


def target_description(processor: Processor) -> str:
    """All that machine code depends on besides its source, for the key of the cache."""
    return f"{processor} llvmlite {llvmlite.__version__} LLVM {llvm.llvm_version_info}"


def _target_machine(processor: Processor, source: str = "") -> Any:
    target = llvm.Target.from_triple(processor.triple)
    longest = max(function.count("\n") for function in source.split("\ndefine "))
    level = 2 if longest <= _MOST_OPTIMISED_LINES else 0
    return target.create_target_machine(processor.name, processor.features, opt=level, jit=True)


@cache  # llvmlite never frees a pass manager
def _passes() -> Any:
    # The lowering has already shared, hoisted and vectorised. LLVM's full pipeline would only add time.
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.add_sccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_aggressive_dce_pass()
    return passes


@contextmanager
def _optimised(source: str, processor: Processor) -> Iterator[tuple[Any, Any]]:
    """A target machine and the module. They are freed here, since a module must go before its context."""
    with (
        _lock,
        _target_machine(processor, source) as machine,
        llvm.create_context() as context,
        llvm.parse_assembly(source, context) as module,
    ):
        module.data_layout = str(machine.target_data)
        module.verify()
        # A builder cannot be reused: each run adds callbacks to it that point into that run's stack.
        with (
            llvm.create_pipeline_tuning_options(speed_level=1) as options,
            llvm.create_pass_builder(machine, options) as builder,
        ):
            _passes().run(module, builder)
        yield machine, module


def compile_object(source: str, processor: Processor) -> bytes:
    with _optimised(source, processor) as (machine, module):
        return bytes(machine.emit_object(module))


def assembly(source: str, processor: Processor) -> str:
    with _optimised(source, processor) as (machine, module):
        return str(machine.emit_assembly(module))


class LoadedCode:
    """An object file in executable memory, for as long as this object lives."""

    def __init__(self, code: bytes, processor: Processor) -> None:
        with _lock:
            while _retired:
                _retired.pop().close()
            # In the global context. One of its own could be collected before the engine, which would then crash.
            self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine(processor))
            weakref.finalize(self, _retired.append, self._engine)
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            self._engine.finalize_object()
        self.address = self.address_of(ENTRY_NAME)
        self.call = ENTRY_POINT(self.address)

    def address_of(self, function: str) -> int:
        with _lock:
            return int(self._engine.get_function_address(function))
