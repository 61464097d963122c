"""The most that one core can do, from tiny loops of vector instructions."""

import ctypes
import timeit
from collections.abc import Callable, Sequence

import llvmlite.binding as llvm
import numpy as np

from pyxmc.backends.native.machine_code import host_processor

# Enough independent sums to hide an instruction's latency, and few enough for 16 registers.
_SUMS = 12


def flops_per_second(seconds: float) -> float:
    """Of f64 fused multiply-adds on registers, each counted as two."""
    width, turns = host_processor().width, 100_000
    vector = f"<{width} x double>"
    body = [
        f"%new{i} = call {vector} @llvm.fma.v{width}f64({vector} %sum{i}, {vector} %first, {vector} %first)"
        for i in range(_SUMS)
    ]
    return 2 * width * _SUMS * turns / _time_loop(body, np.full(width + 8, 0.5), turns, seconds)


def bytes_per_second(size: int, seconds: float) -> float:
    """Of reading `size` bytes again and again, in the best of one and several streams."""
    width = host_processor().width
    vector, turns = f"<{width} x double>", size // (8 * width * _SUMS)
    values = np.ones(turns * width * _SUMS + 8)
    rates = []
    for streams in (1, 2, 4, _SUMS):
        together = _SUMS // streams
        body = [f"%row = mul i64 %turn, {together}"]
        for i in range(_SUMS):
            body += [
                f"%index{i} = add i64 %row, {i // together * turns * together + i % together}",
                f"%place{i} = getelementptr {vector}, ptr %values, i64 %index{i}",
                f"%read{i} = load {vector}, ptr %place{i}, align 8",
                f"%new{i} = fadd {vector} %sum{i}, %read{i}",
            ]
        rates.append(8 * width * _SUMS * turns / _time_loop(body, values, turns, seconds / 4))
    return max(rates)


def round_seconds(call: Callable[[], object], seconds: float, rounds: int = 15) -> list[float]:
    """The time of a call in each of some rounds, which together take about `seconds`."""
    number = max(1, int(seconds / rounds / min(timeit.repeat(call, number=1, repeat=3))))
    return [time / number for time in timeit.repeat(call, number=number, repeat=rounds)]


def _time_loop(body: Sequence[str], values: np.ndarray, turns: int, seconds: float) -> float:
    """The best time of a loop whose `body` makes each %new from its %sum."""
    processor = host_processor()
    vector = f"<{processor.width} x double>"
    # Repeating inside the function hides the cost of the call.
    repeats = max(1, 100_000 // turns)
    source = [
        f"declare {vector} @llvm.fma.v{processor.width}f64({vector}, {vector}, {vector})",
        "define void @spin(ptr %values, ptr %out) {",
        "entry:",
        f"%first = load {vector}, ptr %values, align 8",
        # Sums that start alike would be merged into one.
        *(f"%start{i} = load volatile {vector}, ptr %values, align 8" for i in range(_SUMS)),
        "br label %again",
        "again:",
        "%repeat = phi i64 [0, %entry], [%repeated, %after]",
        *(f"%old{i} = phi {vector} [%start{i}, %entry], [%new{i}, %after]" for i in range(_SUMS)),
        "br label %loop",
        "loop:",
        "%turn = phi i64 [0, %again], [%next, %loop]",
        *(f"%sum{i} = phi {vector} [%old{i}, %again], [%new{i}, %loop]" for i in range(_SUMS)),
        *body,
        "%next = add i64 %turn, 1",
        f"%more = icmp ult i64 %next, {turns}",
        "br i1 %more, label %loop, label %after",
        "after:",
        "%repeated = add i64 %repeat, 1",
        f"%unfinished = icmp ult i64 %repeated, {repeats}",
        "br i1 %unfinished, label %again, label %exit",
        "exit:",
        *(f"store volatile {vector} %new{i}, ptr %out, align 8" for i in range(_SUMS)),
        "ret void }",
    ]
    machine = llvm.Target.from_triple(processor.triple).create_target_machine(
        processor.name, processor.features, jit=True
    )
    with llvm.create_mcjit_compiler(llvm.parse_assembly("\n".join(source)), machine) as engine:
        engine.finalize_object()
        spin = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(engine.get_function_address("spin"))
        aligned, out = -(-values.ctypes.data // 64) * 64, np.empty(processor.width)
        return min(round_seconds(lambda: spin(aligned, out.ctypes.data), seconds)) / repeats
