"""Writing the text of one LLVM function, and the instructions for each of the IR's ops."""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import Any

from pyxmc.loops.ir import BOOL, F64, INT, WORD, Type

_TYPES = {F64: "double", INT: "i64", WORD: "i32", BOOL: "i1"}


def spell(type: Type | str, width: int = 1) -> str:
    name = type if isinstance(type, str) else _TYPES[type]
    return name if width == 1 else f"<{width} x {name}>"


def constant(number: Any, type: Type, width: int = 1) -> str:
    text = f"0x{struct.pack('>d', number).hex().upper()}" if type is F64 else str(number).lower()
    return text if width == 1 else f"splat ({_TYPES[type]} {text})"


class Text:
    """The lines of one function. `precise` forbids fusing a product with a sum."""

    def __init__(self, declarations: set[str], precise: bool) -> None:
        self.declarations = declarations
        self.contract = "" if precise else "contract "
        self.entry: list[str] = []
        self.lines: list[str] = []
        self._count = 0

    def name(self, prefix: str = "%v") -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def do(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def let(self, instruction: str) -> str:
        name = self.name()
        self.lines.append(f"  {name} = {instruction}")
        return name

    def at_entry(self, instruction: str) -> str:
        name = self.name()
        self.entry.append(f"  {name} = {instruction}")
        return name

    def label(self, name: str) -> None:
        self.lines.append(f"{name}:")

    def call(self, intrinsic: str, returns: str, *args: tuple[str, str]) -> str:
        self.declarations.add(f"declare {returns} @llvm.{intrinsic}({', '.join(type for type, _ in args)})")
        call = f"call {returns} @llvm.{intrinsic}({', '.join(map(' '.join, args))})"
        if returns == "void":
            self.do(call)
            return ""
        return self.let(call)

    def splat(self, scalar: str, type: Type, width: int) -> str:
        vector = spell(type, width)
        first = self.let(f"insertelement {vector} poison, {spell(type)} {scalar}, i64 0")
        return self.let(
            f"shufflevector {vector} {first}, {vector} poison, {spell('i32', width)} zeroinitializer"
        )


type Rule = Callable[..., str]  # (text, the type of the operands, the width, *operands) -> the result's name


def _binary(floating: str, signed: str, unsigned: str | None = None) -> Rule:
    def rule(t: Text, type: Type, width: int, a: str, b: str) -> str:
        instruction = floating if type is F64 else (unsigned or signed) if type is WORD else signed
        flags = t.contract if instruction in ("fadd", "fsub", "fmul") else ""
        return t.let(f"{instruction} {flags}{spell(type, width)} {a}, {b}")

    return rule


def _intrinsic(name: str) -> Rule:
    def rule(t: Text, type: Type, width: int, *args: str) -> str:
        spelled = spell(F64, width)
        return t.call(
            f"{name}.{'f64' if width == 1 else f'v{width}f64'}", spelled, *((spelled, a) for a in args)
        )

    return rule


def _on_bits(t: Text, width: int, x: str, *steps: tuple[str, int]) -> str:
    """Integer operations on the bits of a double."""
    bits = t.let(f"bitcast {spell(F64, width)} {x} to {spell(INT, width)}")
    for instruction, operand in steps:
        bits = t.let(f"{instruction} {spell(INT, width)} {bits}, {constant(operand, INT, width)}")
    return t.let(f"bitcast {spell(INT, width)} {bits} to {spell(F64, width)}")


# A whole number added to 2**52 lands in the low bits. AVX2 has no conversion between doubles and i64.
_SHIFTER, _SHIFTER_BITS = 2.0**52, 0x433 << 52


def _power_of_two(t: Text, type: Type, width: int, k: str) -> str:
    biased = t.let(f"fadd {spell(F64, width)} {k}, {constant(_SHIFTER + 1023, F64, width)}")
    return _on_bits(t, width, biased, ("shl", 52))


def _exponent_field(t: Text, type: Type, width: int, x: str) -> str:
    biased = _on_bits(t, width, x, ("lshr", 52), ("and", 0x7FF), ("or", _SHIFTER_BITS))
    return t.let(f"fsub {spell(F64, width)} {biased}, {constant(_SHIFTER + 1023, F64, width)}")


def _is_finite(t: Text, type: Type, width: int, x: str) -> str:
    size = _intrinsic("fabs")(t, type, width, x)
    return t.let(f"fcmp olt {spell(F64, width)} {size}, {constant(float('inf'), F64, width)}")


def _multiply_high(t: Text, type: Type, width: int, a: str, b: str) -> str:
    wide = spell(INT, width)
    a, b = (convert(t, WORD, INT, width, x) for x in (a, b))
    product = t.let(f"mul {wide} {a}, {b}")
    return convert(t, INT, WORD, width, t.let(f"lshr {wide} {product}, {constant(32, INT, width)}"))


_CONVERSIONS = {
    (F64, INT): "fptosi",
    (F64, WORD): "fptoui",
    (INT, F64): "sitofp",
    (WORD, F64): "uitofp",
    (INT, WORD): "trunc",
    (WORD, INT): "zext",
}


def convert(t: Text, source: Type, target: Type, width: int, x: str) -> str:
    return t.let(f"{_CONVERSIONS[source, target]} {spell(source, width)} {x} to {spell(target, width)}")


RULES: dict[str, Rule] = {
    "add": _binary("fadd", "add"),
    "subtract": _binary("fsub", "sub"),
    "multiply": _binary("fmul", "mul"),
    "divide": _binary("fdiv", "udiv"),
    "remainder": _binary("frem", "urem"),
    "less": _binary("fcmp olt", "icmp slt", "icmp ult"),
    "less_equal": _binary("fcmp ole", "icmp sle", "icmp ule"),
    "equal": _binary("fcmp oeq", "icmp eq"),
    "logical_and": _binary("", "and"),
    "logical_or": _binary("", "or"),
    "bitwise_and": _binary("", "and"),
    "xor": _binary("", "xor"),
    "shift_left": _binary("", "shl"),
    "shift_right": _binary("", "lshr"),
    "multiply_high": _multiply_high,
    "logical_not": lambda t, type, width, x: t.let(
        f"xor {spell(BOOL, width)} {x}, {constant(True, BOOL, width)}"
    ),
    "negative": lambda t, type, width, x: t.let(f"fneg {spell(F64, width)} {x}"),
    "absolute": _intrinsic("fabs"),
    "sqrt": _intrinsic("sqrt"),
    "floor": _intrinsic("floor"),
    "rint": _intrinsic("rint"),
    "copysign": _intrinsic("copysign"),
    "multiply_add": _intrinsic("fmuladd"),
    "is_nan": lambda t, type, width, x: t.let(f"fcmp uno {spell(F64, width)} {x}, {x}"),
    "is_finite": _is_finite,
    "power_of_two": _power_of_two,
    "exponent_field": _exponent_field,
    "mantissa_field": lambda t, type, width, x: _on_bits(
        t, width, x, ("and", (1 << 52) - 1), ("or", 1023 << 52)
    ),
    "high_bits": lambda t, type, width, x: _on_bits(t, width, x, ("and", -(1 << 27))),
}
